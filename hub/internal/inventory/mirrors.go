package inventory

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
)

var errNotMirror = errors.New("the cluster's hub namespace has an Application of that name that is not a mirror")

// mirrors reads and writes the hub's mirrors. It is a manager.Runnable with an informer of its own, which keeps
// trying until the hub has Argo CD's CRDs.
type mirrors struct {
	client   dynamic.NamespaceableResourceInterface
	informer toolscache.SharedIndexInformer
}

// cached is all that is kept of an Application that has the label.
type cached struct {
	metav1.PartialObjectMetadata
	record
	mirror bool
}

func newMirrors(c dynamic.Interface, changed func(cluster string)) (*mirrors, error) {
	informer := dynamicinformer.NewFilteredDynamicInformer(c, argocd.Applications, metav1.NamespaceAll, 0,
		toolscache.Indexers{toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc},
		func(o *metav1.ListOptions) { o.LabelSelector = v1alpha1.LabelMirror }).Informer()
	tell := func(object any) {
		if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
			changed(name.Namespace)
		}
	}
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: tell, UpdateFunc: func(_, object any) { tell(object) }, DeleteFunc: tell,
	})
	if err := errors.Join(err, informer.SetTransform(shrink), informer.SetWatchErrorHandlerWithContext(argocd.LogUnlessUnserved)); err != nil {
		return nil, fmt.Errorf("watch mirrors: %w", err)
	}
	return &mirrors{client: c.Resource(argocd.Applications), informer: informer}, nil
}

func shrink(object any) (any, error) {
	live, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	small := &cached{record: recordOf(live), mirror: isMirror(live)}
	small.Namespace, small.Name, small.ResourceVersion = live.GetNamespace(), live.GetName(), live.GetResourceVersion()
	return small, nil
}

// NeedLeaderElection is false: any replica may hold a cluster's stream.
func (*mirrors) NeedLeaderElection() bool { return false }

// Start follows the mirrors until ctx ends.
func (m *mirrors) Start(ctx context.Context) error {
	m.informer.RunWithContext(ctx)
	return nil
}

func (m *mirrors) listed() bool { return m.informer.HasSynced() }

func (m *mirrors) exist(cluster string) bool {
	keys, _ := m.informer.GetIndexer().IndexKeys(toolscache.NamespaceIndex, cluster) // fails only for an unknown index
	return len(keys) > 0
}

// of returns a cluster's mirrors by name, as cached.
func (m *mirrors) of(cluster string) map[string]record {
	objects, _ := m.informer.GetIndexer().ByIndex(toolscache.NamespaceIndex, cluster) // fails only for an unknown index
	records := make(map[string]record, len(objects))
	for _, object := range objects {
		if c := object.(*cached); c.mirror {
			records[c.Name] = c.record
		}
	}
	return records
}

// get reads an Application from the API server, and returns nil if there is none.
func (m *mirrors) get(ctx context.Context, cluster, name string) (*unstructured.Unstructured, error) {
	live, err := m.client.Namespace(cluster).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}

// put disarms and seals a mirror, and creates it or replaces the version that it was made from.
func (m *mirrors) put(ctx context.Context, mirror *unstructured.Unstructured) (err error) {
	disarm(mirror)
	seal(mirror)
	in := m.client.Namespace(mirror.GetNamespace())
	if mirror.GetResourceVersion() == "" {
		mirror, err = in.Create(ctx, mirror, metav1.CreateOptions{})
	} else {
		mirror, err = in.Update(ctx, mirror, metav1.UpdateOptions{})
		err = client.IgnoreNotFound(err)
	}
	if err != nil || mirror == nil || recordOf(mirror).intact {
		return err
	}
	// The CRD's schema or a webhook has changed it, and would again at every repair.
	seal(mirror)
	_, err = in.Update(ctx, mirror, metav1.UpdateOptions{})
	return client.IgnoreNotFound(err)
}

// remove deletes what was just read, if that is a mirror.
func (m *mirrors) remove(ctx context.Context, live *unstructured.Unstructured) error {
	if live == nil || !isMirror(live) {
		return nil
	}
	if len(live.GetFinalizers()) > 0 { // these go first, and the next pass sees that they have
		spoil(live)
		return m.put(ctx, live)
	}
	unchanged := &metav1.Preconditions{ResourceVersion: new(live.GetResourceVersion())}
	return client.IgnoreNotFound(m.client.Namespace(live.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{Preconditions: unchanged}))
}
