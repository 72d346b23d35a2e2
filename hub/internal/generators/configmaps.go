package generators

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// configMapNames are RHACM's and OCM's names for the same thing, which ApplicationSets give as their configMapRef.
var configMapNames = []string{"acm-placement", "ocm-placement-generator"}

// configMaps creates those that are missing, and never changes one. The chart cannot: Helm refuses an object that exists.
type configMaps struct {
	client    client.Client
	namespace string
	argoCD    configMap
	byName    map[string]configMap
}

func setupConfigMaps(mgr manager.Manager, api dynamic.Interface, namespace string, argoCD configMap) error {
	r := &configMaps{client: mgr.GetClient(), namespace: namespace, argoCD: argoCD, byName: map[string]configMap{}}
	for _, name := range configMapNames {
		r.byName[name] = watchConfigMap(api, namespace, name)
		if err := mgr.Add(r.byName[name]); err != nil {
			return err
		}
	}
	return builder.ControllerManagedBy(mgr).Named("generator-configmaps").WatchesRawSource(source.Func(r.watch)).Complete(r)
}

func (r *configMaps) watch(_ context.Context, q queue) error {
	for name, c := range r.byName {
		wake := func() { q.Add(request(name)) }
		c.Subscribe(wake)
		r.argoCD.Subscribe(wake)
		wake()
	}
	return nil
}

func (r *configMaps) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if !r.argoCD.present() || !r.byName[req.Name].missing() {
		return reconcile.Result{}, nil
	}
	err := r.client.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: req.Name, Labels: map[string]string{managedByLabel: managedBy}},
		Data: map[string]string{
			"apiVersion":    clusterv1beta1.GroupVersion.String(),
			"kind":          "placementdecisions", // Argo CD takes this for the resource
			"statusListKey": "decisions",
			"matchKey":      "clusterName",
		},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return reconcile.Result{}, fmt.Errorf("create ConfigMap %s/%s: %w", r.namespace, req.Name, err)
	}
	return reconcile.Result{}, nil
}
