package migrate

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"towline.io/towline/api/v1alpha1"
)

// workRecord is what freeze changed.
type workRecord struct {
	DeleteOption    *workv1.DeleteOption          `json:"deleteOption,omitempty"`
	ManifestConfigs []workv1.ManifestConfigOption `json:"manifestConfigs,omitempty"`
}

// freeze has the work agent disown a work's objects and stop updating them. ReadOnly would not do: under it the
// work agent leaves its owner reference, and so deletes the Application with the work.
func freeze(work *workv1.ManifestWork) {
	if _, found := recordOn[workRecord](work); !found {
		setRecord(&work.ObjectMeta, workRecord{work.Spec.DeleteOption, work.Spec.ManifestConfigs})
	}
	work.Spec.DeleteOption = &workv1.DeleteOption{PropagationPolicy: workv1.DeletePropagationPolicyTypeOrphan}
	for _, id := range contents(work) {
		if !slices.ContainsFunc(work.Spec.ManifestConfigs, func(c workv1.ManifestConfigOption) bool { return c.ResourceIdentifier == id }) {
			work.Spec.ManifestConfigs = append(work.Spec.ManifestConfigs, workv1.ManifestConfigOption{ResourceIdentifier: id})
		}
	}
	for i := range work.Spec.ManifestConfigs {
		work.Spec.ManifestConfigs[i].UpdateStrategy = &workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeCreateOnly}
	}
}

func handOver(work *workv1.ManifestWork) {
	metav1.SetMetaDataAnnotation(&work.ObjectMeta, v1alpha1.AnnotationHandedOver, "true")
}

func thaw(work *workv1.ManifestWork) {
	if record, found := recordOn[workRecord](work); found {
		work.Spec.DeleteOption, work.Spec.ManifestConfigs = record.DeleteOption, record.ManifestConfigs
	}
	delete(work.Annotations, annotationRecord)
	delete(work.Annotations, v1alpha1.AnnotationHandedOver)
}

// applied reports whether the work agent has carried out the work as it now is.
func applied(work *workv1.ManifestWork) bool {
	c := meta.FindStatusCondition(work.Status.Conditions, workv1.WorkApplied)
	return work.DeletionTimestamp == nil && c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == work.Generation
}

func contents(work *workv1.ManifestWork) (ids []workv1.ResourceIdentifier) {
	for _, manifest := range work.Spec.Workload.Manifests {
		var object metadata
		if json.Unmarshal(manifest.Raw, &object) == nil {
			plural, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			ids = append(ids, workv1.ResourceIdentifier{Group: plural.Group, Resource: plural.Resource, Namespace: object.Namespace, Name: object.Name})
		}
	}
	return ids
}

// carried returns the namespace in which a work has an object of a kind.
func carried(work *workv1.ManifestWork, r resource) (namespace string, found bool) {
	for _, id := range contents(work) {
		if id.Group == r.Group && id.Resource == r.Resource {
			return id.Namespace, true
		}
	}
	return "", false
}
