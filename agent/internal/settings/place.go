package settings

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/api/v1alpha1"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	configMapName = "argocd-cm"
	// annotationOwned holds an ownership as JSON. It changes in the same write as the keys do.
	annotationOwned = "towline.io/settings"
	// annotationVersion is ENROLLMENT/SEQUENCE of the newest settings. It outlives their keys, which older ones would bring back.
	annotationVersion = "towline.io/settings-version"
)

// holder is argocd-cm or an ArgoCD, with only the fields that the agent reads or sets.
type holder struct {
	Metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Annotations     values                  `json:"annotations,omitempty"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
	Data values `json:"data,omitempty"`
	Spec struct {
		ExtraConfig values `json:"extraConfig,omitempty"`
	} `json:"spec,omitzero"`
}

// place is where an instance's settings are.
type place struct {
	namespace             string
	configMaps, instances kube.Resource[holder]
}

func newPlace(clients *kube.Clients, namespace string) place {
	return place{
		namespace:  namespace,
		configMaps: kube.NewResource[holder](clients, "/api/v1", "configmaps"),
		instances:  kube.NewResource[holder](clients, "/apis/argoproj.io/v1beta1", "argocds"),
	}
}

// write goes through the ArgoCD that owns argocd-cm, if one does, since its operator would undo any other edit.
func (p place) write(ctx context.Context, wanted *pb.ArgoCDSettings) (state pb.SettingsState, message string, err error) {
	live, err := p.configMaps.Get(ctx, p.namespace, configMapName)
	if err != nil {
		return state, "", fmt.Errorf("read ConfigMap %s/%s: %w", p.namespace, configMapName, err)
	}
	resource, kind, name, target, held := p.configMaps, "ConfigMap", configMapName, live, live.Data
	owner := slices.IndexFunc(live.Metadata.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.Kind == "ArgoCD" && strings.HasPrefix(ref.APIVersion, "argoproj.io/")
	})
	if owner >= 0 {
		resource, kind, name = p.instances, "ArgoCD", live.Metadata.OwnerReferences[owner].Name
		if target, err = resource.Get(ctx, p.namespace, name); err != nil {
			return state, "", fmt.Errorf("read ArgoCD %s/%s: %w", p.namespace, name, err)
		}
		held = target.Spec.ExtraConfig
	}
	where := kind + " " + p.namespace + "/" + name

	var was ownership
	if text := target.Metadata.Annotations.get(annotationOwned); text != "" && json.Unmarshal([]byte(text), &was) != nil {
		return state, "", fmt.Errorf("%s: annotation %s is damaged; remove it, and the keys that Towline wrote", where, annotationOwned)
	}
	changes, owned, err := merge(wanted.GetKeys(), was, held, live.Data)
	if err != nil {
		return state, "", fmt.Errorf("%s: %w", where, err)
	}
	stored := target.Metadata.Annotations.get(annotationVersion)
	version := fmt.Sprintf("%s/%d", wanted.GetEnrollment(), wanted.GetSequence())
	if outdated(wanted, stored) {
		if len(changes) > 0 {
			return state, "", fmt.Errorf("%s has newer settings than the hub sent, and keeps them; if the hub was restored, "+
				"bring the FleetEnrollment's settings up to date, or remove its annotation %s to roll them out as they are", where, v1alpha1.AnnotationSettingsTrial)
		}
	} else if len(changes) > 0 || !maps.Equal(owned, was) || version != stored {
		var patch holder
		patch.Metadata.ResourceVersion = target.Metadata.ResourceVersion
		patch.Metadata.Annotations = values{annotationOwned: owned.text(), annotationVersion: &version}
		if owner < 0 {
			patch.Data = changes
		} else if len(changes) > 0 {
			patch.Spec.ExtraConfig = changes
		}
		if err := resource.Merge(ctx, p.namespace, name, &patch); apierrors.IsConflict(err) {
			return state, where + " is changing", nil
		} else if err != nil {
			return state, "", fmt.Errorf("write %s: %w", where, err)
		}
	}
	if owner >= 0 && (len(changes) > 0 || !shows(live.Data, wanted.GetKeys())) {
		return state, "written to " + where + "; waiting for its operator to update " + configMapName, nil
	}
	return pb.SettingsState_SETTINGS_STATE_APPLIED, "in " + where, nil
}

// outdated settings come from a replica that lags, or from a restored hub. Two enrollments' settings have no order.
func outdated(s *pb.ArgoCDSettings, stored string) bool {
	enrollment, text, _ := strings.Cut(stored, "/")
	sequence, err := strconv.ParseInt(text, 10, 64)
	return err == nil && enrollment == s.GetEnrollment() && sequence > s.GetSequence()
}

func shows(live values, wanted map[string]string) bool {
	for key, value := range wanted {
		if live.get(key) != value {
			return false
		}
	}
	return true
}
