// Package hub reads and writes the hub's Kubernetes API for the CLI. Its errors say what to do next.
package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"towline.io/towline/api/v1alpha1"
)

var errNotServed = errors.New("does not serve")

// Client is a connection to a hub's API server.
type Client struct {
	// Namespace is where Towline runs.
	Namespace string
	// Dynamic reaches the kinds of other projects, which a hub may not serve.
	Dynamic dynamic.Interface

	api   client.WithWatch
	host  string
	clock *serverClock
}

// New returns a client of the hub that runs in namespace. It makes no request.
func New(config *rest.Config, namespace string) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), clusterv1.Install(scheme), addonv1beta1.Install(scheme)); err != nil {
		return nil, err
	}
	// Discovery on an RHACM hub takes longer than any command, and the kinds are known.
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.GroupVersion.WithKind("FleetApplication"), meta.RESTScopeNamespace)
	mapper.Add(v1alpha1.GroupVersion.WithKind("FleetEnrollment"), meta.RESTScopeNamespace)
	mapper.Add(v1alpha1.GroupVersion.WithKind("FleetInspection"), meta.RESTScopeNamespace)
	mapper.Add(v1alpha1.GroupVersion.WithKind("FleetCluster"), meta.RESTScopeRoot)
	mapper.Add(v1alpha1.GroupVersion.WithKind("FleetRollout"), meta.RESTScopeNamespace)
	mapper.Add(schema.GroupVersion(addonv1beta1.GroupVersion).WithKind("ManagedClusterAddOn"), meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(schema.GroupVersionKind{Group: clusterv1.GroupName, Version: "v1", Kind: "ManagedCluster"}, meta.RESTScopeRoot)

	c := &Client{Namespace: namespace, host: config.Host, clock: &serverClock{}}
	config = rest.CopyConfig(config)
	config.QPS = -1 // few requests are made at a time
	config.Wrap(c.clock.observe)
	var err error
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	c.api, err = client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
	return c, err
}

// Host is the API server's address.
func (c *Client) Host() string { return c.host }

// Get reads one object. The namespace of a cluster-scoped one is empty.
func (c *Client) Get(ctx context.Context, namespace, name string, into client.Object) error {
	into.SetNamespace(namespace)
	into.SetName(name)
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(into), into); err != nil {
		return c.explain(err, into)
	}
	c.tidy(into)
	return nil
}

// List reads every object that the options select, a page at a time.
func (c *Client) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	var items []runtime.Object
	err := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list, _ := into.DeepCopyObject().(client.ObjectList)
		return list, c.api.List(ctx, list, append([]client.ListOption{client.Limit(page.Limit), client.Continue(page.Continue)}, options...)...)
	}).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		c.tidy(item)
		items = append(items, item)
		return nil
	})
	if err != nil {
		return c.explain(err, into)
	}
	return meta.SetList(into, items)
}

// Names lists the names of a kind, without reading more than metadata.
func (c *Client) Names(ctx context.Context, kind client.ObjectList, options ...client.ListOption) ([]string, error) {
	objects, err := c.objects(ctx, kind, options...)
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.Name
	}
	return names, err
}

func (c *Client) objects(ctx context.Context, kind client.ObjectList, options ...client.ListOption) ([]Object, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(c.kind(kind))
	err := c.List(ctx, &list, options...)
	return list.Items, err
}

// Annotate gives an operator's verb to the object that was read, and never to a later one of the same name.
func (c *Client) Annotate(ctx context.Context, object client.Object, key, value string) error {
	return c.patchAnnotation(ctx, object, "", key, &value)
}

// Withdraw takes a verb back from the object that was read.
func (c *Client) Withdraw(ctx context.Context, object client.Object, key string) error {
	return c.patchAnnotation(ctx, object, "", key, nil)
}

// WithdrawIfUnchanged is Withdraw, but fails with a conflict if the object has been written since it was read.
func (c *Client) WithdrawIfUnchanged(ctx context.Context, object client.Object, key string) error {
	return c.patchAnnotation(ctx, object, object.GetResourceVersion(), key, nil)
}

func (c *Client) patchAnnotation(ctx context.Context, object client.Object, resourceVersion, key string, value *string) error {
	type metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {object.GetUID(), resourceVersion, map[string]*string{key: value}}})
	if err != nil {
		return err
	}
	return c.explain(c.api.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("towline")), object)
}

// Delete deletes the object that was read, and never a later one of the same name.
func (c *Client) Delete(ctx context.Context, object client.Object) error {
	return c.explain(c.api.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}), object)
}

// tidy makes an object print as it does in kubectl: with the kind that decoding drops, and without managed fields.
func (c *Client) tidy(object runtime.Object) {
	object.GetObjectKind().SetGroupVersionKind(c.kind(object))
	if object, ok := object.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
}

func (c *Client) kind(object runtime.Object) schema.GroupVersionKind {
	kind, _ := apiutil.GVKForObject(object, c.api.Scheme()) // an unknown kind has already failed its request
	return kind
}

func (c *Client) explain(err error, about runtime.Object) error {
	if transport, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the API server at %s: %w; check that --kubeconfig and --context name the hub", c.host, transport.Err)
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s does not accept your credentials (%w); log in again", c.host, err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; check the namespace, or ask the hub's administrator for that right", err)
	case !apierrors.IsNotFound(err):
		return err
	}
	kind := c.kind(about)
	object, named := about.(client.Object)
	switch {
	case !named || apierrors.IsUnexpectedServerError(err):
		return fmt.Errorf("the API server at %s %w %s: Towline is not installed there, or it is not the hub; "+
			"check --context, or install Towline", c.host, errNotServed, kind.Group)
	case object.GetNamespace() == "":
		return fmt.Errorf("%s %q not found; \"get clusters\" lists those that are enrolled", kind.Kind, object.GetName())
	case kind.Kind == "FleetApplication":
		return fmt.Errorf("%s %q not found in namespace %q; choose another with -n, or find it with \"get apps -A\"", kind.Kind, object.GetName(), object.GetNamespace())
	}
	return fmt.Errorf("%s %q not found in namespace %q; choose another with -n", kind.Kind, object.GetName(), object.GetNamespace())
}
