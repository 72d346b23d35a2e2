// Package argocd watches the objects of the hub's own Argo CD. Its namespace, its CRDs and the right to read them may
// all come after Towline, and the manager's own cache would hold up the whole hub until they do.
package argocd

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
)

// LabelSecretType says what Argo CD takes a Secret for.
const LabelSecretType = "argocd.argoproj.io/secret-type"

// Applications is the resource of Argo CD's kind Application.
var Applications = schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"}

// LogUnlessUnserved is an informer's error handler that keeps quiet while the hub lacks the CRD.
func LogUnlessUnserved(ctx context.Context, reflector *toolscache.Reflector, err error) {
	if !apierrors.IsNotFound(err) {
		toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
	}
}
