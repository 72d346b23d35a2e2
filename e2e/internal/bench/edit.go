package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

const (
	argoCDNamespace = "argocd"
	floorName       = "floor"
	// warmUp edits are not timed: they pay for connections and the API servers' caches.
	warmUp = 5
	// pause is the mean gap between writes. It varies, so that they cannot fall in step with a timer.
	pause = 250 * time.Millisecond
)

var applicationKind = schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"}

// A route is one way to change an Application's spec on the spoke.
type route struct {
	client client.Client
	object client.Object
	// patch has a %s for the change to the Application's spec.
	patch   string
	samples []time.Duration
}

// timeEdits times an edit on the hub until a watch on the spoke's API sees it. The floor is the same edit,
// made straight to a copy of that Application. The two take turns, so that they meet the same load.
func (r *rig) timeEdits(ctx context.Context) ([]Figure, error) {
	spoke := r.spokes[0]
	twin, err := copyApplication(ctx, spoke, appName(0))
	if err != nil {
		return nil, err
	}
	app := &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: appName(0)}}
	towline := &route{client: r.hub, object: app, patch: `{"spec":{"template":{"spec":%s}}}`}
	floor := &route{client: spoke, object: twin, patch: `{"spec":%s}`}

	for n := range warmUp + r.Edits {
		for _, route := range []*route{towline, floor} {
			took, err := route.time(ctx, spoke, strconv.Itoa(n))
			if err != nil {
				return nil, fmt.Errorf("edit %d of %s: %w", n, route.object.GetName(), err)
			}
			if n >= warmUp {
				route.samples = append(route.samples, took)
			}
		}
	}
	figure := func(name, title string, percent int) Figure {
		return Figure{Name: name, Title: "Edit, hub to spoke's API, " + title, Unit: "ms", Value: percentile(towline.samples, percent)}.
			beside(percentile(floor.samples, percent))
	}
	return []Figure{figure("edit.median", "median", 50).atMost(75), figure("edit.p99", "p99", 99)}, spoke.Delete(ctx, twin)
}

// copyApplication makes an Application that Argo CD runs as it does the original, but that Towline does not own.
func copyApplication(ctx context.Context, spoke client.Client, name string) (*unstructured.Unstructured, error) {
	original := &unstructured.Unstructured{}
	original.SetGroupVersionKind(applicationKind)
	if err := spoke.Get(ctx, client.ObjectKey{Namespace: argoCDNamespace, Name: name}, original); err != nil {
		return nil, err
	}
	twin := &unstructured.Unstructured{Object: map[string]any{"spec": original.Object["spec"]}}
	twin.SetGroupVersionKind(applicationKind)
	twin.SetNamespace(argoCDNamespace)
	twin.SetName(floorName)
	if err := unstructured.SetNestedField(twin.Object, floorName, "spec", "destination", "namespace"); err != nil {
		return nil, err
	}
	return twin, spoke.Create(ctx, twin)
}

// time makes one edit, to spec.info, which starts no sync that would load the next sample.
func (r *route) time(ctx context.Context, spoke client.WithWatch, value string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	applications := &unstructured.UnstructuredList{}
	applications.SetGroupVersionKind(applicationKind)
	events, err := spoke.Watch(ctx, applications, client.InNamespace(argoCDNamespace), client.MatchingFields{"metadata.name": r.object.GetName()})
	if err != nil {
		return 0, err
	}
	defer events.Stop()
	type sighting struct {
		at  time.Time
		err error
	}
	// The watch may see the edit before the patch returns, so it is read apart.
	seen := make(chan sighting, 1)
	go func() {
		err := awaitInfo(events, value)
		seen <- sighting{time.Now(), err}
	}()
	time.Sleep(pause/2 + rand.N(pause))

	patch := fmt.Appendf(nil, r.patch, fmt.Sprintf(`{"info":[{"name":"edit","value":%q}]}`, value))
	began := time.Now()
	if err := r.client.Patch(ctx, r.object, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return 0, err
	}
	s := <-seen
	return s.at.Sub(began), errors.Join(s.err, ctx.Err())
}

func awaitInfo(events watch.Interface, value string) error {
	for event := range events.ResultChan() {
		application, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			return fmt.Errorf("the watch on the spoke failed: %v", event.Object)
		}
		info, _, _ := unstructured.NestedSlice(application.Object, "spec", "info")
		for _, item := range info {
			if item, ok := item.(map[string]any); ok && item["value"] == value {
				return nil
			}
		}
	}
	return errors.New("the watch on the spoke ended without seeing it")
}

// percentile is by nearest rank, so it is always one of the samples. It is in milliseconds.
func percentile(samples []time.Duration, percent int) float64 {
	rank := (len(samples)*percent + 99) / 100
	return float64(slices.Sorted(slices.Values(samples))[rank-1]) / float64(time.Millisecond)
}
