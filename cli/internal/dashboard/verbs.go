package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/steer"
	"towline.io/towline/cli/internal/view"
)

// verb is an offer, with the way to carry it out.
type verb struct {
	offer
	// annotation is set to the action's target, or with withdraw, removed.
	annotation string
	withdraw   bool
	done       string
}

// newVerb words a verb from its imperative and its past tense.
func newVerb(object client.Object, do, did, annotation string, step steer.Step) verb {
	return verb{
		offer: offer{
			Action: action{
				Verb: strings.ToLower(do), Kind: kindOf(object), Namespace: object.GetNamespace(), Name: object.GetName(),
				UID: string(object.GetUID()), Target: step.Target, Effect: step.Effect,
			},
			Question: fmt.Sprintf("%s %s? If you do, %s.", do, step.Subject, step.Effect),
		},
		annotation: annotation,
		done:       fmt.Sprintf("%s %s: %s.", did, step.Subject, step.Effect),
	}
}

// kindOf goes by the type, since decoding drops an object's kind.
func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

// rolloutVerbs leaves out what has been asked for already, and waits for the hub.
func rolloutVerbs(app *v1alpha1.FleetApplication) (verbs []verb) {
	if app.DeletionTimestamp != nil {
		return nil
	}
	if step, err := steer.Promote(app, false); err == nil && app.Annotations[v1alpha1.AnnotationPromote] != step.Target {
		if view.IsPaused(app) {
			step.Effect += ", though no cluster changes until the app is resumed"
		}
		verbs = append(verbs, newVerb(app, "Promote", "Promoted", v1alpha1.AnnotationPromote, step))
	}
	if !view.IsPaused(app) {
		step := steer.Step{Target: "true", Subject: view.ID(app), Effect: "no further cluster is given a change, though a failure is still rolled back"}
		verbs = append(verbs, newVerb(app, "Pause", "Paused", v1alpha1.AnnotationPause, step))
	} else if steer.Current(app) == nil {
		verbs = append(verbs, resume(app))
	}
	if step, err := steer.Abort(app); err == nil && app.Annotations[v1alpha1.AnnotationAbort] != step.Target {
		verbs = append(verbs, newVerb(app, "Abort", "Aborted", v1alpha1.AnnotationAbort, step))
	}
	return verbs
}

// resume names the spec and the revision, so that it releases none that the user has not seen.
func resume(app *v1alpha1.FleetApplication) verb {
	newest := view.NewestRevision(app)
	step := steer.Step{Target: fmt.Sprintf("%d/%d", app.Generation, newest), Subject: view.ID(app), Effect: "its clusters are given changes again"}
	if newest != 0 {
		step.Effect += ", of which the newest is " + view.DescribeRevision(app, newest)
	}
	v := newVerb(app, "Resume", "Resumed", v1alpha1.AnnotationPause, step)
	v.withdraw = true
	return v
}

func removalVerbs(holder client.Object) []verb {
	held := steer.Held(holder)
	if held == nil || holder.GetAnnotations()[v1alpha1.AnnotationApproveRemoval] == held.ID {
		return nil
	}
	of := subjectOf(holder)
	subject := fmt.Sprintf("the removal of %s %s/%s from %s (set %s)", of.Kind, of.Namespace, of.Name, output.Count(held.Count, "cluster"), held.ID)
	return []verb{newVerb(holder, "Approve", "Approved", v1alpha1.AnnotationApproveRemoval, steer.Step{Target: held.ID, Subject: subject, Effect: held.Effect})}
}

// act carries out an action only if the object, read afresh, would still offer exactly that.
func act(ctx context.Context, c *hub.Client, asked action) (string, error) {
	kinds := []client.Object{&v1alpha1.FleetApplication{}, &v1alpha1.FleetEnrollment{}, &v1alpha1.FleetRollout{}}
	i := slices.IndexFunc(kinds, func(o client.Object) bool { return kindOf(o) == asked.Kind })
	if i < 0 {
		return "", refusal{http.StatusBadRequest, fmt.Sprintf("there are no actions on the kind %q", asked.Kind)}
	}
	object := kinds[i]
	if err := c.Get(ctx, asked.Namespace, asked.Name, object); err != nil {
		return "", err
	}
	verbs := removalVerbs(object)
	if app, ok := object.(*v1alpha1.FleetApplication); ok {
		verbs = append(verbs, rolloutVerbs(app)...)
	}
	i = slices.IndexFunc(verbs, func(v verb) bool { return v.Action == asked })
	if i < 0 {
		of := subjectOf(object)
		return "", refusal{http.StatusConflict, fmt.Sprintf("%s/%s has changed since you were asked, so nothing was done; look at it again", of.Namespace, of.Name)}
	}
	v := verbs[i]
	if v.withdraw { // which carries no target for the hub to check
		return v.done, c.WithdrawIfUnchanged(ctx, object, v.annotation)
	}
	return v.done, c.Annotate(ctx, object, v.annotation, asked.Target)
}
