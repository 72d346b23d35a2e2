package bench

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

const (
	argoCDNamespace = "argocd"
	floorNamespace  = "floor"
	// writers is how many requests of a burst are in flight.
	writers = 8

	healthy  = "Healthy"
	degraded = "Degraded"
)

var (
	applications      = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}
	fleetApplications = v1alpha1.GroupVersion.WithResource("fleetapplications")
)

// A route is one way to get Applications onto the spoke, and their health back: Towline, its floor, or its peer.
type route struct {
	// source is what a user writes, and object makes one.
	source collection
	object func(name string) []byte
	// specPath is where the Application's spec is in such an object.
	specPath string
	// target has the Applications on the spoke.
	target collection
	// arrived follows the target, and reported the source.
	arrived, reported *view
}

func (r *route) create(ctx context.Context, name string) error {
	return r.source.client.Post().AbsPath(r.source.path).SetHeader("Content-Type", "application/json").Body(r.object(name)).Do(ctx).Error()
}

// edit changes spec.info, which would start no sync.
func (r *route) edit(value string) func(context.Context, string) error {
	return r.source.patch(types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"%s/info","value":[{"name":"edit","value":%q}]}]`, r.specPath, value))
}

func (r *route) setHealth(health string) func(context.Context, string) error {
	return r.target.patch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"health":{"status":%q}}}`, health))
}

func exists(state) bool                    { return true }
func edited(value string) func(state) bool { return func(s state) bool { return s.edit == value } }
func shows(health string) func(state) bool { return func(s state) bool { return s.health == health } }

// each returns a burst: one write for each name.
func each(ctx context.Context, names []string, write func(context.Context, string) error) func() error {
	return func() error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(writers)
		for _, name := range names {
			group.Go(func() error { return write(ctx, name) })
		}
		return group.Wait()
	}
}

// collection is a kind in a namespace. Answers are not decoded, which would be timed too.
type collection struct {
	config *rest.Config
	client rest.Interface
	path   string
}

func (r *rig) collection(cluster string, kind schema.GroupVersionResource, namespace string) (c collection, err error) {
	c.path = fmt.Sprintf("/apis/%s/namespaces/%s/%s", kind.GroupVersion(), namespace, kind.Resource)
	if c.config, err = lab.Config(r.dir, cluster); err != nil {
		return c, err
	}
	c.client, err = restClient(c.config)
	return c, err
}

func (c collection) patch(kind types.PatchType, body []byte) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		return c.client.Patch(kind).AbsPath(c.path, name).Body(body).Do(ctx).Error()
	}
}

func (c collection) remove(ctx context.Context, name string) error {
	return c.client.Delete().AbsPath(c.path, name).Do(ctx).Error()
}

// routeTo begins a route with its end on the spoke.
func (r *rig) routeTo(ctx context.Context, namespace string) (to *route, err error) {
	if namespace != argoCDNamespace {
		if err := r.spokes[0].Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
			return nil, err
		}
	}
	to = &route{}
	if to.target, err = r.collection(realSpoke, applications, namespace); err != nil {
		return nil, err
	}
	to.arrived, err = follow[watchedApplication](ctx, to.target.config, to.target.path)
	return to, err
}

func (r *rig) towlineRoute(ctx context.Context, example []byte) (*route, error) {
	to, err := r.routeTo(ctx, argoCDNamespace)
	if err != nil {
		return nil, err
	}
	to.specPath, to.object = "/spec/template/spec", func(name string) []byte { return renamed(example, name) }
	if to.source, err = r.collection("hub", fleetApplications, hubNamespace); err != nil {
		return nil, err
	}
	to.reported, err = follow[watchedFleetApplication](ctx, to.source.config, to.source.path)
	return to, err
}

// floorRoute writes straight to the spoke, in a namespace that the agent does not watch.
func (r *rig) floorRoute(ctx context.Context, s sample) (*route, error) {
	to, err := r.routeTo(ctx, floorNamespace)
	if err != nil {
		return nil, err
	}
	to.source, to.reported, to.specPath = to.target, to.arrived, "/spec"
	to.object = func(name string) []byte { return s.application(floorNamespace, name) }
	return to, nil
}

type watchedApplication struct {
	Metadata struct {
		Name        string
		Annotations struct {
			Refresh string `json:"argocd.argoproj.io/refresh"`
		}
	}
	Spec   struct{ Info []struct{ Value string } }
	Status struct{ Health struct{ Status string } }
}

func (a watchedApplication) state() (string, state) {
	is := state{health: a.Status.Health.Status, refresh: a.Metadata.Annotations.Refresh}
	for _, info := range a.Spec.Info {
		is.edit = info.Value
	}
	return a.Metadata.Name, is
}

type watchedFleetApplication struct {
	Metadata struct {
		Name       string
		Generation int64
	}
	Status struct {
		ObservedGeneration int64
		Summary            struct{ Updated, Healthy, Failed int }
	}
}

func (a watchedFleetApplication) state() (name string, is state) {
	switch summary := a.Status.Summary; {
	case a.Status.ObservedGeneration != a.Metadata.Generation:
	case summary.Failed > 0:
		is.health = degraded
	case summary.Healthy > 0 && summary.Updated > 0:
		is.health = healthy
	}
	return a.Metadata.Name, is
}
