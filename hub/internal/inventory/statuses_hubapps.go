package inventory

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
)

// hubApps reads the hub's Applications that are not mirrors, and writes their status. Like mirrors, it is a
// manager.Runnable that keeps trying until the hub has Argo CD's CRDs.
type hubApps struct {
	client   dynamic.NamespaceableResourceInterface
	informer toolscache.SharedIndexInformer
	// ready returns once the ledgers are known. Before that, every Application would seem not to be delivered.
	ready func(context.Context) error
}

// hubApp is an Application with a summary of its status. The cache keeps only the summary.
type hubApp struct {
	*unstructured.Unstructured
	shown  shown
	status appStatus
}

func newHubApps(c dynamic.Interface, ready func(context.Context) error, changed func(types.NamespacedName)) (*hubApps, error) {
	informer := dynamicinformer.NewFilteredDynamicInformer(c, argocd.Applications, metav1.NamespaceAll, 0, nil,
		func(o *metav1.ListOptions) { o.LabelSelector = "!" + v1alpha1.LabelMirror }).Informer()
	tell := func(object any) { changed(client.ObjectKeyFromObject(object.(*hubApp))) }
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: tell, UpdateFunc: func(_, object any) { tell(object) }})
	if err := errors.Join(err, informer.SetTransform(withoutStatus), informer.SetWatchErrorHandlerWithContext(argocd.LogUnlessUnserved)); err != nil {
		return nil, fmt.Errorf("watch Applications: %w", err)
	}
	return &hubApps{client: c.Resource(argocd.Applications), informer: informer, ready: ready}, nil
}

func hubAppOf(live *unstructured.Unstructured) *hubApp {
	app := &hubApp{Unstructured: live}
	if fields, ok := live.Object["status"].(map[string]any); ok {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &app.status) // the CRD's schema has checked the types
	}
	app.shown = shownBy(app.status, app.hasOperation())
	return app
}

func (a *hubApp) hasOperation() bool { return a.Object["operation"] != nil }

func withoutStatus(object any) (any, error) {
	live, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	small := &hubApp{Unstructured: live, shown: hubAppOf(live).shown}
	delete(live.Object, "status")
	live.SetManagedFields(nil)
	return small, nil
}

// NeedLeaderElection is false: any replica may hold a cluster's stream.
func (*hubApps) NeedLeaderElection() bool { return false }

// Start follows the Applications until ctx ends.
func (h *hubApps) Start(ctx context.Context) error {
	if h.ready(ctx) == nil {
		h.informer.RunWithContext(ctx)
	}
	return nil
}

// cached returns nil if there is no such Application.
func (h *hubApps) cached(name types.NamespacedName) *hubApp {
	object, _, _ := h.informer.GetStore().GetByKey(name.String()) // an informer's store never fails
	app, _ := object.(*hubApp)
	return app
}

// get reads an Application from the API server, and returns nil if there is none.
func (h *hubApps) get(ctx context.Context, name types.NamespacedName) (*hubApp, error) {
	live, err := h.client.Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return hubAppOf(live), nil
}

// put replaces the status of the version that was read. An Application has no status subresource, so the same
// precondition ties the status to the spec that it was decided for.
func (h *hubApps) put(ctx context.Context, live *hubApp, status appStatus) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return fmt.Errorf("encode the status: %w", err)
	}
	live.Object["status"] = fields
	_, err = h.client.Namespace(live.GetNamespace()).Update(ctx, live.Unstructured, metav1.UpdateOptions{})
	return client.IgnoreNotFound(err)
}
