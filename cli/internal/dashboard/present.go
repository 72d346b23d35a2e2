package dashboard

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/steer"
	"towline.io/towline/cli/internal/view"
)

func cellOf(c view.Cluster, labels map[string]string) cluster {
	return cluster{State: stateOf(c), Link: c.Link(), Labels: labels}
}

// stateOf sums up a cluster by its worst app. A state that this program does not know is never taken for healthy.
func stateOf(c view.Cluster) v1alpha1.AppState {
	has := func(state v1alpha1.AppState) bool {
		return slices.ContainsFunc(c.Status.Apps, func(a v1alpha1.AppStatus) bool { return a.State == state })
	}
	unsettled := func(a v1alpha1.AppStatus) bool {
		return a.State != v1alpha1.AppHealthy && a.State != v1alpha1.AppSkipped && a.State != v1alpha1.AppRemoved
	}
	switch {
	case view.IsLeaving(c.FleetCluster):
		return v1alpha1.AppSkipped
	case !c.Fresh:
		return v1alpha1.AppStale
	case c.Spec.Suspended || c.Status.Mode == v1alpha1.ModeAutonomous:
		return v1alpha1.AppSkipped
	case has(v1alpha1.AppFailed) || has(v1alpha1.AppAhead): // neither settles by itself
		return v1alpha1.AppFailed
	case has(v1alpha1.AppStale):
		return v1alpha1.AppStale
	case slices.ContainsFunc(c.Status.Apps, unsettled):
		return v1alpha1.AppProgressing
	}
	return v1alpha1.AppHealthy
}

func detailOf(c view.Cluster, labels map[string]string) clusterDetail {
	d := clusterDetail{
		cluster: cellOf(c, labels), Name: c.Name, Connected: c.Connected, NotFresh: c.Why, Notes: c.Authority(),
		Enrollment: c.Labels[v1alpha1.LabelEnrollment], Mode: c.Mode(), ArgoCD: c.ArgoCD(),
		Agent: c.Status.Agent, Apps: c.Apps(), Local: c.Status.Local,
	}
	if !c.Connected {
		d.LastContact = c.Status.Link.LastContact
	}
	if standing := c.Standing(); standing != "" {
		d.Notes = slices.Insert(d.Notes, 0, standing)
	}
	return d
}

func appOf(a view.App) *app {
	shown := &app{
		Namespace: a.Namespace, Name: a.Name, Placement: a.Spec.PlacementRef.Name,
		Ready: a.Ready, Message: a.Why, Paused: view.IsPaused(a.FleetApplication), Status: a.Status,
	}
	for _, v := range rolloutVerbs(a.FleetApplication) {
		shown.Offers = append(shown.Offers, v.offer)
	}
	return shown
}

// removalOf returns nil unless the object holds a removal.
func removalOf(holder client.Object) *removal {
	held := steer.Held(holder)
	if held == nil {
		return nil
	}
	of := subjectOf(holder)
	r := &removal{Kind: of.Kind, Namespace: of.Namespace, Name: of.Name, HeldRemoval: held.HeldRemoval, Message: held.Why}
	for _, v := range removalVerbs(holder) {
		r.Offer = &v.offer
	}
	return r
}

// subjectOf names an object as its user knows it: a ledger by what it is for.
func subjectOf(object client.Object) v1alpha1.ApplicationRef {
	if ledger, ok := object.(*v1alpha1.FleetRollout); ok {
		return ledger.Spec.Application
	}
	return v1alpha1.ApplicationRef{Kind: kindOf(object), Namespace: object.GetNamespace(), Name: object.GetName()}
}
