package rollout

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/render"
)

func (w *world) wantPosition(p Plan, cluster, want string) {
	w.t.Helper()
	at := p.Position(w.app, *w.clusters[cluster])
	if got := fmt.Sprintf("%s/%s withheld=%t hold=%s: %s", at.State, at.Layer, at.Withheld, at.Hold.Reason, at.Hold.Message); !strings.HasPrefix(got, want) {
		w.t.Errorf("%s is at %q, want %q", cluster, got, want)
	}
}

func TestPositionFollowsARollout(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.pass()
	w.answer(v1alpha1.AppHealthy, "a", "b")
	w.wantPosition(w.pass(), "b", "Healthy/ withheld=false hold=:")

	w.label("a", "ring", "canary")
	w.app.Spec.Rollout = &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"ring": "canary"}}}}}
	w.edit("v2")
	p := w.pass()
	w.wantPosition(p, "a", "Progressing/ withheld=false hold=:")
	w.wantPosition(p, "b", `Healthy/ withheld=false hold=Progressing: the cluster is in wave "remaining"; revision 2: wave "canary"`)

	w.annotate(v1alpha1.AnnotationPause, "")
	w.wantPosition(w.pass(), "b", "Healthy/ withheld=false hold=Paused")
	delete(w.app.Annotations, v1alpha1.AnnotationPause)

	w.answer(v1alpha1.AppFailed, "a")
	w.pass()
	w.answer(v1alpha1.AppHealthy, "a")
	p = w.pass()
	w.wantPosition(p, "a", "Healthy/ withheld=false hold=RolledBack: revision 2 was rejected")
	w.wantPosition(p, "b", "Healthy/ withheld=false hold=RolledBack")
}

func TestPositionOfAHaltedCanaryIsItsOwnFailure(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.label("a", "ring", "canary")
	w.app.Spec.Rollout = &v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Name: "canary", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"ring": "canary"}}}}}
	w.pass()
	w.answer(v1alpha1.AppFailed, "a")
	p := w.pass()
	w.wantPosition(p, "a", "Failed/ withheld=false hold=:")
	w.wantPosition(p, "b", "Progressing/ withheld=false hold=Halted")
}

func TestPositionBlamesOnlyTheClustersOwnSource(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.app.Spec.Template.Spec.Raw = []byte(`{"source":{"repoURL":"https://git.example.com/r","targetRevision":"{{ .cluster.name }}"}}`)
	w.pass()
	w.answer(v1alpha1.AppHealthy, "a", "b")
	in := Input{App: w.app, Ledger: w.ledger, Permit: w.permit, Resolve: func(s render.Source) Resolution {
		if s.Revision == "a" {
			return Resolution{Err: errors.New("no such branch"), Layer: v1alpha1.LayerRepository}
		}
		return w.head
	}}
	in.Selected = append(in.Selected, *w.clusters["a"], *w.clusters["b"])
	p := Next(in, w.now)
	w.wantPosition(p, "a", "Failed/Repository withheld=true")
	w.wantPosition(p, "b", "Healthy/ withheld=false")
}

func TestPositionUnderATemplateThatDoesNotCompile(t *testing.T) {
	w := newWorld(t, "a")
	w.pass()
	w.answer(v1alpha1.AppHealthy, "a")
	w.edit("{{ nonsense")
	w.wantPosition(w.pass(), "a", "Failed/Template withheld=true")
}
