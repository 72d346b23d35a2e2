package enrollment

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/membership"
)

// annotationMembership holds a record as JSON. Backups drop status, so it cannot be there.
const annotationMembership = "towline.io/membership"

// record is what an enrollment must keep through a restart or a restore.
type record struct {
	// Created is the Unix time of the first creation. A restore resets creationTimestamp, and could swap who is older.
	Created int64 `json:"created"`
	membership.Record
}

// enrollment is a FleetEnrollment with what one pass has found out about it.
type enrollment struct {
	*v1alpha1.FleetEnrollment
	record record
	// damage is set if the record is unreadable. The budget that is spent is then unknown, so nobody leaves.
	damage  condition.Cause
	members []fleet.Cluster
	settled membership.Result
}

func newEnrollment(object *v1alpha1.FleetEnrollment) *enrollment {
	e := &enrollment{FleetEnrollment: object, record: record{Created: object.CreationTimestamp.Unix()}}
	if text, ok := object.Annotations[annotationMembership]; ok {
		if err := json.Unmarshal([]byte(text), &e.record); err != nil {
			e.damage = condition.Cause{Reason: "RecordUnreadable", Message: fmt.Sprintf(
				"no cluster can leave, since annotation %s is damaged (%v); remove it to start a fresh budget", annotationMembership, err)}
		}
	}
	return e
}

func (e *enrollment) deleting() bool { return e.DeletionTimestamp != nil }

func olderFirst(a, b *enrollment) int {
	return cmp.Or(
		cmp.Compare(a.record.Created, b.record.Created),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		strings.Compare(a.Name, b.Name),
	)
}

// assignment says which enrollment a cluster belongs to from now on.
type assignment struct {
	cluster fleet.Cluster
	// owner is empty for a cluster that leaves.
	owner string
	mode  v1alpha1.Mode
	step  step
}

// assign decides for every cluster that is a member, is selected or is leaving, given the enrollments oldest first.
// A cluster whose enrollment is missing is no member: it stays as it is until one selects it.
func assign(enrollments []*enrollment, leavers []fleet.Cluster) map[string]assignment {
	plan := map[string]assignment{}
	modes := map[string]v1alpha1.Mode{}
	for _, e := range enrollments {
		modes[e.Name] = e.Spec.Mode
	}
	claim := func(c fleet.Cluster, owner string) {
		if plan[c.Name].owner == "" {
			plan[c.Name] = assignment{cluster: c, owner: owner, mode: modes[owner]}
		}
	}
	for _, c := range leavers {
		claim(c, "")
	}
	for _, e := range enrollments {
		leaving := sets.New(e.settled.Leave...)
		for _, c := range e.members {
			switch {
			// A detached or forgotten cluster must not keep an enrollment from being deleted.
			case leaving.Has(c.Name), e.deleting() && (!c.Attached() || c.Forgotten()):
				claim(c, "")
			case !c.Forgotten() && !c.Leaving():
				claim(c, e.Name)
			}
		}
		for _, c := range e.settled.Selected {
			if !c.Forgotten() {
				claim(c, e.Name)
			}
		}
	}
	return plan
}
