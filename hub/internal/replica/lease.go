// Package replica tells which hub processes are alive. Each renews a Lease of its own, so that one write vouches
// for every cluster that it holds, and a quiet fleet causes no other.
package replica

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/api/v1alpha1"
)

const (
	renewInterval = 5 * time.Second
	// leaseDuration is within the 30 s after which a cluster must show as stale, and long enough for the agents of a
	// dead replica to reach another first.
	leaseDuration = 22 * time.Second
)

// NewName returns a name for this process. A restarted container gets another, since it holds none of the old streams.
func NewName() (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("name this replica: %w", err)
	}
	return strings.ToLower(host) + "-" + rand.String(5), nil
}

// Start renews this process's Lease. It is left to lapse afterwards, which gives its agents time to move.
func (r *Roster) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := r.renew(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot renew this replica's Lease; its clusters will show as stale")
		}
	}, renewInterval)
	return nil
}

// NeedLeaderElection is false: every replica holds streams.
func (*Roster) NeedLeaderElection() bool { return false }

func (r *Roster) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseDuration/2)
	defer cancel()
	return r.client.Apply(ctx, coordinationac.Lease(r.self, r.namespace).
		WithLabels(map[string]string{v1alpha1.LabelReplica: "true"}).
		WithSpec(coordinationac.LeaseSpec().
			WithHolderIdentity(r.self).
			WithLeaseDurationSeconds(int32(leaseDuration/time.Second)).
			WithRenewTime(metav1.NewMicroTime(r.clock.Now()))),
		client.FieldOwner("towline-hub"), client.ForceOwnership)
}

// Bury deletes the Lease of a replica that has lapsed. If it was only slow, it makes the Lease again.
func (r *Roster) Bury(ctx context.Context, name string) error {
	return client.IgnoreNotFound(r.client.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name}}))
}
