// Package membership turns PlacementDecisions into arrivals and departures, for apps and enrollments alike.
//
// OCM rewrites decisions one object at a time and no field says when it is done, so a cluster that is moving between
// two is briefly in none. A cluster therefore arrives at once, but leaves only after an absence that outlasts a
// grace, is confirmed by an uncached read, and fits a budget.
package membership

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
)

// confirmRetry is how soon to look again when the cache and the API server disagree.
const confirmRetry = time.Second

// Query asks about the members of one app or enrollment.
type Query struct {
	// Owner is that app or enrollment. If it is being deleted, every attached member leaves, with no grace.
	Owner client.Object
	// Subject is what a leaver loses, for messages: `"orders"`, or `this enrollment's agent`.
	Subject string
	// Placement is in the owner's namespace.
	Placement string
	// Members are the clusters that have arrived and not left.
	Members []string
	Limits  v1alpha1.RemovalLimits
	// Orphan is set if leavers keep their workloads, so that an approval of that never deletes them.
	Orphan bool
	// Approved is the value of the owner's approve-removal annotation.
	Approved string
	Record   Record
}

// QueryOf asks about an app that has no members yet.
func QueryOf(app *v1alpha1.FleetApplication) Query {
	return Query{
		Owner:     app,
		Subject:   fmt.Sprintf("%q", app.Name),
		Placement: app.Spec.PlacementRef.Name,
		Limits:    app.Spec.Removal.RemovalLimits,
		Orphan:    app.Spec.Removal.Policy == v1alpha1.RemovalOrphan,
		Approved:  app.Annotations[v1alpha1.AnnotationApproveRemoval],
	}
}

func (q Query) deleting() bool { return q.Owner.GetDeletionTimestamp() != nil }

// Result answers a Query.
type Result struct {
	Selection
	Removal
	// Selected are the clusters that the Placement selects now, members or not, in no order.
	Selected []fleet.Cluster
}

// Reader settles membership for the owners of one kind.
type Reader struct {
	cached, live client.Reader
	fleet        *fleet.View

	mu sync.Mutex
	// absences are kept in memory only. Grace is time that this process has watched, so a restart starts it again.
	absences map[types.NamespacedName]map[string]time.Time
}

// NewReader returns a Reader that works from the cache and confirms departures against the API server.
func NewReader(cached, live client.Reader, view *fleet.View) *Reader {
	return &Reader{cached: cached, live: live, fleet: view, absences: map[types.NamespacedName]map[string]time.Time{}}
}

// Settle reads the Placement and decides who leaves. After an error nothing may be concluded.
func (r *Reader) Settle(ctx context.Context, q Query, now time.Time) (Result, error) {
	q.Record = q.Record.ownedBy(q.Owner.GetUID())
	if q.deleting() {
		return r.dissolve(q, now), nil
	}
	selection, err := Read(ctx, r.cached, q.placement())
	if err != nil {
		return Result{}, err
	}
	selected := gather(&q, &selection, r.fleet.Cluster)
	result := Result{Selection: selection, Selected: selected, Removal: decide(q, selection, r.trackAbsences(q, selection, now), now)}
	if len(result.Leave) > 0 {
		confirmed, err := r.confirm(ctx, q, result)
		if err != nil {
			return Result{}, fmt.Errorf("confirm that %d clusters left: %w", len(result.Leave), err)
		}
		if !confirmed {
			result.Removal = Removal{Record: q.Record, RecheckIn: confirmRetry}
		}
	}
	return result, nil
}

// gather lists the selected clusters, and notes what follows from that list.
func gather(q *Query, selection *Selection, cluster func(string) fleet.Cluster) []fleet.Cluster {
	selected := make([]fleet.Cluster, 0, len(selection.decided))
	for name := range selection.decided {
		if c := cluster(name); selection.Bound(c) {
			selected = append(selected, c)
		}
	}
	if len(selected) == 0 && selection.Fault.Reason == "" {
		selection.Fault = condition.Cause{Reason: "PlacementEmpty", Message: fmt.Sprintf(
			"Placement %q selects no cluster; check its selectors and tolerations", q.Placement)}
	}
	if q.Record.Restored && len(selected) > 0 {
		q.Record.Restored = slices.ContainsFunc(q.Members, func(name string) bool { return !selection.Selects(cluster(name)) })
	}
	return selected
}

// Forget drops what is kept about an owner that is gone.
func (r *Reader) Forget(owner types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.absences, owner)
}

func (q Query) placement() types.NamespacedName {
	return types.NamespacedName{Namespace: q.Owner.GetNamespace(), Name: q.Placement}
}

func (r *Reader) dissolve(q Query, now time.Time) Result {
	selection := Selection{consistent: true}
	absent := map[string]time.Time{}
	for _, name := range q.Members {
		if r.fleet.Cluster(name).Attached() {
			absent[name] = now
		}
	}
	return Result{Selection: selection, Removal: decide(q, selection, absent, now)}
}

func (r *Reader) trackAbsences(q Query, s Selection, now time.Time) map[string]time.Time {
	absent := map[string]time.Time{}
	for _, name := range q.Members {
		if c := r.fleet.Cluster(name); c.Reachable() && !s.Selects(c) {
			absent[name] = now
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	owner := client.ObjectKeyFromObject(q.Owner)
	for name, since := range r.absences[owner] {
		if _, still := absent[name]; still {
			absent[name] = since
		}
	}
	r.absences[owner] = absent
	return absent
}

// confirm asks the API server itself, because a cache whose watch has broken looks just like a quiet one.
func (r *Reader) confirm(ctx context.Context, q Query, cached Result) (bool, error) {
	live, err := Read(ctx, r.live, q.placement())
	if err != nil {
		return false, err
	}
	if !live.decided.Equal(cached.decided) || live.consistent != cached.consistent || live.Fault.Reason != "" && cached.Fault.Reason == "" {
		return false, nil
	}
	for _, name := range cached.Leave {
		c := fleet.Cluster{Name: name, Managed: &clusterv1.ManagedCluster{}}
		if err := r.live.Get(ctx, client.ObjectKey{Name: name}, c.Managed); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		if !c.Reachable() || live.Selects(c) {
			return false, nil
		}
	}
	return true, nil
}
