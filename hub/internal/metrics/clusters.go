package metrics

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

// The label is not "cluster", by which RHACM and Thanos name the cluster that a series was scraped on.
var (
	clusterCount = gauge("towline_clusters", "Enrolled clusters, by the state of their link.", "state")
	lastContact  = gauge("towline_cluster_last_contact_timestamp_seconds", "When a cluster that has lost its link was last heard.", "managed_cluster")
	agentExpiry  = gauge("towline_cluster_certificate_expiry_timestamp_seconds", "When the certificate that a cluster last connected with expires.", "managed_cluster")
	delivered    = gauge("towline_delivered_applications", "The hub's Argo CD Applications that clusters hold, by state.", "state")
)

func (s sink) clusters(clusters []fleet.Cluster) {
	links := map[string]int32{"Fresh": 0, "NotReconciling": 0, "Silent": 0, "NeverConnected": 0, "Revoked": 0}
	applications := map[string]int32{"Healthy": 0, "Progressing": 0, "Failed": 0, "Stale": 0, "Skipped": 0}
	for _, c := range clusters {
		if c.Enrollment() == "" || c.Forgotten() {
			continue
		}
		links[linkState(c)]++
		if !c.Fleet.Spec.Revoked {
			s.setTime(lastContact, c.Fleet.Status.Link.LastContact.Time, c.Name)
			s.setTime(agentExpiry, c.Fleet.Status.Agent.CertificateExpiry.Time, c.Name)
		}
		for i := range c.Fleet.Status.Apps {
			if app := &c.Fleet.Status.Apps[i]; strings.Contains(app.Name, v1alpha1.ApplicationPrefix) && !app.Unclaimed && app.State != v1alpha1.AppRemoved {
				applications[deliveredState(app.State, c.Fresh)]++
			}
		}
	}
	s.setStates(clusterCount, links)
	s.setStates(delivered, applications)
}

func linkState(c fleet.Cluster) string {
	status := &c.Fleet.Status
	switch {
	case c.Fleet.Spec.Revoked:
		return "Revoked"
	case c.Fresh:
		return "Fresh"
	case status.Link.Claim == 0:
		return "NeverConnected"
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionConnected) && meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionFresh):
		return "NotReconciling"
	}
	return "Silent"
}

func deliveredState(state v1alpha1.AppState, fresh bool) string {
	if !fresh {
		return "Stale"
	}
	switch state {
	case v1alpha1.AppHealthy, v1alpha1.AppFailed, v1alpha1.AppSkipped:
		return string(state)
	case v1alpha1.AppAhead:
		return "Failed"
	case v1alpha1.AppProgressing, v1alpha1.AppWaiting, v1alpha1.AppRemoving:
		return "Progressing"
	}
	return "Stale"
}
