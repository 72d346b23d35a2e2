package argo

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AppProject leaves out all that the agent does not read, so it must never be written back whole.
type AppProject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		SyncWindows  []SyncWindow `json:"syncWindows,omitempty"`
		SourceRepos  []string     `json:"sourceRepos,omitempty"`
		Destinations []struct {
			Namespace string `json:"namespace,omitempty"`
		} `json:"destinations,omitempty"`
	} `json:"spec"`
}

// SyncWindow allows or denies syncs at certain times.
type SyncWindow struct {
	Kind         string   `json:"kind"`
	Schedule     string   `json:"schedule"`
	Duration     string   `json:"duration"`
	TimeZone     string   `json:"timeZone,omitempty"`
	Applications []string `json:"applications,omitempty"`
	Namespaces   []string `json:"namespaces,omitempty"`
	Clusters     []string `json:"clusters,omitempty"`
	AndOperator  bool     `json:"andOperator,omitempty"`
}

// AppProjectList is a list of AppProjects.
type AppProjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []AppProject `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (p *AppProject) DeepCopyObject() runtime.Object { return clone(p) }

// DeepCopyObject implements runtime.Object.
func (l *AppProjectList) DeepCopyObject() runtime.Object { return clone(l) }
