// Package kube makes the few typed clients that the agent needs. The generated clientsets would link in
// every Kubernetes API group, at a cost in memory on every cluster of the fleet.
package kube

import (
	"context"
	"errors"
	"log/slog"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/argo"
)

const (
	// Manager is the agent's name as a field manager and a user agent.
	Manager = "towline-agent"
	// Timeout bounds one piece of work against the API server.
	Timeout = 15 * time.Second
)

// Clients are each bound to a namespace.
type Clients struct {
	Applications *gentype.ClientWithList[*argo.Application, *argo.ApplicationList]
	AppProjects  *gentype.ClientWithList[*argo.AppProject, *argo.AppProjectList]
	ConfigMaps   *gentype.ClientWithList[*corev1.ConfigMap, *corev1.ConfigMapList]
	Leases       *gentype.Client[*coordinationv1.Lease]
	ArgoCDLeases *gentype.Client[*coordinationv1.Lease]

	rest rest.Interface
}

// New returns clients for the agent's namespace and Argo CD's. It does not contact the server.
func New(config *rest.Config, namespace, argoNamespace string) (*Clients, error) {
	argoVersion := schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(argoVersion, &argo.Application{}, &argo.ApplicationList{}, &argo.AppProject{}, &argo.AppProjectList{})
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.ConfigMapList{})
	scheme.AddKnownTypes(coordinationv1.SchemeGroupVersion, &coordinationv1.Lease{})

	var errs []error
	client := func(path string, version schema.GroupVersion) rest.Interface {
		metav1.AddToGroupVersion(scheme, version)
		c := rest.CopyConfig(config)
		c.APIPath, c.GroupVersion, c.UserAgent = path, &version, Manager
		c.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		c.QPS = -1 // The number of workers bounds the load.
		c.WarningHandler = rest.NewWarningWriter(slog.NewLogLogger(slog.Default().Handler(), slog.LevelInfo).Writer(), rest.WarningWriterOptions{Deduplicate: true})
		client, err := rest.RESTClientFor(c)
		errs = append(errs, err)
		return client
	}
	params := runtime.NewParameterCodec(scheme)
	clients := &Clients{
		Applications: gentype.NewClientWithList("applications", client("/apis", argoVersion), params, argoNamespace,
			empty[argo.Application], empty[argo.ApplicationList]),
		AppProjects: gentype.NewClientWithList("appprojects", client("/apis", argoVersion), params, argoNamespace,
			empty[argo.AppProject], empty[argo.AppProjectList]),
		ConfigMaps: gentype.NewClientWithList("configmaps", client("/api", corev1.SchemeGroupVersion), params, namespace,
			empty[corev1.ConfigMap], empty[corev1.ConfigMapList], gentype.PrefersProtobuf[*corev1.ConfigMap]()),
		Leases: gentype.NewClient("leases", client("/apis", coordinationv1.SchemeGroupVersion), params, namespace,
			empty[coordinationv1.Lease]),
		ArgoCDLeases: gentype.NewClient("leases", client("/apis", coordinationv1.SchemeGroupVersion), params, argoNamespace,
			empty[coordinationv1.Lease]),
		rest: client("/api", corev1.SchemeGroupVersion),
	}
	return clients, errors.Join(errs...)
}

func empty[T any]() *T { return new(T) }

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// ListWatch feeds an informer with the objects that a label selector matches.
func ListWatch[L runtime.Object](client listWatcher[L], selector string) *cache.ListWatch {
	return listWatch(client, selector, "")
}

// ListWatchOne feeds an informer with one object.
func ListWatchOne[L runtime.Object](client listWatcher[L], name string) *cache.ListWatch {
	return listWatch(client, "", "metadata.name="+name)
}

func listWatch[L runtime.Object](client listWatcher[L], labels, fields string) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector, options.FieldSelector = labels, fields
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = labels, fields
			return client.Watch(ctx, options)
		},
	}
}

// Deleted returns the last known state of the object in an informer's delete event.
func Deleted[T any](event any) T {
	if missed, ok := event.(cache.DeletedFinalStateUnknown); ok {
		event = missed.Obj
	}
	return event.(T)
}

// Older reports whether resource version a comes before b.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
