package migrate

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
)

// enrolled returns nil for a cluster that is not, or is leaving.
func (s *State) enrolled(name string) *v1alpha1.FleetCluster {
	c := s.fleet[key{Name: name}]
	if c == nil || c.Labels[v1alpha1.LabelEnrollment] == "" || c.Annotations[v1alpha1.AnnotationLeaving] != "" {
		return nil
	}
	return c
}

// enrollmentOf returns nil for a cluster that is not enrolled.
func (p *planner) enrollmentOf(cluster string) *v1alpha1.FleetEnrollment {
	if c := p.enrolled(cluster); c != nil {
		return p.enrollments[key{Namespace: p.Namespace, Name: c.Labels[v1alpha1.LabelEnrollment]}]
	}
	return nil
}

func (s *State) fresh(name string) bool {
	c := s.enrolled(name)
	return c != nil && meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionFresh)
}

func (s *State) awaitFresh(t *Track, name string) {
	what := name + " to be enrolled and fresh"
	if c := s.enrolled(name); c != nil {
		if fresh := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionFresh); fresh != nil {
			what += " (" + fresh.Reason + ")"
		}
	}
	t.await(s.fresh(name), what)
}

// report returns what a cluster's agent says of an Application, or nil if it does not hold it.
func (s *State) report(cluster string, app *application) *v1alpha1.AppStatus {
	c, name := s.fleet[key{Name: cluster}], app.Namespace+"/"+v1alpha1.ApplicationPrefix+app.Name
	if c == nil {
		return nil
	}
	i := slices.IndexFunc(c.Status.Apps, func(a v1alpha1.AppStatus) bool { return a.Name == name })
	if i < 0 || c.Status.Apps[i].State == v1alpha1.AppRemoved {
		return nil
	}
	return &c.Status.Apps[i]
}

// delivers reports whether the cluster's Application is Towline's, and its Argo CD can render it.
// A workload that was unwell before is no reason to stop.
func delivers(report *v1alpha1.AppStatus) bool {
	if report == nil || report.Unclaimed {
		return false
	}
	switch report.State {
	case v1alpha1.AppHealthy:
		return true
	case v1alpha1.AppFailed:
		return report.Layer == v1alpha1.LayerApply || report.Layer == v1alpha1.LayerWorkload
	case v1alpha1.AppProgressing, v1alpha1.AppWaiting:
		return report.Adopted
	}
	return false
}

// holdUp is the hub's reason for not delivering an Application, or else what its cluster says.
func holdUp(app *application, report *v1alpha1.AppStatus) string {
	for _, c := range app.Status.Conditions {
		if c.Type == v1alpha1.ApplicationConditionDeliveryError {
			return " (" + c.Message + ")"
		}
	}
	return detail(report)
}

func detail(report *v1alpha1.AppStatus) string {
	switch {
	case report == nil:
		return ""
	case report.Message == "":
		return " (" + string(report.State) + ")"
	}
	return " (" + string(report.State) + ": " + report.Message + ")"
}
