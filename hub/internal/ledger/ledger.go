// Package ledger is the hub's record of what each cluster was given, and its storage in a FleetRollout.
package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/membership"
	"towline.io/towline/hub/internal/render"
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

	// Revisions are the newest, and any that a member still has, oldest first.
	Revisions []*Revision `json:"revisions"`
	// Members are the clusters that were given the app and have not confirmed its removal.
	Members  map[string]*Assignment `json:"-"`
	Removals membership.Record      `json:"removals,omitzero"`
}

// Assignment is the standing order for a cluster. Clusters share one where they can, so it is never changed.
type Assignment struct {
	Sequence int64 `json:"sequence"`
	// Revision and Inputs are what to render, unless Remove is set.
	Revision int64                  `json:"revision,omitempty"`
	Inputs   render.Inputs          `json:"inputs,omitzero"`
	Remove   v1alpha1.RemovalPolicy `json:"remove,omitempty"`
}

// Leaving reports whether the order is a removal.
func (a *Assignment) Leaving() bool { return a.Remove != "" }

// ParseApp reads an app's name as the wire and FleetCluster spell it: namespace/name.
func ParseApp(app string) types.NamespacedName {
	namespace, name, _ := strings.Cut(app, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// Clone returns a ledger that can be changed without changing l.
func (l *Ledger) Clone() *Ledger {
	c := *l
	c.Revisions = slices.Clone(l.Revisions)
	c.Members = make(map[string]*Assignment, len(l.Members))
	maps.Copy(c.Members, l.Members)
	return &c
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

// Newest returns the latest revision, or nil.
func (l *Ledger) Newest() *Revision {
	if len(l.Revisions) == 0 {
		return nil
	}
	return l.Revisions[len(l.Revisions)-1]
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
		Version:  &towlinev1.Version{Epoch: l.Epoch, Sequence: a.Sequence},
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
	order.Action = &towlinev1.Order_Apply{Apply: apply}
	return order, nil
}
