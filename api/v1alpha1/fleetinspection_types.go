package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FleetInspection is one short-lived question about what is in its namespace. The hub answers it once, in its status,
// and deletes it within two minutes. Whoever may create and read one needs no right on any cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=towline
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Question",type=string,JSONPath=`.spec.question`
// +kubebuilder:printcolumn:name="App",type=string,JSONPath=`.spec.application`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.status.outcome`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FleetInspection struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a question cannot be changed; create another FleetInspection"
	Spec FleetInspectionSpec `json:"spec"`
	// +optional
	Status FleetInspectionStatus `json:"status,omitzero"`
}

// Question is what an inspection asks.
// +kubebuilder:validation:Enum=Plan;Why;Clusters;Tree;Logs;Events;Diff;Drift;Evidence;Upgrade
type Question string

// The questions that the hub answers from what it knows.
const (
	// QuestionPlan asks what a change would do.
	QuestionPlan Question = "Plan"
	// QuestionWhy asks for the first broken link between an app and a cluster.
	QuestionWhy Question = "Why"
	// QuestionClusters asks how an app stands on each of its clusters.
	QuestionClusters Question = "Clusters"
)

// The questions that a cluster's agent answers.
const (
	// QuestionTree asks for an app's resources and what they own.
	QuestionTree Question = "Tree"
	// QuestionLogs asks for the last lines that its Pods wrote.
	QuestionLogs Question = "Logs"
	// QuestionEvents asks for the Events about its resources.
	QuestionEvents Question = "Events"
	// QuestionDiff asks what a sync would change.
	QuestionDiff Question = "Diff"
	// QuestionDrift asks why it stays OutOfSync.
	QuestionDrift Question = "Drift"
	// QuestionEvidence asks for the proof of its release.
	QuestionEvidence Question = "Evidence"
	// QuestionUpgrade asks what an upgrade of OpenShift GitOps would break. It is about no app, and is answered only in
	// Towline's own namespace.
	QuestionUpgrade Question = "Upgrade"
)

// FleetInspectionSpec is a question.
// +kubebuilder:validation:XValidation:rule="self.question in ['Plan', 'Upgrade'] || has(self.application)",message="this question needs an application"
// +kubebuilder:validation:XValidation:rule="self.question in ['Plan', 'Clusters'] || has(self.cluster)",message="this question needs a cluster"
// +kubebuilder:validation:XValidation:rule="self.question == 'Logs' || !has(self.logs)",message="logs is only for the question Logs"
// +kubebuilder:validation:XValidation:rule="self.question == 'Plan' || !has(self.proposal)",message="proposal is only for the question Plan"
type FleetInspectionSpec struct {
	// Question is what is asked. The hub answers Plan, Why and Clusters, and the cluster's agent the rest.
	Question Question `json:"question"`

	// Application names a FleetApplication in the same namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Application string `json:"application,omitempty"`

	// Cluster names a ManagedCluster.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Cluster string `json:"cluster,omitempty"`

	// Proposal is the change that the question Plan is about, as JSON that is private to Towline's programs.
	// +kubebuilder:validation:MaxLength=524288
	// +optional
	Proposal string `json:"proposal,omitempty"`

	// Logs chooses among an app's logs.
	// +optional
	Logs *LogSelection `json:"logs,omitempty"`
}

// LogSelection chooses among an app's logs.
type LogSelection struct {
	// Pod is one of the app's Pods. The default is all of them.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Pod string `json:"pod,omitempty"`
	// Container is a container of those Pods. The default is all of them.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Container string `json:"container,omitempty"`
	// Lines is how many of each container's last lines are read. The default is 100.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=5000
	// +optional
	Lines int32 `json:"lines,omitempty"`
	// SinceSeconds leaves out older lines.
	// +kubebuilder:validation:Minimum=1
	// +optional
	SinceSeconds int32 `json:"sinceSeconds,omitempty"`
	// Previous reads the logs from before each container's last restart.
	// +optional
	Previous bool `json:"previous,omitempty"`
}

// InspectionOutcome is how an inspection ended.
// +kubebuilder:validation:MaxLength=32
type InspectionOutcome string

// The outcomes. A client must tolerate others.
const (
	// InspectionAnswered has an answer.
	InspectionAnswered InspectionOutcome = "Answered"
	// InspectionStale is about a cluster that the hub cannot hear.
	InspectionStale InspectionOutcome = "Stale"
	// InspectionBusy was one too many in its namespace, and may be asked again.
	InspectionBusy InspectionOutcome = "Busy"
	// InspectionFailed has no answer, for the reason in its message.
	InspectionFailed InspectionOutcome = "Failed"
)

// FleetInspectionStatus is written once.
type FleetInspectionStatus struct {
	// Outcome is Answered, Stale, Busy or Failed. It is absent while the question is open.
	// +optional
	Outcome InspectionOutcome `json:"outcome,omitempty"`
	// Message says why there is no answer.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`
	// Answer is gzipped JSON of at most 384 KiB, private to Towline's programs.
	// +kubebuilder:validation:MaxLength=524288
	// +optional
	Answer []byte `json:"answer,omitempty"`
}

// FleetInspectionList is a list of FleetInspections.
// +kubebuilder:object:root=true
type FleetInspectionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []FleetInspection `json:"items"`
}
