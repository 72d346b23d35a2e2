package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

const (
	// floorWriters are as many as the hub has.
	floorWriters = 16
	// takeOver is longer than the dead hub's Lease needs to lapse.
	takeOver = 30 * time.Second
)

var fleetClustersPath = "/apis/" + v1alpha1.GroupVersion.String() + "/fleetclusters"

// claimedCluster is a FleetCluster. Its state has the replica that calls it fresh.
type claimedCluster struct {
	Metadata struct{ Name string }
	Status   struct {
		Link       struct{ Replica string }
		Conditions []struct{ Type, Status string }
	}
}

func (c claimedCluster) state() (name string, is state) {
	for _, condition := range c.Status.Conditions {
		if condition.Type == v1alpha1.ConditionFresh && condition.Status == "True" {
			is.edit = c.Status.Link.Replica
		}
	}
	return c.Metadata.Name, is
}

// killHub times the return from a SIGKILL of the only replica, and counts what is sent and decided again.
func (f *fleet) killHub(r *rig, ctx context.Context) ([]Figure, error) {
	config, err := lab.Config(r.dir, "hub")
	if err != nil {
		return nil, err
	}
	clusters, err := follow[claimedCluster](ctx, config, fleetClustersPath)
	if err != nil {
		return nil, err
	}
	names, dead := lab.SimulatedNames(f.size), ""
	if err := awaitAll(ctx, clusters, names, func(is state) bool { dead = is.edit; return dead != "" }); err != nil {
		return nil, err
	}
	before := map[string]float64{}
	deadLeader, err := r.leader(ctx)
	if err := errors.Join(err, r.addCPU(before, 1)); err != nil {
		return nil, err
	}
	var unrest []string
	began, took := time.Now(), time.Duration(0)
	cost, err := r.spending(func() error {
		if err := lab.Send(ctx, r.dir, lab.Order{Verb: lab.Restart, Target: "hub"}); err != nil {
			return err
		}
		err := awaitAll(ctx, clusters, names, func(is state) bool { return is.edit != "" && is.edit != dead })
		took = time.Since(began)
		if err := errors.Join(err, sleep(ctx, takeOver-took), r.awaitSuccessor(ctx, deadLeader)); err != nil {
			return err
		}
		unrest, err = f.awaitLeader(ctx, r)
		return errors.Join(err, awaitAll(ctx, f.apps, appNames(0, fleetApps), f.everywhere))
	})
	if err != nil {
		return nil, err
	}
	cost.cpu["hub-1"] += before["hub-1"] // the new process counts from zero
	resent, resentErr := r.receiptsSince(began)
	peak, peakErr := r.memory("hub-1", "VmHWM")
	fresh := f.figure("kill.fresh", "hub killed, until all are fresh", "s", took.Seconds(), cost.cpuNote(), cost.writesNote())
	f.floored = append(f.floored, func(floor float64) Figure { return fresh.beside(floor).within(2) })
	return []Figure{
		f.figure("kill.resent", "hub killed, orders and supplies sent again", "items", float64(len(resent)), unrest...).atMost(0),
		f.figure("kill.peakMemory", "hub killed, its successor's peak memory", "MiB", peak).atMost(1536),
	}, errors.Join(resentErr, peakErr)
}

// leader returns the holder of the hub's leader Lease.
func (r *rig) leader(ctx context.Context) (string, error) {
	const name = "towline-hub-leader"
	var leases coordinationv1.LeaseList
	if err := r.hub.List(ctx, &leases, client.MatchingFields{"metadata.name": name}); err != nil {
		return "", err
	}
	if len(leases.Items) != 1 {
		return "", fmt.Errorf("the hub has %d Leases named %s", len(leases.Items), name)
	}
	return ptr.Deref(leases.Items[0].Spec.HolderIdentity, ""), nil
}

func (r *rig) awaitSuccessor(ctx context.Context, dead string) error {
	err := wait.PollUntilContextTimeout(ctx, time.Second, fleetPatience, true, func(ctx context.Context) (bool, error) {
		leader, err := r.leader(ctx)
		return leader != "" && leader != dead, err
	})
	if err != nil {
		return fmt.Errorf("wait for the successor to lead: %w", err)
	}
	return nil
}

// takeFloor writes each FleetCluster's status once. The hub and the simulator are stopped meanwhile, so that they
// neither answer the writes nor take a share of the cores, and no measurement can follow.
func (f *fleet) takeFloor(r *rig, ctx context.Context) (figures []Figure, err error) {
	for _, process := range []string{"sim", "hub-1"} {
		text, err := r.read("pids/" + process)
		pid, _ := strconv.Atoi(text)
		if err != nil || pid <= 1 {
			return nil, errors.Join(err, fmt.Errorf("pids/%s names no process", process))
		}
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			return nil, fmt.Errorf("stop %s: %w", process, err)
		}
		defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	}
	took, err := r.writeEveryStatus(ctx)
	for _, beside := range f.floored {
		figures = append(figures, beside(took.Seconds()))
	}
	return figures, err
}

func (r *rig) writeEveryStatus(ctx context.Context) (time.Duration, error) {
	config, err := lab.Config(r.dir, "hub")
	if err != nil {
		return 0, err
	}
	api, err := restClient(config)
	if err != nil {
		return 0, err
	}
	var list v1alpha1.FleetClusterList
	if err := errors.Join(sleep(ctx, calm), r.hub.List(ctx, &list)); err != nil {
		return 0, err
	}
	bodies := map[string][]byte{}
	for _, c := range list.Items {
		c.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("FleetCluster"))
		c.ManagedFields = nil
		c.Status.Link.Claim++
		if bodies[c.Name], err = json.Marshal(c); err != nil {
			return 0, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(floorWriters)
	began := time.Now()
	for name, body := range bodies {
		group.Go(func() error {
			return api.Put().AbsPath(fleetClustersPath, name, "status").SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
		})
	}
	err = group.Wait()
	return time.Since(began), err
}
