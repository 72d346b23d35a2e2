package delivery

import (
	"cmp"
	"strconv"

	"towline.io/towline/api/v1alpha1"
)

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}

// optedIn reports whether the Application, which may be nil, asks Towline to deliver it.
func (a *application) optedIn() bool {
	// A mirror whose label was removed is still known by its annotation.
	return a != nil && a.Annotations[v1alpha1.LabelMirror] == "" && isTrue(cmp.Or(a.Labels[v1alpha1.LabelDeliver], a.Labels[v1alpha1.LabelPull]))
}

// target names the cluster that an Application which has opted in is for, or is empty.
func (a *application) target() string {
	if name := a.Annotations[v1alpha1.AnnotationPullCluster]; name != "" || !isTrue(a.Labels[v1alpha1.LabelDeliver]) {
		return name
	}
	return a.destination
}
