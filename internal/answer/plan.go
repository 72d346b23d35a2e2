package answer

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"towline.io/towline/api/v1alpha1"
)

const (
	// MaxProposalBytes bounds an encoded Proposal.
	MaxProposalBytes = 512 << 10
	// MaxLabelEdits bounds the labels of one.
	MaxLabelEdits = 1000
)

// Proposal is a change to one namespace that has not been made.
type Proposal struct {
	Apps       []v1alpha1.FleetApplication `json:"apps,omitempty"`
	Placements []clusterv1beta1.Placement  `json:"placements,omitempty"`
	Labels     []LabelEdit                 `json:"labels,omitempty"`
}

// LabelEdit sets a label of a ManagedCluster, or removes it if Value is nil.
type LabelEdit struct {
	Cluster string  `json:"cluster"`
	Key     string  `json:"key"`
	Value   *string `json:"value,omitempty"`
}

// Plan is what a Proposal would do.
type Plan struct {
	// Apps are those that were named, and any other that the change concerns.
	Apps []AppPlan `json:"apps"`
	// Unseen are the relabelled clusters that are in no set bound to the namespace, and would be in none.
	Unseen []string `json:"unseen,omitempty"`
}

// AppPlan is what would become of one app.
type AppPlan struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Error is why there is no prediction.
	Error string `json:"error,omitempty"`
	// Steps are in the order of the waves.
	Steps []Step `json:"steps,omitempty"`
	// Waves are those of the spec that a step is in.
	Waves   []v1alpha1.Wave `json:"waves,omitempty"`
	Removal *RemovalPlan    `json:"removal,omitempty"`
	// Blocked is why the rollout would not end by itself.
	Blocked  string   `json:"blocked,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Changes reports whether any cluster would be given something else, or be refused it.
func (p AppPlan) Changes() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != ActionSkip })
}

// Action is what would happen to an app on a cluster.
type Action string

// The actions.
const (
	ActionGain   Action = "Gain"
	ActionChange Action = "Change"
	ActionLose   Action = "Lose"
	// ActionRefuse leaves a cluster with what it has, since the Application does not render or is not allowed there.
	ActionRefuse Action = "Refuse"
	// ActionSkip is for a selected cluster that Towline does not deliver to.
	ActionSkip Action = "Skip"
)

// Wait is what keeps a step from happening by itself.
type Wait string

// The waits.
const (
	// WaitOffline ends when the cluster is back.
	WaitOffline Wait = "Offline"
	// WaitBlocked is explained by the plan's Blocked.
	WaitBlocked Wait = "Blocked"
	// WaitHeld is explained by the plan's Removal.
	WaitHeld Wait = "Held"
)

// Step is the clusters to which the same thing would happen.
type Step struct {
	Action Action `json:"action"`
	// Wave is empty if the step goes through none.
	Wave string `json:"wave,omitempty"`
	Wait Wait   `json:"wait,omitempty"`
	// Fields are those of the Application that would differ.
	Fields []FieldChange `json:"fields,omitempty"`
	// Layer and Message explain a refusal or a skip.
	Layer    v1alpha1.Layer `json:"layer,omitempty"`
	Message  string         `json:"message,omitempty"`
	Clusters []string       `json:"clusters"`
}

// FieldChange has values only for the fields that cannot hold a secret.
type FieldChange struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// RemovalPlan is how the clusters that lose an app would be let go.
type RemovalPlan struct {
	Policy v1alpha1.RemovalPolicy `json:"policy"`
	Grace  metav1.Duration        `json:"grace"`
	// Reason and Message are those of the condition RemovalHeld, if it would be set.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
