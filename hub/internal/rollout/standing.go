package rollout

import (
	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/ledger"
)

// Standing says how a member stands against its order, as the app's status would.
func Standing(l *ledger.Ledger, c fleet.Cluster) v1alpha1.Outcome {
	o := outcome(Plan{Ledger: l}, c)
	if o.State == v1alpha1.AppProgressing && l.Members[c.Name].Leaving() {
		o.State = v1alpha1.AppRemoving
	}
	return o
}
