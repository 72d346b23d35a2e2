package command

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
)

// appView is an app's status, less what can no longer be believed.
type appView struct {
	*v1alpha1.FleetApplication
	replicas hub.Replicas
	summary  v1alpha1.Summary
	ready    metav1.ConditionStatus
	why      string
}

func viewApp(app *v1alpha1.FleetApplication, replicas hub.Replicas) appView {
	v := appView{FleetApplication: app, replicas: replicas, summary: app.Status.Summary, ready: metav1.ConditionUnknown}
	ready := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case replicas.Down():
		n := &v.summary
		n.Healthy, n.Progressing, n.Failed, n.Stale = 0, 0, 0, n.Selected-n.Skipped
		v.why = "no hub is running"
	case app.DeletionTimestamp != nil:
		v.ready, v.why = metav1.ConditionFalse, "it is being deleted"
	case ready == nil || ready.ObservedGeneration != app.Generation || !v.observed():
		v.why = fmt.Sprintf("the hub has not yet reported on generation %d", app.Generation)
	default:
		v.ready, v.why = ready.Status, output.Clean(cmp.Or(ready.Message, ready.Reason))
	}
	return v
}

func (v appView) isReady() bool { return v.ready == metav1.ConditionTrue }

// observed reports whether the status is about the spec as it is now. A deletion also starts a generation.
func (v appView) observed() bool { return v.Status.ObservedGeneration == v.Generation }

func (v appView) id() string { return v.Namespace + "/" + v.Name }

func (v appView) counts() string {
	n := v.summary
	return fmt.Sprintf("%d selected, %d updated; %d healthy, %d progressing, %d failed, %d stale, %d skipped; %d leaving",
		n.Selected, n.Updated, n.Healthy, n.Progressing, n.Failed, n.Stale, n.Skipped, n.Leaving)
}

// outcome is how the app stands on one of its listed clusters.
func (v appView) outcome(o v1alpha1.Outcome) v1alpha1.Outcome {
	if v.replicas.Down() {
		return stale(o, v.replicas.LastRenewed())
	}
	return o
}

// stale turns a report into one that was last true at a given time.
func stale(o v1alpha1.Outcome, since time.Time) v1alpha1.Outcome {
	if o.State == v1alpha1.AppStale || o.State == v1alpha1.AppSkipped {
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

// clusterView is a cluster's status, less what can no longer be believed.
type clusterView struct {
	*v1alpha1.FleetCluster
	connected, fresh bool
	lastContact      time.Time // zero while connected, and if not known
	why              string    // it is not fresh
}

func viewCluster(cluster *v1alpha1.FleetCluster, replicas hub.Replicas) clusterView {
	v := clusterView{FleetCluster: cluster}
	status := cluster.Status
	v.connected = meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionConnected)
	if fresh := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionFresh); fresh != nil {
		if v.fresh = v.connected && fresh.Status == metav1.ConditionTrue; !v.fresh {
			v.why = cmp.Or(fresh.Message, fresh.Reason)
		}
	}
	switch {
	case !v.connected:
		v.lastContact = status.Link.LastContact.Time
	case replicas.Lapsed(status.Link.Replica):
		v.connected, v.fresh, v.lastContact = false, false, replicas.Renewed(status.Link.Replica)
		v.why = fmt.Sprintf("hub replica %s, which held the link, has stopped", status.Link.Replica)
	}
	return v
}

// claim is what the annotation that forgets the cluster must hold.
func (v clusterView) claim() string { return strconv.FormatInt(v.Status.Link.Claim, 10) }

func (v clusterView) link() string {
	switch {
	case v.connected:
		return "Connected"
	case v.Annotations[v1alpha1.AnnotationForget] == v.claim():
		return "Forgotten"
	case v.Status.Link.Claim == 0 && v.Status.Link.Replica == "" && v.lastContact.IsZero():
		return "NeverConnected"
	}
	return "Stale"
}

// apps are those that the cluster still holds.
func (v clusterView) apps() (apps []v1alpha1.AppStatus) {
	since := v.lastContact
	if fresh := meta.FindStatusCondition(v.Status.Conditions, v1alpha1.ConditionFresh); v.connected && fresh != nil {
		since = fresh.LastTransitionTime.Time
	}
	for _, app := range v.Status.Apps {
		if app.State == v1alpha1.AppRemoved {
			continue
		}
		if !v.fresh {
			app.Outcome = stale(app.Outcome, since)
		}
		apps = append(apps, app)
	}
	return apps
}
