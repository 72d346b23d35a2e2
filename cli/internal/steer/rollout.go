// Package steer decides whether an operator's verb applies, and what it would do. It changes nothing.
package steer

import (
	"errors"
	"fmt"
	"strings"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

// ErrUnreported is wrapped by the error about a status from before the last edit.
var ErrUnreported = errors.New("the hub has not yet reported")

// Step is a verb that applies.
type Step struct {
	// Target is what the verb's annotation must hold.
	Target string
	// Subject and Effect are phrases: what it acts on, and what follows.
	Subject, Effect string
}

// Current refuses a status from before the last edit: the edit replaces what it names, and the verb would lapse unnoticed.
func Current(app *v1alpha1.FleetApplication) error {
	if app.Status.ObservedGeneration == app.Generation {
		return nil
	}
	return fmt.Errorf("%w on generation %d of %s, so nothing was changed; try again once it has", ErrUnreported, app.Generation, view.ID(app))
}

// Promote passes the gate that the rollout waits at, or with full, all of them.
func Promote(app *v1alpha1.FleetApplication, full bool) (Step, error) {
	r, err := inFlight("promote", app)
	if err != nil {
		return Step{}, err
	}
	subject := view.DescribeRevision(app, r.Revision) + " of " + view.ID(app)
	switch everyGate := r.ID + "/full"; {
	case app.Annotations[v1alpha1.AnnotationAbort] == r.ID:
		return Step{}, fmt.Errorf("the rollout of revision %d of %s is being aborted, so there is nothing to promote", r.Revision, view.ID(app))
	case full:
		return Step{everyGate, subject, "every wave gets it at once"}, nil
	case app.Annotations[v1alpha1.AnnotationPromote] == everyGate: // which a gate must not overwrite
		return Step{}, fmt.Errorf("revision %d of %s is already promoted to every wave", r.Revision, view.ID(app))
	case r.Gate == "":
		return Step{}, fmt.Errorf("revision %d of %s waits at no approval or soak, so there is nothing to promote; it is %s: %s",
			r.Revision, view.ID(app), r.Phase, r.Message)
	}
	return Step{r.Gate, subject, describeGate(r.Gate)}, nil
}

// Abort rolls back the rollout in flight.
func Abort(app *v1alpha1.FleetApplication) (Step, error) {
	r, err := inFlight("abort", app)
	if err != nil {
		return Step{}, err
	}
	effect := "there is no stable revision, so it halts and its clusters keep what they have"
	if stable := app.Status.StableRevision; stable != 0 {
		effect = "its clusters return to " + view.DescribeRevision(app, stable)
	}
	return Step{r.ID, fmt.Sprintf("the rollout of %s of %s", view.DescribeRevision(app, r.Revision), view.ID(app)), effect}, nil
}

// inFlight returns the rollout that a verb is to act on, or why there is none.
func inFlight(verb string, app *v1alpha1.FleetApplication) (*v1alpha1.RolloutStatus, error) {
	if err := Current(app); err != nil {
		return nil, err
	}
	r := app.Status.Rollout
	switch {
	case view.IsInFlight(r):
		return r, nil
	case app.Spec.Rollout == nil:
		return nil, fmt.Errorf("%s has no spec.rollout, so there is nothing to %s", view.ID(app), verb)
	case r == nil:
		return nil, fmt.Errorf("no rollout of %s has begun, so there is nothing to %s", view.ID(app), verb)
	}
	return nil, fmt.Errorf("the rollout of revision %d of %s has ended as %s, so there is nothing to %s", r.Revision, view.ID(app), r.Phase, verb)
}

// describeGate reads ID/WAVE/start or ID/WAVE/soak.
func describeGate(gate string) string {
	_, place, _ := strings.Cut(gate, "/")
	wave, kind, _ := strings.Cut(place, "/")
	if kind == "soak" {
		return fmt.Sprintf("wave %q skips the rest of its soak", wave)
	}
	return fmt.Sprintf("wave %q is approved", wave)
}
