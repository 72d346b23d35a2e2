// Package project reads the hub's AppProjects, and decides what they allow an app.
package project

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/hub/internal/argocd"
)

// Store holds the AppProjects of the hub's Argo CD namespace.
type Store struct {
	*argocd.Cache[*Project]
	namespace string
}

// Setup returns a Store that fills once mgr is started.
func Setup(mgr manager.Manager, argoCDNamespace string) (*Store, error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "appprojects"}
	s := &Store{argocd.NewCache(client, argocd.Query{Resource: resource, Namespace: argoCDNamespace}, compile), argoCDNamespace}
	return s, mgr.Add(s)
}

// NeedLeaderElection is false, since every replica sends projects to its agents.
func (*Store) NeedLeaderElection() bool { return false }

// Namespace is the hub's Argo CD namespace, which is the administrator's.
func (s *Store) Namespace() string { return s.namespace }

// For returns a project if the apps of a namespace may use it. The error is argocd.ErrLoading while that is not known.
func (s *Store) For(appNamespace, name string) (*Project, error) {
	projects, err := s.Read()
	if err != nil {
		return nil, err
	}
	// One message for both faults, so that a team cannot list the projects of others.
	p := projects[name]
	if p == nil || !p.admits(appNamespace) {
		return nil, fmt.Errorf("the hub has no AppProject %.64q in namespace %s whose sourceNamespaces names %s", name, s.namespace, appNamespace)
	}
	return p, nil
}
