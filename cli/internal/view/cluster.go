package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
)

// Cluster is a cluster's status, less what can no longer be believed.
type Cluster struct {
	*v1alpha1.FleetCluster
	Connected, Fresh bool        `json:"-"`
	Why              string      `json:"-"` // it is not fresh
	Since            metav1.Time `json:"-"` // when it last was
}

// OfCluster judges a stored cluster by the replica that holds its link.
func OfCluster(stored *v1alpha1.FleetCluster, replicas hub.Replicas) Cluster {
	v := Cluster{FleetCluster: stored.DeepCopy()}
	status := &v.Status
	if IsConnected(stored) && replicas.Lapsed(status.Link.Replica) {
		status.Link.LastContact = metav1.NewTime(replicas.Renewed(status.Link.Replica))
		overrule(status.Conditions, metav1.ConditionFalse, "ReplicaLost",
			fmt.Sprintf("hub replica %s, which held the link, has stopped", status.Link.Replica), status.Link.LastContact.Time)
	}
	v.Connected = IsConnected(v.FleetCluster)
	if v.Fresh = v.Connected && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionFresh); v.Fresh {
		return v
	}
	v.Since = status.Link.LastContact
	if fresh := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionFresh); fresh != nil {
		v.Why = cmp.Or(fresh.Message, fresh.Reason)
		if v.Connected {
			v.Since = fresh.LastTransitionTime
		}
	}
	for i := range status.Apps {
		status.Apps[i].Outcome = stale(status.Apps[i].Outcome, v.Since.Time)
	}
	status.Local.Healthy = 0
	for i := range status.Local.Applications {
		app := &status.Local.Applications[i]
		app.Sync, app.Health = "Unknown", "Unknown"
	}
	return v
}

// IsConnected goes by the stored status alone.
func IsConnected(cluster *v1alpha1.FleetCluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionConnected)
}

// IsEnrolled reports whether an enrollment gives the cluster its agent.
func IsEnrolled(cluster *v1alpha1.FleetCluster) bool {
	return cluster.Labels[v1alpha1.LabelEnrollment] != ""
}

// IsLeaving is also true of a cluster that has left.
func IsLeaving(cluster *v1alpha1.FleetCluster) bool {
	return cluster.Annotations[v1alpha1.AnnotationLeaving] != ""
}

// IsReleased reports whether the agent has let go of its Applications.
func IsReleased(cluster *v1alpha1.FleetCluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionReleased)
}

// Claim is what the annotation that forgets the cluster must hold.
func (v Cluster) Claim() string { return strconv.FormatInt(v.Status.Link.Claim, 10) }

// Link says in one word how the hub stands with the cluster.
func (v Cluster) Link() string {
	switch {
	case IsLeaving(v.FleetCluster) && !IsEnrolled(v.FleetCluster):
		return "Left"
	case v.Spec.Revoked:
		return "Revoked"
	case IsLeaving(v.FleetCluster):
		return "Leaving"
	case v.Connected:
		return "Connected"
	case v.Annotations[v1alpha1.AnnotationForget] == v.Claim():
		return "Forgotten"
	case v.Status.Link.Claim == 0 && v.Status.Link.Replica == "" && v.Status.Link.LastContact.IsZero():
		return "NeverConnected"
	}
	return "Stale"
}

// Mode is the one that the agent last said it is in, and what else keeps the hub from having its way.
func (v Cluster) Mode() string {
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

// Authority explains the mode.
func (v Cluster) Authority() (lines []string) {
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

// Standing explains the links that an administrator chose.
func (v Cluster) Standing() string {
	since := v.Annotations[v1alpha1.AnnotationLeaving]
	switch {
	case since != "" && IsEnrolled(v.FleetCluster):
		return "Leaving since " + since + ": its agent is to release the Applications, which keep running."
	case since != "" && IsReleased(v.FleetCluster):
		return "Left: its Applications were released, and keep running."
	case since != "":
		return "Left without being reached: its Applications keep running, and keep Towline's annotations."
	case v.Spec.Revoked:
		return "Revoked: the hub refuses its agent until spec.revoked is unset. Its workloads keep running."
	}
	return ""
}

// ArgoCD names the first layer of Argo CD that is not ready. The last report of a cluster that is not connected is no evidence.
func (v Cluster) ArgoCD() string {
	if !v.Connected || len(v.Status.ArgoCD) == 0 {
		return ""
	}
	for _, layer := range v.Status.ArgoCD {
		if !layer.Ready {
			return layer.Name + ":" + cmp.Or(layer.Reason, "NotReady")
		}
	}
	return "Ready"
}

// Apps are those that the cluster still holds.
func (v Cluster) Apps() []v1alpha1.AppStatus {
	return slices.DeleteFunc(slices.Clone(v.Status.Apps), func(app v1alpha1.AppStatus) bool { return app.State == v1alpha1.AppRemoved })
}
