// Package generators keeps what the generators of Argo CD's ApplicationSet controller read on the hub: a cluster Secret
// for each enrolled cluster, and the ConfigMaps that describe a PlacementDecision.
package generators

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
)

// settingsName is the ConfigMap without which no part of Argo CD starts. A hub that lacks it has no generator to serve.
const settingsName = "argocd-cm"

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Options say where the hub's Argo CD is.
type Options struct {
	ArgoCDNamespace string
	// Fleet is the view of the manager's cache.
	Fleet *fleet.View
}

// Setup keeps the Secrets and ConfigMaps while mgr leads and the hub has an Argo CD.
func Setup(mgr manager.Manager, o Options) error {
	api, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	argoCD := watchConfigMap(api, o.ArgoCDNamespace, settingsName)
	return errors.Join(mgr.Add(argoCD), setupConfigMaps(mgr, api, o.ArgoCDNamespace, argoCD), setupSecrets(mgr, o, argoCD))
}

// configMap knows whether one ConfigMap exists. While it cannot be read, it is neither present nor missing.
type configMap struct{ *argocd.Cache[struct{}] }

func watchConfigMap(api dynamic.Interface, namespace, name string) configMap {
	query := argocd.Query{Resource: corev1.SchemeGroupVersion.WithResource("configmaps"), Namespace: namespace, Fields: "metadata.name=" + name}
	return configMap{argocd.NewCache(api, query, func(*corev1.ConfigMap) struct{} { return struct{}{} })}
}

func (c configMap) present() bool {
	found, _ := c.Read()
	return len(found) > 0
}

func (c configMap) missing() bool {
	found, err := c.Read()
	return err == nil && len(found) == 0
}

// await returns false if ctx ends before the ConfigMap is present.
func (c configMap) await(ctx context.Context) bool {
	waiting, found := context.WithCancel(ctx)
	defer found()
	check := func() {
		if c.present() {
			found()
		}
	}
	c.Subscribe(check)
	check()
	<-waiting.Done()
	return ctx.Err() == nil
}

func request(name string) (r reconcile.Request) {
	r.Name = name
	return r
}
