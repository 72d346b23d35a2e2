package delivery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/render"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// hubOnly are the prefixes of the labels and annotations that stay on the hub.
var hubOnly = []string{
	"towline.io/", v1alpha1.LabelPull, v1alpha1.AnnotationPullCluster, "argocd-agent.argoproj", annotationRefresh, "argocd.argoproj.io/hydrate",
	"notified.notifications.argoproj.io", "kubectl.kubernetes.io/last-applied-configuration", "velero.io/",
}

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

// render returns the Application as its cluster is to have it, and the revision that stands for that.
func (a *application) render(number int64) (*ledger.Revision, *towlinev1.Apply, error) {
	content, err := a.content()
	if err != nil {
		return nil, nil, err
	}
	revision := &ledger.Revision{Number: number, Content: content}
	apply, err := revision.Render(a.target(), render.Inputs{})
	return revision, apply, err
}

func (a *application) content() (ledger.Content, error) {
	// OCM's own pull model can send an Application on from the cluster to a third.
	for key, local := range map[string]string{"destination-name": "in-cluster", "destination-server": "https://kubernetes.default.svc"} {
		if value := a.Annotations["apps.open-cluster-management.io/"+key]; value != "" && value != local {
			return ledger.Content{}, errors.New("each cluster's own Argo CD deploys to that cluster only; " +
				"remove the annotations apps.open-cluster-management.io/destination-name and destination-server")
		}
	}
	var spec, destination map[string]json.RawMessage
	if json.Unmarshal(a.Spec, &spec) != nil || json.Unmarshal(spec["destination"], &destination) != nil {
		return ledger.Content{}, errors.New("spec.destination must be an object")
	}
	delete(destination, "name")
	delete(destination, "server")
	spec["destination"], _ = json.Marshal(destination) // both came from JSON
	raw, _ := json.Marshal(spec)
	return ledger.Content{Name: a.Name, Adopt: true, Literal: true, Template: v1alpha1.ApplicationTemplate{
		Metadata: v1alpha1.TemplateMetadata{Labels: forCluster(a.Labels), Annotations: forCluster(a.Annotations)},
		Spec:     runtime.RawExtension{Raw: raw},
	}}, nil
}

func forCluster(entries map[string]string) map[string]string {
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, func(key, _ string) bool { return hasPrefix(key, hubOnly) })
	return entries
}

var budgetForm = regexp.MustCompile(`^([0-9]{1,6}|(100|[1-9]?[0-9])%)$`)

// limits returns the Application's limits on removal. If they cannot be read, they allow none.
func (a *application) limits() (limits v1alpha1.RemovalLimits, err error) {
	none := v1alpha1.RemovalLimits{Budget: new(intstr.FromInt32(0))}
	if text, ok := a.Annotations[v1alpha1.AnnotationRemovalGrace]; ok {
		grace, err := time.ParseDuration(text)
		if err != nil || grace < time.Second {
			return none, fmt.Errorf("annotation %s must be a duration of at least 1s, such as 90s or 5m", v1alpha1.AnnotationRemovalGrace)
		}
		limits.Grace = &metav1.Duration{Duration: grace}
	}
	if text, ok := a.Annotations[v1alpha1.AnnotationRemovalBudget]; ok {
		if !budgetForm.MatchString(text) {
			return none, fmt.Errorf("annotation %s must be a number of Applications, or a percent from 0%% to 100%%", v1alpha1.AnnotationRemovalBudget)
		}
		limits.Budget = new(intstr.Parse(text))
	}
	return limits, nil
}
