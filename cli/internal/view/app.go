// Package view says what can be believed of a stored status, so that the commands and the dashboard agree.
package view

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
)

// App is an app's status, less what can no longer be believed. Every format prints this, and never the stored status.
type App struct {
	*v1alpha1.FleetApplication
	Replicas hub.Replicas           `json:"-"`
	Ready    metav1.ConditionStatus `json:"-"`
	Why      string                 `json:"-"`
	// Rejected is true if the revision was rolled back or halted, and nothing newer is on its way.
	Rejected bool `json:"-"`
}

// OfApp judges a stored app by the replicas that are running.
func OfApp(stored *v1alpha1.FleetApplication, replicas hub.Replicas) App {
	app := stored.DeepCopy()
	v := App{FleetApplication: app, Replicas: replicas, Ready: metav1.ConditionUnknown}
	ready := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case replicas.Down():
		v.Why = "no hub is running"
		v.disbelieve()
	case app.DeletionTimestamp != nil:
		v.Ready, v.Why = metav1.ConditionFalse, "it is being deleted"
	case ready == nil || ready.ObservedGeneration != app.Generation || !v.Observed():
		v.Why = fmt.Sprintf("the hub has not yet reported on generation %d", app.Generation)
	case unanswered(app) != "" && (ready.Status == metav1.ConditionTrue || isRejected(app)):
		v.Why = "the hub has not yet acted on the " + unanswered(app)
	default:
		v.Ready, v.Why, v.Rejected = ready.Status, output.Clean(cmp.Or(ready.Message, ready.Reason)), isRejected(app)
	}
	return v
}

// disbelieve marks stale all that a dead hub left behind.
func (v App) disbelieve() {
	status, since := &v.Status, v.Replicas.LastRenewed()
	n := &status.Summary
	n.Healthy, n.Progressing, n.Failed, n.Stale = 0, 0, 0, n.Selected-n.Skipped
	for i := range status.Clusters {
		status.Clusters[i].Outcome = stale(status.Clusters[i].Outcome, since)
	}
	if r := status.Rollout; r != nil {
		for i, w := range r.Waves {
			r.Waves[i] = v1alpha1.WaveStatus{Name: w.Name, Phase: w.Phase, Clusters: w.Clusters, Stale: w.Clusters}
		}
	}
	overrule(status.Conditions, metav1.ConditionUnknown, "HubDown", v.Why, since)
}

func overrule(conditions []metav1.Condition, status metav1.ConditionStatus, reason, message string, since time.Time) {
	for i := range conditions {
		c := &conditions[i]
		c.Status, c.Reason, c.Message, c.LastTransitionTime = status, reason, message, metav1.NewTime(since)
	}
}

// IsReady is false while that is unknown.
func (v App) IsReady() bool { return v.Ready == metav1.ConditionTrue }

// Observed reports whether the status is about the spec as it is now. A deletion also starts a generation.
func (v App) Observed() bool { return v.Status.ObservedGeneration == v.Generation }

// ID is namespace/name.
func (v App) ID() string { return ID(v.FleetApplication) }

// Counts is the summary in words.
func (v App) Counts() string {
	n := v.Status.Summary
	text := fmt.Sprintf("%d selected, %d updated; %d healthy, %d progressing, %d failed, %d stale, %d skipped; %d leaving",
		n.Selected, n.Updated, n.Healthy, n.Progressing, n.Failed, n.Stale, n.Skipped, n.Leaving)
	if n.Adopted > 0 {
		text += fmt.Sprintf("; %d adopted", n.Adopted)
	}
	return text
}

// stale turns a report into one that was last true at a given time.
func stale(o v1alpha1.Outcome, since time.Time) v1alpha1.Outcome {
	if o.State == v1alpha1.AppStale || o.State == v1alpha1.AppSkipped || o.State == v1alpha1.AppRemoved {
		return o
	}
	message := "last reported " + string(o.State)
	if o.Layer != "" {
		message += " at " + string(o.Layer)
	}
	if o.Message != "" {
		message += ": " + o.Message
	}
	return v1alpha1.Outcome{State: v1alpha1.AppStale, Message: message, Since: metav1.NewTime(since)}
}
