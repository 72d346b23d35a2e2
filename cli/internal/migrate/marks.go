package migrate

import (
	"maps"
	"slices"

	"towline.io/towline/api/v1alpha1"
)

// marks is the record on an Application.
type marks struct {
	From        source `json:"from"`
	Labels      former `json:"labels,omitempty"`
	Annotations former `json:"annotations,omitempty"`
}

// former has the value that each changed key had at first, or nil if it had none.
type former map[string]*string

func (f *former) set(in *map[string]string, name, value string) {
	old, had := (*in)[name]
	if had && old == value {
		return
	}
	if *f == nil {
		*f = former{}
	}
	if _, known := (*f)[name]; !known {
		if (*f)[name] = nil; had {
			(*f)[name] = &old
		}
	}
	if *in == nil {
		*in = map[string]string{}
	}
	(*in)[name] = value
}

// restore needs a map that is not nil.
func (f former) restore(in map[string]string) {
	for name, old := range f {
		if delete(in, name); old != nil {
			in[name] = *old
		}
	}
}

// mark asks Towline to deliver an Application and, in the same write, takes it from RHACM's controller or the hub's Argo CD.
// It does not use agent mode's label ignore-sync, which the principal passes on to the cluster as a deletion.
func mark(app *application, r route) {
	m, _ := recordOn[marks](app)
	m.From = r.from
	m.Labels.set(&app.Labels, v1alpha1.LabelDeliver, "true")
	m.Annotations.set(&app.Annotations, v1alpha1.AnnotationSkipReconcile, "true")
	if isTrue(app.Labels[v1alpha1.LabelPull]) {
		m.Labels.set(&app.Labels, v1alpha1.LabelPull, "false")
	}
	if app.Spec.Destination.Name != r.cluster || app.Annotations[v1alpha1.AnnotationPullCluster] != "" {
		m.Annotations.set(&app.Annotations, v1alpha1.AnnotationPullCluster, r.cluster)
	}
	if r.from == fromAgent && app.Annotations[v1alpha1.AnnotationHandedOver] == "" {
		m.Annotations.set(&app.Annotations, v1alpha1.AnnotationHandedOver, "true")
	}
	if len(m.Labels)+len(m.Annotations) > 0 {
		setRecord(&app.ObjectMeta, m)
	}
}

// optOut has Towline let go of an Application, and leave its workloads.
func optOut(app *application) {
	m, _ := recordOn[marks](app)
	m.Labels.set(&app.Labels, v1alpha1.LabelDeliver, "false")
	setRecord(&app.ObjectMeta, m)
}

// reinstate gives an Application back, but keeps Towline off it: the pull label alone would have Towline race RHACM.
func reinstate(app *application) {
	optOut(app)
	m, _ := recordOn[marks](app)
	delete(m.Labels, v1alpha1.LabelDeliver)
	m.Labels.restore(app.Labels)
	// The annotation that names the cluster stays as long as the record, which is read with it.
	delete(m.Annotations, v1alpha1.AnnotationPullCluster)
	m.Annotations.restore(app.Annotations)
}

func unmark(app *application) {
	optOut(app)
	m, _ := recordOn[marks](app)
	m.Labels.restore(app.Labels)
	m.Annotations.restore(app.Annotations)
	delete(app.Annotations, annotationRecord)
}

// keys are those that an ApplicationSet must leave alone.
func (m marks) keys() keys {
	return keys{slices.Sorted(maps.Keys(m.Labels)), append(slices.Sorted(maps.Keys(m.Annotations)), annotationRecord)}
}
