package pin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/hub/internal/argocd"
)

// Secrets holds the repository and repo-creds Secrets of the hub's Argo CD namespace.
type Secrets struct{ *argocd.Cache[secret] }

// SetupSecrets returns Secrets that fill once mgr is started.
func SetupSecrets(mgr manager.Manager, argoCDNamespace string) (*Secrets, error) {
	api, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	s := &Secrets{argocd.NewCache(api, argocd.Query{
		Resource: corev1.SchemeGroupVersion.WithResource("secrets"), Namespace: argoCDNamespace,
		Labels: argocd.LabelSecretType + " in (repository,repo-creds)",
	}, readSecret)}
	return s, mgr.Add(s)
}

// NeedLeaderElection is false, since every replica sends credentials to its agents.
func (*Secrets) NeedLeaderElection() bool { return false }
