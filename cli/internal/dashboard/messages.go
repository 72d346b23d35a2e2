// Package dashboard serves a page about the fleet on loopback, with the user's own rights on the hub.
//
// Every address is relative to the page's, which holds the run's token:
//
//	GET  api/events                                   server-sent events, each an update
//	GET  api/clusters/{name}                          clusterDetail
//	POST api/apps/{namespace}/{name}/clusters         answer.Clusters
//	POST api/apps/{namespace}/{name}/why/{cluster}    answer.Why
//	POST api/apps/{namespace}/{name}/drift            driftReport; ?cluster= asks only that one
//	POST api/actions                                  takes an action as it was offered, and returns a notice
//
// A question is a POST since it creates a FleetInspection. A refusal or failure comes with a notice.
package dashboard

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/drift"
)

// update is what has changed since the stream's last one, and comes at least every few seconds.
// An entry replaces the one with its key, and null removes it.
type update struct {
	// Reset is true of a stream's first update, which replaces all that the page holds.
	Reset    bool                `json:"reset,omitempty"`
	Hub      hubState            `json:"hub"`
	Clusters map[string]*cluster `json:"clusters,omitempty"` // by name
	Apps     map[string]*app     `json:"apps,omitempty"`     // by namespace/name
	Removals map[string]*removal `json:"removals,omitempty"` // by kind/namespace/name
}

// hubState says how far to believe the rest.
type hubState struct {
	// Server is the API server's address, and Now the time by its clock.
	Server string    `json:"server"`
	Now    time.Time `json:"now"`
	// Loading is true until every kind has been read once.
	Loading bool `json:"loading,omitempty"`
	// Lost says why the API server cannot be followed. The data is then as it was at LostSince.
	Lost      string    `json:"lost,omitempty"`
	LostSince time.Time `json:"lostSince,omitzero"`
	// Down says that no hub is running. Every state has then been made stale.
	Down string `json:"down,omitempty"`
	// Unchecked is true for a user who cannot tell whether a hub is running.
	Unchecked bool `json:"unchecked,omitempty"`
	// Hidden has a sentence for each thing that the user may not read.
	Hidden []string `json:"hidden,omitempty"`
}

// cluster is one cell of the grid.
type cluster struct {
	// State is Healthy, Progressing, Failed, Stale or Skipped.
	State v1alpha1.AppState `json:"state"`
	// Link is Connected, Stale, NeverConnected, Revoked, Leaving, Left or Forgotten.
	Link string `json:"link"`
	// Labels are the ManagedCluster's.
	Labels map[string]string `json:"labels,omitempty"`
}

// clusterDetail is worth reading again whenever an update names the cluster.
type clusterDetail struct {
	cluster
	Name      string `json:"name"`
	Connected bool   `json:"connected"`
	// LastContact is absent while the cluster is connected, and if it never was.
	LastContact metav1.Time `json:"lastContact,omitzero"`
	// NotFresh says why the cluster is stale.
	NotFresh string `json:"notFresh,omitempty"`
	// Notes are sentences on what an administrator or the cluster's owner has chosen.
	Notes      []string `json:"notes,omitempty"`
	Enrollment string   `json:"enrollment,omitempty"`
	Mode       string   `json:"mode,omitempty"`
	// ArgoCD is Ready, or the first layer that is not. It is absent unless the cluster is connected.
	ArgoCD string               `json:"argoCD,omitempty"`
	Agent  v1alpha1.Agent       `json:"agent"`
	Apps   []v1alpha1.AppStatus `json:"apps,omitempty"`
	Local  v1alpha1.Local       `json:"local,omitzero"`
}

// app is a FleetApplication.
type app struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Placement string `json:"placement"`
	// Ready is True, False or Unknown, and Message says why. They overrule the status's condition.
	Ready   metav1.ConditionStatus          `json:"ready"`
	Message string                          `json:"message"`
	Paused  bool                            `json:"paused,omitempty"`
	Status  v1alpha1.FleetApplicationStatus `json:"status"`
	// Offers are the verbs that apply now, of promote, pause, resume and abort.
	Offers []offer `json:"offers,omitempty"`
}

// removal is a set of clusters that waits for approval to leave.
type removal struct {
	// Kind is FleetApplication, FleetEnrollment, ApplicationSet or Namespace.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	v1alpha1.HeldRemoval
	Message string `json:"message"`
	// Offer is absent once the set is approved, and waits for the hub.
	Offer *offer `json:"offer,omitempty"`
}

// offer is an action, with the question to ask before it is taken.
type offer struct {
	Action   action `json:"action"`
	Question string `json:"question"`
}

// action is a verb for what the user saw. It is refused with status 409 if that has changed.
type action struct {
	// Verb is promote, pause, resume, abort or approve.
	Verb      string `json:"verb"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	// Target is the gate, rollout or set.
	Target string `json:"target"`
	// Effect is what the user was told would follow. It can change while the target does not, as with a removal's policy.
	Effect string `json:"effect"`
}

// driftReport has the report both as data and as "towline drift" prints it, with the fix as YAML.
type driftReport struct {
	drift.Report
	Text string `json:"text"`
}

// notice is a sentence for the user.
type notice struct {
	Message string `json:"message"`
}
