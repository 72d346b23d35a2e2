package spoke

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/kube"
)

// operation is one step of a JSON patch which, unlike a merge patch, can replace the spec whole.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func set(path string, value any) operation { return operation{"add", path, value} }

// send patches exactly the version that was read, so it cannot touch an Application that has changed hands since.
func (s *Spoke) send(ctx context.Context, live *argo.Application, operations []operation) (*argo.Application, error) {
	body, err := json.Marshal(append(operations, set("/metadata/resourceVersion", live.ResourceVersion)))
	if err != nil {
		return nil, err
	}
	patched, err := s.clients.Applications.Patch(ctx, live.Name, types.JSONPatchType, body,
		metav1.PatchOptions{FieldManager: kube.Manager, FieldValidation: metav1.FieldValidationStrict})
	return patched, goneIsRace(live, err)
}

// goneIsRace treats an Application that vanished under a write like one that changed.
func goneIsRace(live *argo.Application, err error) error {
	if apierrors.IsNotFound(err) {
		return apierrors.NewConflict(schema.GroupResource{Resource: "applications"}, live.Name, err)
	}
	return err
}
