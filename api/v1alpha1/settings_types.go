package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KeepsSettings reports whether the enrollment has Argo CD settings, or is still taking them back from canaries.
func (e *FleetEnrollment) KeepsSettings() bool {
	return e.Spec.ArgoCD.Settings != nil || e.Annotations[AnnotationSettingsTrial] != ""
}

// ArgoCDSettings change how Argo CD compares and judges the resources of every Application on a cluster.
type ArgoCDSettings struct {
	// IgnoreDifferences are fields to leave out of the diff. Rules for the same kind add up.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	IgnoreDifferences []IgnoreRule `json:"ignoreDifferences,omitempty"`

	// KnownTypeFields are fields of custom resources to normalise before the diff. Entries for the same kind add up.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	KnownTypeFields []KnownTypeFields `json:"knownTypeFields,omitempty"`

	// CompareOptions apply to every diff.
	// +optional
	CompareOptions CompareOptions `json:"compareOptions,omitzero"`

	// TrackingMethod is how Argo CD marks an Application's resources. It replaces the cluster's own choice, which comes
	// back when this is taken out. Tracking by label alone is not offered: it could prune resources that others labelled.
	// +kubebuilder:validation:Enum=annotation;"annotation+label"
	// +optional
	TrackingMethod string `json:"trackingMethod,omitempty"`

	// HealthChecks replace Argo CD's own, or judge kinds that have none.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// Presets are health checks that come with Towline.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Presets []Preset `json:"presets,omitempty"`
}

// GroupPattern is an API group, "*.example.io" for those under a domain, or "*". Empty is the core group.
// +kubebuilder:validation:MaxLength=140
// +kubebuilder:validation:Pattern=`^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$`
type GroupPattern string

// KindPattern is a kind, or "*".
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^(\*|[A-Z][A-Za-z0-9]*)$`
type KindPattern string

// Kinds are those that a setting is about.
type Kinds struct {
	// Group is an API group, "*.example.io" for those under a domain, or "*". The default is the core group.
	// +optional
	Group GroupPattern `json:"group,omitempty"`

	// Kind is a kind, or "*".
	Kind KindPattern `json:"kind"`
}

// IgnoreRule names fields in the three ways that Argo CD knows.
type IgnoreRule struct {
	Kinds `json:",inline"`

	// JSONPointers are paths such as /spec/replicas. A "/" in a key is written "~1".
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MaxLength=1024
	// +listType=atomic
	// +optional
	JSONPointers []string `json:"jsonPointers,omitempty"`

	// JQPathExpressions are paths such as .spec.containers[].image.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MaxLength=1024
	// +listType=atomic
	// +optional
	JQPathExpressions []string `json:"jqPathExpressions,omitempty"`

	// ManagedFieldsManagers are field managers, all of whose fields are ignored.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=128
	// +listType=atomic
	// +optional
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// KnownTypeFields are the fields of one kind that hold a type of Kubernetes's own.
type KnownTypeFields struct {
	Kinds `json:",inline"`

	// Fields are those fields, each with its type.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	Fields []KnownTypeField `json:"fields"`
}

// KnownTypeField gives a field its type.
type KnownTypeField struct {
	// Field is a path such as spec.template.spec. It passes through lists with no index.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^.\s]+(\.[^.\s]+)*$`
	Field string `json:"field"`

	// Type is core/Quantity, meta/v1/Duration, or one of the core group such as core/v1/PodSpec.
	// +kubebuilder:validation:MaxLength=80
	// +kubebuilder:validation:Pattern=`^(core/Quantity|meta/v1/Duration|core/v1/[A-Z][A-Za-z0-9]*)$`
	Type string `json:"type"`
}

// CompareOptions are Argo CD's resource.compareoptions.
type CompareOptions struct {
	// IgnoreAggregatedRoles ignores the rules of a ClusterRole that has an aggregationRule.
	// +optional
	IgnoreAggregatedRoles bool `json:"ignoreAggregatedRoles,omitempty"`

	// IgnoreResourceStatusField says whose status is left out of the diff. Argo CD's default is all.
	// +kubebuilder:validation:Enum=all;crd;none
	// +optional
	IgnoreResourceStatusField string `json:"ignoreResourceStatusField,omitempty"`
}

// HealthCheck is a script that judges resources.
type HealthCheck struct {
	Kinds `json:",inline"`

	// Lua reads the resource from obj, and returns a table with status and message.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=16384
	Lua string `json:"lua"`

	// UseOpenLibs gives the script all of Lua's libraries, which include access to the controller's files.
	// +optional
	UseOpenLibs bool `json:"useOpenLibs,omitempty"`
}

// Preset applies a ready health check to some kinds.
type Preset struct {
	// Name is Crossplane, which judges composite resources and claims by their conditions.
	// +kubebuilder:validation:Enum=Crossplane
	Name string `json:"name"`

	// Groups are those that your CompositeResourceDefinitions name.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=set
	Groups []GroupPattern `json:"groups"`

	// Kinds narrows it to some kinds of those groups. The default is all.
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	// +optional
	Kinds []KindPattern `json:"kinds,omitempty"`
}

// SettingsRollout gives changed settings to a few canaries, and to the other clusters once their apps have stayed well.
type SettingsRollout struct {
	// CanarySelector picks the canaries by their ManagedClusters' labels; at most 100 are used.
	// The default is 5% of the enrollment's clusters, rounded up, and at most 10.
	// +optional
	CanarySelector *metav1.LabelSelector `json:"canarySelector,omitempty"`

	// Soak is how long the canaries must have the settings with no app failing. It should outlast the interval at which
	// Argo CD refreshes its Applications. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration, such as 90s or 5m"
	// +optional
	Soak *metav1.Duration `json:"soak,omitempty"`
}

// SettingsState is how far a cluster has got with its Argo CD settings. A client must tolerate others.
type SettingsState string

// The states of a cluster's settings.
const (
	// SettingsPending are not yet in argocd-cm.
	SettingsPending SettingsState = "Pending"
	// SettingsApplied are in argocd-cm.
	SettingsApplied SettingsState = "Applied"
	// SettingsFailed could not be written. The cluster keeps what it had, and the agent keeps trying.
	SettingsFailed SettingsState = "Failed"
	// SettingsSkipped are not written, since the cluster is suspended or autonomous.
	SettingsSkipped SettingsState = "Skipped"
)

// SettingsStatus is the agent's last word on the Argo CD settings that it was given.
type SettingsStatus struct {
	// Digest identifies the settings.
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`
	// State is Pending, Applied, Failed or Skipped.
	// +kubebuilder:validation:MaxLength=32
	State SettingsState `json:"state"`
	// Message says where they were written, or why not.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
}
