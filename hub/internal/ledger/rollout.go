package ledger

import (
	"time"

	"towline.io/towline/api/v1alpha1"
)

// Rollout is one trip of a revision through the waves. It is kept after it ends, for the clusters that it missed.
// The zero value is none.
type Rollout struct {
	ID       string `json:"id"`
	Revision int64  `json:"revision"`
	// Spec identifies the spec.rollout that the waves were dealt from.
	Spec string `json:"spec"`
	// Waves maps each cluster to the index of its wave. It is shared between ledgers, so it is replaced, not changed.
	Waves map[string]int `json:"-"`
	// Passed counts the waves that have passed, and so is the index of the current one.
	Passed int `json:"passed,omitempty"`
	// Approved is true once the current wave may start.
	Approved bool `json:"approved,omitempty"`

	// Spreading is true if the revision was stable already, and only goes to clusters that are new or have changed.
	Spreading bool `json:"spreading,omitempty"`
	// Trusted waives soaks and approvals, and Full every other limit too.
	Trusted bool `json:"trusted,omitempty"`
	Full    bool `json:"full,omitempty"`

	Phase v1alpha1.Phase `json:"phase"`
	// Failure is why it was rolled back or halted.
	Failure string `json:"failure,omitempty"`
	// Tried identifies the changes that a failed spread was about, so that they are not tried again.
	Tried string `json:"tried,omitempty"`
}

// InFlight reports whether there is a rollout that has not ended.
func (r Rollout) InFlight() bool {
	return r.ID != "" && r.Phase != v1alpha1.PhaseCompleted && r.Phase != v1alpha1.PhaseRolledBack && r.Phase != v1alpha1.PhaseHalted
}

// Trial holds the terms on which a rollout gave a cluster an unproven order. The zero value is none.
type Trial struct {
	// Rollout is empty if the rollout has ended, and only the timeout still counts.
	Rollout string        `json:"rollout,omitempty"`
	Soak    time.Duration `json:"soak,omitempty"`
	Timeout time.Duration `json:"timeout"`
}

// Arrivals counts the new clusters that were given the stable revision without a rollout, since a Unix time.
type Arrivals struct {
	Since int64 `json:"since"`
	Count int   `json:"count"`
}
