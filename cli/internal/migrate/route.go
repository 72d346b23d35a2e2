package migrate

import (
	"cmp"
	"strconv"
	"strings"

	"towline.io/towline/api/v1alpha1"
)

// source is what delivered an Application before Towline.
type source string

const (
	fromWork  source = "ManifestWork"
	fromAgent source = "AgentMode"
	fromPush  source = "Push"
)

// annotationSourceUID, on the hub, marks agent mode's copy of an autonomous cluster's Application.
const annotationSourceUID = "argocd.argoproj.io/source-uid"

// route is how an Application reaches its cluster without Towline. The zero value is that of one with nothing to move.
type route struct {
	from    source
	cluster string
	// secret may be nil.
	secret *clusterSecret
}

func (s *State) routeOf(app *application) route {
	secret := s.secretFor(app)
	record, marked := recordOn[marks](app)
	switch {
	case app.DeletionTimestamp != nil:
	case marked:
		return route{record.From, cmp.Or(app.Annotations[v1alpha1.AnnotationPullCluster], app.Spec.Destination.Name), secret}
	case len(s.works[keyOf(app)]) > 0:
		return route{fromWork, cmp.Or(app.Annotations[v1alpha1.AnnotationPullCluster], s.works[keyOf(app)][0].Namespace), nil}
	case secret == nil, s.managed[key{Name: secret.cluster}] == nil, isTrue(app.Labels[v1alpha1.LabelPull]),
		app.Labels[v1alpha1.LabelMirror] != "", app.Annotations[annotationSourceUID] != "":
	case secret.agent:
		if app.Labels[v1alpha1.LabelAgentIgnore] != "true" {
			return route{fromAgent, secret.cluster, secret}
		}
	case secret.credential && !isTrue(app.Annotations[v1alpha1.AnnotationSkipReconcile]):
		return route{fromPush, secret.cluster, secret}
	}
	return route{}
}

// secretFor finds the Secret of an Application's destination, beside it if there is one.
// Agent mode can also route by the Application's namespace.
func (s *State) secretFor(app *application) (found *clusterSecret) {
	for _, secret := range s.secrets[app.Namespace] {
		if secret.agent && secret.Namespace != app.Namespace {
			return secret
		}
	}
	rank := func(secret *clusterSecret) (n int) {
		for _, better := range []bool{secret.Namespace == app.Namespace, secret.agent, secret.credential} {
			if n *= 2; better {
				n++
			}
		}
		return n
	}
	for _, secret := range s.secrets[cmp.Or(app.Spec.Destination.Name, canonical(app.Spec.Destination.Server))] {
		if found == nil || rank(secret) > rank(found) {
			found = secret
		}
	}
	return found
}

// canonical spells a server as Argo CD compares it.
func canonical(server string) string { return strings.TrimRight(server, "/") }

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}

func isFalse(text string) bool {
	value, err := strconv.ParseBool(text)
	return err == nil && !value
}
