// Package ledger is the hub's record of what each cluster was given, and its storage in a FleetRollout.
package ledger

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/command"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// Ledger holds every decision about one app. A stored one is shared, so change only a Clone.
type Ledger struct {
	App types.NamespacedName `json:"-"`
	// AppUID is how a restore is noticed: it keeps names and changes UIDs.
	AppUID types.UID `json:"appUID"`

	// Epoch names this line of orders. An agent that runs something else from another epoch refuses them,
	// unless TakeOver is set.
	Epoch    string `json:"epoch"`
	TakeOver bool   `json:"takeOver,omitempty"`
	// StoredAs is the FleetRollout's UID. A take-over that was allowed before a backup does not outlive the restore.
	StoredAs types.UID `json:"storedAs,omitempty"`
	// Sequence is the number of the newest order.
	Sequence int64 `json:"sequence"`

	// Source is the revision that stands for the spec and its sources as last seen. Target is the one that clusters
	// should run, which is another after a rollback or an undo. Stable is the last that passed every wave.
	Source int64 `json:"source,omitempty"`
	Target int64 `json:"target,omitempty"`
	Stable int64 `json:"stable,omitempty"`
	// Revisions are those three, any that a member still has, and a few that can be restored.
	Revisions []*Revision `json:"revisions,omitempty"`
	// History is newest first.
	History []v1alpha1.RevisionStatus `json:"history,omitempty"`
	// Undone is the last undo annotation that was dealt with.
	Undone string `json:"undone,omitempty"`

	Rollout  Rollout  `json:"rollout,omitzero"`
	Arrivals Arrivals `json:"arrivals,omitzero"`
	// Drift is since when, in Unix milliseconds, clusters that differ from the stable revision have awaited a rollout.
	Drift int64 `json:"drift,omitempty"`

	// Members are the clusters that were given the app and have not confirmed its removal.
	Members  map[string]*Assignment `json:"-"`
	Removals membership.Record      `json:"removals,omitzero"`

	// Command is the operator's newest, and Commanded the members that it chose. That set is replaced, not changed.
	Command   command.Command  `json:"command,omitzero"`
	Commanded sets.Set[string] `json:"-"`
	// Excused sums up the clusters that the command chose and is no longer for. It too is replaced, not changed.
	Excused v1alpha1.CommandStatus `json:"excused,omitzero"`
	// Rejected is why the command's annotation is not obeyed.
	Rejected string `json:"rejected,omitempty"`

	// Origin is set for an Application on the hub.
	Origin Origin `json:"origin,omitzero"`
	// Granted and Held are for an ApplicationSet, which has no members, or an Application that is in none: the removals
	// that may be ordered, and those that wait for approval. Both are replaced, not changed.
	Granted []string                   `json:"granted,omitempty"`
	Held    *v1alpha1.HeldApplications `json:"-"`
}

// Assignment is the standing order for a cluster. Clusters share one where they can, so it is never changed.
type Assignment struct {
	Sequence int64 `json:"sequence"`
	// Revision and Inputs are what to render, unless Remove is set.
	Revision int64                  `json:"revision,omitempty"`
	Inputs   render.Inputs          `json:"inputs,omitzero"`
	Remove   v1alpha1.RemovalPolicy `json:"remove,omitempty"`

	// Epoch is set after a restore, to the ledger's earlier one, until the order has been held against the restored
	// spec and labels. An agent that had joined the new epoch by then would obey an older spec.
	Epoch string `json:"epoch,omitempty"`

	Trial Trial `json:"trial,omitzero"`
	// Before are the inputs with which the cluster had the stable revision, until a rollout has ended.
	Before *render.Inputs `json:"before,omitempty"`
	// Preempt is true if it replaces an order that was never proved.
	Preempt bool `json:"preempt,omitempty"`
}

// Equal reports whether two clusters can share an assignment.
func (a *Assignment) Equal(b Assignment) bool {
	return a.Sequence == b.Sequence && a.Epoch == b.Epoch && a.Revision == b.Revision && a.Remove == b.Remove && a.Trial == b.Trial &&
		a.Preempt == b.Preempt && a.Inputs.Equal(b.Inputs) && (a.Before == b.Before || a.Before != nil && b.Before != nil && a.Before.Equal(*b.Before))
}

