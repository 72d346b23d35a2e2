package hub

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
)

// Replicas is what the Leases say of the hub's processes. A dead hub leaves its last status behind, and only they can tell.
type Replicas struct {
	// Known is false for a user who may not read the Leases, and who has to take status at its word.
	Known bool

	namespace string
	alive     map[string]bool
	renewed   map[string]time.Time
}

// Replicas reads the Leases.
func (c *Client) Replicas(ctx context.Context) (Replicas, error) {
	var leases coordinationv1.LeaseList
	err := c.List(ctx, &leases, client.InNamespace(c.Namespace), client.MatchingLabels{v1alpha1.LabelReplica: "true"})
	if apierrors.IsForbidden(err) {
		return Replicas{}, nil
	}
	if err != nil {
		return Replicas{}, err
	}
	r := Replicas{Known: true, namespace: c.Namespace, alive: map[string]bool{}, renewed: map[string]time.Time{}}
	for _, lease := range leases.Items {
		if lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
			continue
		}
		r.renewed[lease.Name] = lease.Spec.RenewTime.Time
		if c.Now().Sub(lease.Spec.RenewTime.Time) < time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second {
			r.alive[lease.Name] = true
		}
	}
	return r, nil
}

// Down reports whether no replica is running, so that no status is being kept up.
func (r Replicas) Down() bool { return r.Known && len(r.alive) == 0 }

// Absence says that no replica is running, and how that is known.
func (r Replicas) Absence() string {
	if last := r.LastRenewed(); !last.IsZero() {
		return fmt.Sprintf("no hub is running (last seen at %s), so every status is stale; check the pods in namespace %q",
			last.UTC().Format(time.RFC3339), r.namespace)
	}
	return fmt.Sprintf("no hub is running in namespace %q, so every status is stale; check its pods, or set --hub-namespace", r.namespace)
}

// Lapsed reports whether a replica has stopped.
func (r Replicas) Lapsed(name string) bool { return r.Known && !r.alive[name] }

// Renewed is a replica's last sign of life, or zero.
func (r Replicas) Renewed(name string) time.Time { return r.renewed[name] }

// LastRenewed is the last sign of life of any replica, or zero.
func (r Replicas) LastRenewed() (last time.Time) {
	for _, renewed := range r.renewed {
		if renewed.After(last) {
			last = renewed
		}
	}
	return last
}
