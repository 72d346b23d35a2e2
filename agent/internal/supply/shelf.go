package supply

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/api/v1alpha1"
	pb "towline.io/towline/proto/towline/v1"
)

// form is how a kind of supply is stored.
type form struct {
	resource schema.GroupVersionResource
	kind     string
	layer    pb.Layer
	labels   labels.Set
	// selector limits what is watched.
	selector string
	// field has the body, and seal is the path of the text by which the agent knows its own work after a restart.
	field string
	seal  []string
}

var (
	projects = form{
		resource: schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "appprojects"},
		kind:     "AppProject",
		layer:    pb.Layer_LAYER_PROJECT,
		labels:   labels.Set{v1alpha1.LabelSupplied: "true"},
		field:    "spec",
		seal:     []string{"metadata", "annotations", "towline.io/seal"},
	}
	repositories = form{
		resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"},
		kind:     "Secret",
		layer:    pb.Layer_LAYER_REPOSITORY,
		labels:   labels.Set{v1alpha1.LabelSupplied: "true", "argocd.argoproj.io/secret-type": "repository"},
		selector: v1alpha1.LabelSupplied + "=true",
		field:    "data",
		// Tools show annotations, and a password could be guessed from its digest.
		seal: []string{"data", "towlineSeal"},
	}
)

// shelf reaches the objects of one form in Argo CD's namespace. They are unstructured, so that a write keeps the
// fields that the agent does not know.
type shelf struct {
	form
	options  Options
	client   dynamic.ResourceInterface
	cached   cache.Store
	informer cache.Controller
}

// object is what the agent makes of a live one.
type object struct {
	metav1.ObjectMeta
	// content has a digest only if it is as the agent wrote it.
	content
	marked bool
}

func newShelf(f form, client dynamic.Interface, o Options, changed func()) *shelf {
	s := &shelf{form: f, options: o, client: client.Resource(f.resource).Namespace(o.ArgoCDNamespace)}
	s.cached, s.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ListWatch(s.client, f.selector),
		ObjectType:    &unstructured.Unstructured{},
		Transform: func(event any) (any, error) {
			if live, ok := event.(*unstructured.Unstructured); ok {
				return s.read(live), nil
			}
			return event, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { changed() }, UpdateFunc: func(_, _ any) { changed() }, DeleteFunc: func(any) { changed() },
		},
	})
	return s
}

func (s *shelf) read(live *unstructured.Unstructured) *object {
	o := &object{
		ObjectMeta: metav1.ObjectMeta{Namespace: live.GetNamespace(), Name: live.GetName(), UID: live.GetUID(), ResourceVersion: live.GetResourceVersion()},
		marked:     live.GetLabels()[v1alpha1.LabelSupplied] == "true",
	}
	if !o.marked {
		return o
	}
	live = live.DeepCopy()
	seal, _, _ := unstructured.NestedString(live.Object, s.seal...)
	unstructured.RemoveNestedField(live.Object, s.seal...)
	o.body = encode(live.Object[s.field])
	o.readScope()
	text, _ := base64.StdEncoding.DecodeString(seal) // a damaged seal matches nothing
	digest, _, _ := strings.Cut(string(text), " ")
	if seal == s.sealOf(digest, o.body) && s.labels.AsSelector().Matches(labels.Set(live.GetLabels())) {
		o.digest = digest
	}
	return o
}

// sealOf covers the agent's namespace, since what an agent in another wrote does not protect this one.
func (s *shelf) sealOf(digest, body string) string {
	sum := sha256.Sum256([]byte(s.options.Namespace + " " + body))
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s %x", digest, sum[:16]))
}

func (o *object) has(want content) bool {
	return o != nil && o.marked && o.digest == want.digest && o.body == want.body
}

// peek returns the cached object, or nil.
func (s *shelf) peek(name string) *object {
	found, _, _ := s.cached.GetByKey(s.options.ArgoCDNamespace + "/" + name) // a local store cannot fail
	o, _ := found.(*object)
	return o
}

// get returns nil if there is no such object.
func (s *shelf) get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	live, err := s.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// write makes the object if live is nil. It is strict, since a field that an older CRD dropped could widen a project.
func (s *shelf) write(ctx context.Context, name string, live *unstructured.Unstructured, want content) error {
	next := live
	if live == nil {
		next = &unstructured.Unstructured{}
		next.SetGroupVersionKind(s.resource.GroupVersion().WithKind(s.kind))
		next.SetName(name)
	}
	all := map[string]string{}
	maps.Copy(all, next.GetLabels())
	maps.Copy(all, s.labels)
	next.SetLabels(all)
	if err := want.fill(next, s.field); err != nil {
		return err
	}
	err := unstructured.SetNestedField(next.Object, s.sealOf(want.digest, want.body), s.seal...)
	switch {
	case err != nil:
	case live == nil:
		_, err = s.client.Create(ctx, next, metav1.CreateOptions{FieldManager: kube.Manager, FieldValidation: metav1.FieldValidationStrict})
	default:
		_, err = s.client.Update(ctx, next, metav1.UpdateOptions{FieldManager: kube.Manager, FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}