// Leaving reports whether the order is a removal.
func (a *Assignment) Leaving() bool { return a.Remove != "" }

// Clone returns a ledger that can be changed without changing l.
func (l *Ledger) Clone() *Ledger {
	c := *l
	c.Revisions, c.History = slices.Clone(l.Revisions), slices.Clone(l.History)
	c.Members = make(map[string]*Assignment, len(l.Members))
	maps.Copy(c.Members, l.Members)
	return &c
}

// Equal reports whether storing other would change nothing.
func (l *Ledger) Equal(other *Ledger) bool {
	return l.App == other.App && l.Commanded.Equal(other.Commanded) && reflect.DeepEqual(l.Held, other.Held) &&
		maps.EqualFunc(l.Members, other.Members, func(a, b *Assignment) bool { return a.Equal(*b) }) &&
		maps.Equal(l.Rollout.Waves, other.Rollout.Waves) && bytes.Equal(mustJSON(l), mustJSON(other))
}

// Answer returns the cluster's report if it is about the standing order, else nil. It may be stale.
func (l *Ledger) Answer(c fleet.Cluster) *v1alpha1.AppStatus {
	a, r := l.Members[c.Name], c.App(l.App.String())
	if a == nil || r == nil || r.Epoch != l.EpochOf(a) || r.Sequence != a.Sequence {
		return nil
	}
	return r
}

// Overtaken reports whether the cluster holds a later order of this epoch than the ledger knows, as after the
// hub's etcd is rolled back. Giving it new orders would in time count past that one, and pass for newer.
func (l *Ledger) Overtaken(c fleet.Cluster) bool {
	a, r := l.Members[c.Name], c.App(l.App.String())
	return a != nil && r != nil && r.Epoch == l.Epoch && r.Sequence > a.Sequence
}

// Revision returns the revision with that number, or nil.
func (l *Ledger) Revision(number int64) *Revision {
	for _, r := range l.Revisions {
		if r.Number == number {
			return r
		}
	}
	return nil
}

// EpochOf returns the epoch in which an assignment is served.
func (l *Ledger) EpochOf(a *Assignment) string { return cmp.Or(a.Epoch, l.Epoch) }

// Put adds a revision, in place of any with its number.
func (l *Ledger) Put(r *Revision) {
	l.Revisions = append(slices.DeleteFunc(l.Revisions, func(old *Revision) bool { return old.Number == r.Number }), r)
}

// Past returns a revision's entry in the history, or nil.
func (l *Ledger) Past(number int64) *v1alpha1.RevisionStatus {
	if i := slices.IndexFunc(l.History, func(r v1alpha1.RevisionStatus) bool { return r.Number == number }); i >= 0 {
		return &l.History[i]
	}
	return nil
}

// Newest returns the highest number that a revision has had.
func (l *Ledger) Newest() int64 {
	if len(l.History) == 0 {
		return 0
	}
	return l.History[0].Number
}

// Staying lists the members that are not leaving, in no order.
func (l *Ledger) Staying() []string {
	names := make([]string, 0, len(l.Members))
	for name, a := range l.Members {
		if !a.Leaving() {
			names = append(names, name)
		}
	}
	return names
}

// Order renders a member's standing order.
func (l *Ledger) Order(cluster string) (*towlinev1.Order, error) {
	a := l.Members[cluster]
	order := &towlinev1.Order{
		App:      l.App.String(),
		Version:  &towlinev1.Version{Epoch: l.EpochOf(a), Sequence: a.Sequence},
		TakeOver: l.TakeOver,
	}
	if a.Leaving() {
		order.Action = &towlinev1.Order_Remove{Remove: &towlinev1.Remove{Cascade: a.Remove == v1alpha1.RemovalDelete}}
		return order, nil
	}
	apply, err := l.Revision(a.Revision).Render(cluster, a.Inputs)
	if err != nil {
		return nil, fmt.Errorf("render revision %d of %s: %w", a.Revision, l.App, err)
	}
	order.Action, order.Preempt = &towlinev1.Order_Apply{Apply: apply}, a.Preempt
	if a.Trial != (Trial{}) {
		order.Trial = &towlinev1.Trial{SoakMillis: a.Trial.Soak.Milliseconds(), TimeoutMillis: a.Trial.Timeout.Milliseconds()}
	}
	return order, nil
}
