package migrate

import (
	"context"
	"encoding/json"
	"errors"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
)

const (
	fieldManager = "towline"
	// annotationRecord holds, as JSON, what is needed to undo a migration's change to the object that has it.
	annotationRecord = "towline.io/migrated"
)

type target struct {
	resource
	key
}

// Write creates an object, or patches or deletes the version of it that was read.
type Write struct {
	target
	// With neither of these, it is a deletion.
	create, patch []byte
	version       string
}

// ErrChanged says that an object is no longer as it was read.
var ErrChanged = errors.New("the object has changed")

// Apply makes the write.
func (w *Write) Apply(ctx context.Context, api dynamic.Interface) (err error) {
	objects := api.Resource(w.GroupVersionResource).Namespace(w.Namespace)
	switch {
	case w.create != nil:
		var object unstructured.Unstructured
		if err := json.Unmarshal(w.create, &object.Object); err != nil {
			return err
		}
		object.SetGroupVersionKind(w.GroupVersion().WithKind(w.kind))
		_, err = objects.Create(ctx, &object, metav1.CreateOptions{FieldManager: fieldManager})
	case w.patch != nil:
		_, err = objects.Patch(ctx, w.Name, types.MergePatchType, w.patch, metav1.PatchOptions{FieldManager: fieldManager})
	default:
		err = objects.Delete(ctx, w.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &w.version}})
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && w.create == nil {
		return ErrChanged
	}
	return err
}

func create(r resource, meta metav1.ObjectMeta, spec any) *Write {
	return &Write{target: target{r, keyOf(&meta)}, create: encode(map[string]any{"metadata": meta, "spec": spec})}
}

// remove returns nil for an object that is already being deleted.
func remove(r resource, object metav1.Object) *Write {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return &Write{target: target{r, keyOf(object)}, version: object.GetResourceVersion()}
}

// edit returns the patch for a change, or nil if that changes nothing. The change is given a copy.
func edit[T any, P interface {
	*T
	metav1.Object
}](r resource, object P, change func(P)) *Write {
	before, after := P(clone[T](object)), P(clone[T](object))
	if change(after); string(encode(before)) == string(encode(after)) {
		return nil
	}
	before.SetResourceVersion("") // so that the patch has it, as a precondition
	patch, err := jsonpatch.CreateMergePatch(encode(before), encode(after))
	utilruntime.Must(err)
	return &Write{target: target{r, keyOf(object)}, patch: patch}
}

// encode cannot fail on what came from JSON.
func encode(value any) []byte {
	text, err := json.Marshal(value)
	utilruntime.Must(err)
	return text
}

func clone[T any](value *T) *T {
	var copied T
	utilruntime.Must(json.Unmarshal(encode(value), &copied))
	return &copied
}

// recordOn takes a damaged record for none.
func recordOn[T any](object metav1.Object) (record T, found bool) {
	if json.Unmarshal([]byte(object.GetAnnotations()[annotationRecord]), &record) != nil {
		return *new(T), false
	}
	return record, true
}

func setRecord(meta *metav1.ObjectMeta, record any) {
	metav1.SetMetaDataAnnotation(meta, annotationRecord, string(encode(record)))
}
