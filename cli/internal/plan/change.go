// Package plan asks the hub what a change would do, and words the answer.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/manifest"
	"towline.io/towline/internal/answer"
)

const (
	kindApp       = "FleetApplication"
	kindPlacement = "Placement"
)

var apiVersions = map[string]string{kindApp: v1alpha1.GroupVersion.String(), kindPlacement: clusterv1beta1.GroupVersion.String()}

// Change is what to plan.
type Change struct {
	Objects []manifest.Object
	Labels  []answer.LabelEdit
	// App, if set, is the only app to plan.
	App string
	// Namespace is that of App, and of the objects that name none. Chosen is true if the user named it, and then
	// nothing outside it is planned.
	Namespace string
	Chosen    bool
}

// ParseLabel reads key=value, or key- to remove a label, as kubectl label does.
func ParseLabel(cluster, text string) (answer.LabelEdit, error) {
	key, value, set := strings.Cut(text, "=")
	edit := answer.LabelEdit{Cluster: cluster, Key: strings.TrimSuffix(key, "-")}
	if set {
		edit.Key, edit.Value = key, &value
	}
	if problems := slices.Concat(validation.IsQualifiedName(edit.Key), validation.IsValidLabelValue(value)); len(problems) > 0 {
		return edit, fmt.Errorf("label %.100q: %s", text, problems[0])
	}
	return edit, nil
}

// sift keeps the objects that can be planned, each with its namespace, and has a note for each other kind.
func (c Change) sift() (objects []manifest.Object, notes []string, err error) {
	seen := map[string]bool{}
	for _, o := range c.Objects {
		version, known := apiVersions[o.Kind]
		if !known {
			notes = append(notes, fmt.Sprintf("%s: %s %s is left out: only FleetApplications and Placements are planned", where(o), o.Kind, o))
			continue
		}
		o.Metadata.Namespace = cmp.Or(o.Metadata.Namespace, c.Namespace)
		id := o.Kind + " " + o.String()
		switch {
		case o.APIVersion != version:
			return nil, nil, fmt.Errorf("%s: the apiVersion of a %s is %s, not %q", where(o), o.Kind, version, o.APIVersion)
		case o.Metadata.Name == "":
			return nil, nil, fmt.Errorf("%s: the %s has no metadata.name", where(o), o.Kind)
		case c.Chosen && o.Metadata.Namespace != c.Namespace:
			return nil, nil, fmt.Errorf("%s: %s is not in namespace %q; give the namespace only once", where(o), id, c.Namespace)
		case seen[id]:
			return nil, nil, fmt.Errorf("%s: %s is given twice; keep one", where(o), id)
		}
		seen[id], objects = true, append(objects, o)
	}
	if len(objects) == 0 && len(c.Objects) > 0 {
		return nil, notes, errors.New("the files have no FleetApplication and no Placement")
	}
	return objects, notes, nil
}

func where(o manifest.Object) string { return fmt.Sprintf("%s:%d", o.File, o.Line("")) }

// add puts an object in a proposal, with no more of it than the hub reads.
func add(p *answer.Proposal, o manifest.Object) error {
	if o.Kind == kindPlacement {
		var placement clusterv1beta1.Placement
		err := o.Decode(&placement)
		p.Placements = append(p.Placements, clusterv1beta1.Placement{ObjectMeta: essentials(placement.ObjectMeta), Spec: placement.Spec})
		return err
	}
	var app v1alpha1.FleetApplication
	err := o.Decode(&app)
	p.Apps = append(p.Apps, v1alpha1.FleetApplication{ObjectMeta: essentials(app.ObjectMeta), Spec: app.Spec})
	return err
}

func essentials(meta metav1.ObjectMeta) metav1.ObjectMeta {
	delete(meta.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	return metav1.ObjectMeta{Name: meta.Name, Annotations: meta.Annotations}
}
