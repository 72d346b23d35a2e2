package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
)

// appView is an app's status, less what can no longer be believed. Every format prints this, and never the stored status.
type appView struct {
	*v1alpha1.FleetApplication
	replicas hub.Replicas
	ready    metav1.ConditionStatus
	why      string
	// rejected is true if the revision was rolled back or halted, and nothing newer is on its way.
	rejected bool
}

func viewApp(stored *v1alpha1.FleetApplication, replicas hub.Replicas) appView {
	app := stored.DeepCopy()
	v := appView{FleetApplication: app, replicas: replicas, ready: metav1.ConditionUnknown}
	ready := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case replicas.Down():
		v.why = "no hub is running"
		v.disbelieve()
	case app.DeletionTimestamp != nil:
		v.ready, v.why = metav1.ConditionFalse, "it is being deleted"
	case ready == nil || ready.ObservedGeneration != app.Generation || !v.observed():
		v.why = fmt.Sprintf("the hub has not yet reported on generation %d", app.Generation)
	case unanswered(app) != "" && (ready.Status == metav1.ConditionTrue || isRejected(app)):
		v.why = "the hub has not yet acted on the " + unanswered(app)
	default:
		v.ready, v.why, v.rejected = ready.Status, output.Clean(cmp.Or(ready.Message, ready.Reason)), isRejected(app)
	}
	return v
}

// disbelieve marks stale all that a dead hub left behind.
func (v appView) disbelieve() {
	status, since := &v.Status, v.replicas.LastRenewed()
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
	overrule(status.Conditions, metav1.ConditionUnknown, "HubDown", v.why, since)
}

func overrule(conditions []metav1.Condition, status metav1.ConditionStatus, reason, message string, since time.Time) {
	for i := range conditions {
		c := &conditions[i]
		c.Status, c.Reason, c.Message, c.LastTransitionTime = status, reason, message, metav1.NewTime(since)
	}
}

func (v appView) isReady() bool { return v.ready == metav1.ConditionTrue }

// observed reports whether the status is about the spec as it is now. A deletion also starts a generation.
func (v appView) observed() bool { return v.Status.ObservedGeneration == v.Generation }

func (v appView) id() string { return id(v.FleetApplication) }

func (v appView) counts() string {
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

// clusterView is a cluster's status, less what can no longer be believed.
type clusterView struct {
	*v1alpha1.FleetCluster
	connected, fresh bool
	why              string      // it is not fresh
	since            metav1.Time // when it last was
}

func viewCluster(stored *v1alpha1.FleetCluster, replicas hub.Replicas) clusterView {
	v := clusterView{FleetCluster: stored.DeepCopy()}
	status := &v.Status
	if isConnected(stored) && replicas.Lapsed(status.Link.Replica) {
		status.Link.LastContact = metav1.NewTime(replicas.Renewed(status.Link.Replica))
		overrule(status.Conditions, metav1.ConditionFalse, "ReplicaLost",
			fmt.Sprintf("hub replica %s, which held the link, has stopped", status.Link.Replica), status.Link.LastContact.Time)
	}
	v.connected = isConnected(v.FleetCluster)
	if v.fresh = v.connected && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionFresh); v.fresh {
		return v
	}
	v.since = status.Link.LastContact
	if fresh := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionFresh); fresh != nil {
		v.why = cmp.Or(fresh.Message, fresh.Reason)
		if v.connected {
			v.since = fresh.LastTransitionTime
		}
	}
	for i := range status.Apps {
		status.Apps[i].Outcome = stale(status.Apps[i].Outcome, v.since.Time)
	}
	status.Local.Healthy = 0
	for i := range status.Local.Applications {
		app := &status.Local.Applications[i]
		app.Sync, app.Health = "Unknown", "Unknown"
	}
	return v
}

func isConnected(cluster *v1alpha1.FleetCluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionConnected)
}

func isEnrolled(cluster *v1alpha1.FleetCluster) bool {
	return cluster.Labels[v1alpha1.LabelEnrollment] != ""
}

// isLeaving is also true of a cluster that has left.
func isLeaving(cluster *v1alpha1.FleetCluster) bool {
	return cluster.Annotations[v1alpha1.AnnotationLeaving] != ""
}

func isReleased(cluster *v1alpha1.FleetCluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionReleased)
}

// claim is what the annotation that forgets the cluster must hold.
func (v clusterView) claim() string { return strconv.FormatInt(v.Status.Link.Claim, 10) }

func (v clusterView) link() string {
	switch {
	case isLeaving(v.FleetCluster) && !isEnrolled(v.FleetCluster):
		return "Left"
	case v.Spec.Revoked:
		return "Revoked"
	case isLeaving(v.FleetCluster):
		return "Leaving"
	case v.connected:
		return "Connected"
	case v.Annotations[v1alpha1.AnnotationForget] == v.claim():
		return "Forgotten"
	case v.Status.Link.Claim == 0 && v.Status.Link.Replica == "" && v.Status.Link.LastContact.IsZero():
		return "NeverConnected"
	}
	return "Stale"
}

// mode is the one that the agent last said it is in, and what else keeps the hub from having its way.
func (v clusterView) mode() string {
	var words []string
	if v.Status.Mode != "" {
		words = append(words, string(v.Status.Mode))
	}
	if v.Status.ModeLocked {
		words = append(words, "Locked")
	}
	if v.Spec.Suspended {
		words = append(words, "Suspended")
	}
	return strings.Join(words, ",")
}

// authority explains the mode.
func (v clusterView) authority() (lines []string) {
	if v.Status.ModeLocked {
		lines = append(lines, fmt.Sprintf("Locked: the cluster's owner has chosen the mode %s, and the hub cannot change it.", v.Status.Mode))
	}
	if v.Spec.Suspended {
		lines = append(lines, "Suspended: Towline writes nothing to its Argo CD until spec.suspended is unset.")
	}
	if v.Status.CommandsAllowed {
		lines = append(lines, "Its owner allows commands to its local Applications.")
	}
	return lines
}

// standing explains the links that an administrator chose.
func (v clusterView) standing() string {
	since := v.Annotations[v1alpha1.AnnotationLeaving]
	switch {
	case since != "" && isEnrolled(v.FleetCluster):
		return "Leaving since " + since + ": its agent is to release the Applications, which keep running."
	case since != "" && isReleased(v.FleetCluster):
		return "Left: its Applications were released, and keep running."
	case since != "":
		return "Left without being reached: its Applications keep running, and keep Towline's annotations."
	case v.Spec.Revoked:
		return "Revoked: the hub refuses its agent until spec.revoked is unset. Its workloads keep running."
	}
	return ""
}

// argoCD names the first layer of Argo CD that is not ready. The last report of a cluster that is not connected is no evidence.
func (v clusterView) argoCD() string {
	if !v.connected || len(v.Status.ArgoCD) == 0 {
		return ""
	}
	for _, layer := range v.Status.ArgoCD {
		if !layer.Ready {
			return layer.Name + ":" + cmp.Or(layer.Reason, "NotReady")
		}
	}
	return "Ready"
}

// apps are those that the cluster still holds.
func (v clusterView) apps() []v1alpha1.AppStatus {
	return slices.DeleteFunc(slices.Clone(v.Status.Apps), func(app v1alpha1.AppStatus) bool { return app.State == v1alpha1.AppRemoved })
}
