package metrics

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
)

// An app is one label, namespace/name, since Prometheus sets "namespace" to that of the hub's Pod.
var (
	appState      = gauge("towline_app_state", "1 for the state that an app is in, and 0 for the others.", "application", "state")
	appClusters   = gauge("towline_app_clusters", "The clusters that an app selects, by state.", "application", "state")
	appUpdated    = gauge("towline_app_updated_clusters", "The clusters that have confirmed an app's newest revision.", "application")
	appUnresolved = gauge("towline_app_sources_unresolved", "1 while the hub cannot resolve one of an app's sources.", "application")
	rolloutPhase  = gauge("towline_rollout_phase", "Always 1, with the phase of an app's newest rollout.", "application", "phase")
	waveClusters  = gauge("towline_wave_clusters", "The clusters of each wave of a rollout that has not completed, by state.", "application", "wave", "state")
	heldRemovals  = gauge("towline_held_removals", "The removals that wait for approval.", "kind", "name")
)

func (s sink) apps(apps []v1alpha1.FleetApplication) {
	for i := range apps {
		app := &apps[i]
		name, sum := client.ObjectKeyFromObject(app).String(), app.Status.Summary
		states := map[string]int32{"Ready": 0, "Reconciling": 0, "Stalled": 0, "Unknown": 0}
		states[stateOf(app)] = 1
		s.setStates(appState, states, name)
		s.setStates(appClusters, map[string]int32{
			"Healthy": sum.Healthy, "Progressing": sum.Progressing, "Failed": sum.Failed, "Stale": sum.Stale, "Skipped": sum.Skipped,
		}, name)
		s.set(appUpdated, float64(sum.Updated), name)
		s.set(appUnresolved, unresolved(app), name)
		if rollout := app.Status.Rollout; rollout != nil {
			s.set(rolloutPhase, 1, name, string(rollout.Phase))
			if rollout.Phase != v1alpha1.PhaseCompleted {
				s.waves(name, rollout.Waves)
			}
		}
	}
}

// stateOf puts Unknown before Reconciling, which one cluster that is leaving and offline keeps True for good.
func stateOf(app *v1alpha1.FleetApplication) string {
	conditions := app.Status.Conditions
	switch {
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled):
		return "Stalled"
	case app.Status.ObservedGeneration != app.Generation:
		return "Reconciling"
	case meta.IsStatusConditionPresentAndEqual(conditions, v1alpha1.ConditionReady, metav1.ConditionUnknown):
		return "Unknown"
	case meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady):
		return "Ready"
	}
	return "Reconciling"
}

func unresolved(app *v1alpha1.FleetApplication) float64 {
	if c := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionPinned); c != nil && c.Status == metav1.ConditionFalse && c.Reason != v1alpha1.ReasonPinningOff {
		return 1
	}
	return 0
}

// waves sums by name: a spec's wave may be called as the one that the hub adds, and a repeated series fails the scrape.
func (s sink) waves(app string, waves []v1alpha1.WaveStatus) {
	named := map[string]map[string]int32{}
	for _, w := range waves {
		if named[w.Name] == nil {
			named[w.Name] = map[string]int32{}
		}
		counts := named[w.Name]
		counts["Pending"] += max(0, w.Clusters-w.Progressing-w.Soaking-w.Healthy-w.Failed-w.Stale)
		counts["Progressing"] += w.Progressing
		counts["Soaking"] += w.Soaking
		counts["Healthy"] += w.Healthy
		counts["Failed"] += w.Failed
		counts["Stale"] += w.Stale
	}
	for wave, counts := range named {
		s.setStates(waveClusters, counts, app, wave)
	}
}

func (s sink) removals(apps []v1alpha1.FleetApplication, enrollments []v1alpha1.FleetEnrollment, held []*ledger.Ledger) {
	set := func(kind string, object client.ObjectKey, removal *v1alpha1.HeldRemoval) {
		if removal != nil {
			s.set(heldRemovals, float64(removal.Count), kind, object.String())
		}
	}
	for i := range apps {
		set("FleetApplication", client.ObjectKeyFromObject(&apps[i]), apps[i].Status.HeldRemoval)
	}
	for i := range enrollments {
		set("FleetEnrollment", client.ObjectKeyFromObject(&enrollments[i]), enrollments[i].Status.HeldRemoval)
	}
	for _, l := range held {
		kind, object := ledger.Subject(l.App)
		set(kind, object, &l.Held.HeldRemoval)
	}
}
