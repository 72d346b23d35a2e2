// Package sweep tells an app that someone deleted from one that goes with its namespace or its CRD. Only the first is
// a decision about its workloads.
package sweep

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Holder takes objects with it when it is deleted.
type Holder struct {
	kind schema.GroupVersionKind
	name string
}

// Namespace holds what is in it.
func Namespace(name string) Holder {
	return Holder{corev1.SchemeGroupVersion.WithKind("Namespace"), name}
}

// CRD holds the objects of its kind.
func CRD(group, resource string) Holder {
	return Holder{apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), resource + "." + group}
}

// Cause names the first holder that is going or gone, if there is one. live must be uncached, since an app's deletion
// can reach a cache before that of what holds it.
func Cause(ctx context.Context, live client.Reader, holders ...Holder) (string, error) {
	for _, h := range holders {
		var object metav1.PartialObjectMetadata
		object.SetGroupVersionKind(h.kind)
		err := live.Get(ctx, client.ObjectKey{Name: h.name}, &object)
		if client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("read %s %s: %w", h.kind.Kind, h.name, err)
		}
		if apierrors.IsNotFound(err) || object.DeletionTimestamp != nil {
			return h.kind.Kind + " " + h.name, nil
		}
	}
	return "", nil
}
