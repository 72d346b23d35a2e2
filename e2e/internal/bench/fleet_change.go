package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

const (
	// calm is the rest before each timed change, which lets the hub finish with the one before.
	calm       = 2 * time.Second
	threeWaves = `"rollout":{"waves":[{"name":"first","size":"10%"},{"name":"second","size":"30%"},{"name":"rest"}]},`
)

// rolledOut is a FleetApplication. Its state has the generation that is ready, and on how many clusters.
type rolledOut struct {
	Metadata struct{ Name string }
	Status   struct {
		ObservedGeneration int64
		Summary            v1alpha1.Summary
		Conditions         []metav1.Condition
	}
}

func (a rolledOut) state() (name string, is state) {
	if s := a.Status; meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) {
		is = state{edit: strconv.FormatInt(s.ObservedGeneration, 10), health: fmt.Sprint(min(s.Summary.Updated, s.Summary.Healthy))}
	}
	return a.Metadata.Name, is
}

func (f *fleet) everywhere(is state) bool { return is.health == strconv.Itoa(f.size) }

// ship gives every cluster the apps, which are copies of the example.
func (f *fleet) ship(r *rig, ctx context.Context) ([]Figure, error) {
	r.spenders = []string{"hub-1", "kube-apiserver-hub", "etcd", "sim"}
	unrest, err := f.awaitLeader(ctx, r)
	if err != nil {
		return nil, err
	}
	started, startedErr := os.Stat(r.path("pids/etcd"))
	config, configErr := lab.Config(r.dir, "hub")
	if err := errors.Join(startedErr, configErr); err != nil {
		return nil, err
	}
	up, enrollment := time.Since(started.ModTime()), spent{cpu: map[string]float64{}}
	example, err := r.prepareExample(ctx)
	if err := errors.Join(err, r.addCPU(enrollment.cpu, 1)); err != nil {
		return nil, err
	}
	if f.apps, err = follow[rolledOut](ctx, config, "/apis/"+v1alpha1.GroupVersion.String()+"/fleetapplications"); err != nil {
		return nil, err
	}
	names, began := appNames(0, fleetApps), time.Now()
	cost, err := r.spending(func() error {
		for _, name := range names {
			var app unstructured.Unstructured
			if err := app.UnmarshalJSON(renamed(example, name)); err != nil {
				return err
			}
			if err := r.hub.Create(ctx, &app); err != nil {
				return err
			}
		}
		return awaitAll(ctx, f.apps, names, f.everywhere)
	})
	title := fmt.Sprintf("%d new apps", fleetApps)
	return []Figure{
		f.figure("up", "lab started", "s", up.Seconds(), append(unrest, enrollment.cpuNote())...),
		f.scales(f.figure("ship.time", title+", until ready", "s", time.Since(began).Seconds(), cost.cpuNote())),
		f.scales(f.figure("ship.writes", title+", hub writes", "writes", cost.totalWrites(), cost.writesNote())),
	}, err
}

// change edits the first app, and returns once its status says that every cluster runs the edit and is healthy.
func (f *fleet) change(ctx context.Context, r *rig, alsoSpec string) (began time.Time, took time.Duration, err error) {
	f.changes++
	patch := fmt.Appendf(nil, `{"spec":{%s"template":{"spec":{"info":[{"name":"edit","value":"%d"}]}}}}`, alsoSpec, f.changes)
	app := &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: appName(0)}}
	if err := sleep(ctx, calm); err != nil {
		return began, 0, err
	}
	began = time.Now()
	if err := r.hub.Patch(ctx, app, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return began, 0, err
	}
	generation := strconv.FormatInt(app.Generation, 10)
	err = awaitAll(ctx, f.apps, []string{app.Name}, func(is state) bool { return is.edit == generation && f.everywhere(is) })
	return began, time.Since(began), err
}

func (f *fleet) timeChange(r *rig, ctx context.Context) ([]Figure, error) {
	rounds := min(max(5000/f.size, 1), 5)
	var answered, shown []time.Duration
	cost, err := r.spending(func() error {
		for range rounds {
			began, took, err := f.change(ctx, r, "")
			if err != nil {
				return err
			}
			receipts, err := r.receiptsSince(began)
			if err != nil {
				return err
			}
			if len(receipts) < f.size {
				return fmt.Errorf("one change to %d clusters sent only %d orders and supplies", f.size, len(receipts))
			}
			answered, shown = append(answered, receipts...), append(shown, took)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ack := f.figure("change.ack.p99", "one change, until acknowledged, p99", "ms", percentile(answered, 99))
	if surplus := len(answered) - rounds*f.size; surplus > 0 {
		ack.Notes = append(ack.Notes, fmt.Sprintf("orders and supplies beyond one for each cluster and change, which are among the samples: %d", surplus))
	}
	if target, ok := ackTargets[f.size]; ok {
		ack = ack.atMost(target)
	}
	status := f.scales(f.figure("change.status", "one change, until the hub's status shows it", "s", percentile(shown, 50)/1000,
		fmt.Sprintf("changes: %d; %s", rounds, cost.cpuNote())))
	f.floored = append(f.floored, status.beside)
	return []Figure{
		f.figure("change.ack.median", "one change, until acknowledged, median", "ms", percentile(answered, 50)),
		f.scales(ack),
		f.scales(f.figure("change.writes", "one change, hub writes", "writes", cost.totalWrites()/float64(rounds))),
	}, nil
}

func (f *fleet) timeWaves(r *rig, ctx context.Context) ([]Figure, error) {
	var samples []time.Duration
	for range 3 {
		_, took, err := f.change(ctx, r, threeWaves)
		if err != nil {
			return nil, err
		}
		samples = append(samples, took)
	}
	return []Figure{f.figure("waves", "three ungated waves", "s", percentile(samples, 50)/1000).atMost(5)}, nil
}
