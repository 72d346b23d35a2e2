package settings

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/canary"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
)

// world is an enrollment of three clusters, each with one app, on a fake clock. Settings are named by their one script.
type world struct {
	t          *testing.T
	enrollment v1alpha1.FleetEnrollment
	clusters   []fleet.Cluster
	now        time.Time
}

// newWorld has rolled out settings "old", and begun to try "new" on the first cluster.
func newWorld(t *testing.T) *world {
	w := &world{t: t, now: time.Unix(1e9, 0).UTC()}
	w.enrollment.Name = "all"
	for i := range 3 {
		name := fmt.Sprint("c", i)
		w.clusters = append(w.clusters, fleet.Cluster{
			Name: name, Fresh: true, Fleet: &v1alpha1.FleetCluster{},
			Managed: &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"name": name}}},
		})
		w.app(i, v1alpha1.AppHealthy)
	}
	w.want("old")
	w.expect(0, "AwaitingCanaries", "old  ")
	w.answer(0, v1alpha1.SettingsApplied)
	w.expect(0, "Soaking", "old  ")
	w.expect(canary.DefaultSoak, "Applying", "old old old")
	w.answer(1, v1alpha1.SettingsApplied)
	w.answer(2, v1alpha1.SettingsApplied)
	w.expect(0, "RolledOut", "old old old")
	w.want("new")
	return w
}

func (w *world) want(script string) {
	w.enrollment.Spec.ArgoCD.Settings = &v1alpha1.ArgoCDSettings{HealthChecks: []v1alpha1.HealthCheck{{Kinds: v1alpha1.Kinds{Kind: "A"}, Lua: "return " + script}}}
}

func (w *world) app(cluster int, state v1alpha1.AppState) {
	w.clusters[cluster].Fleet.Status.Apps = []v1alpha1.AppStatus{{Name: "shop/orders", Outcome: v1alpha1.Outcome{State: state}}}
}

func (w *world) given(cluster int) bundle {
	return trialOf(&w.enrollment).bundleFor(w.clusters[cluster].Name)
}

func (w *world) answer(cluster int, state v1alpha1.SettingsState) {
	w.clusters[cluster].Fleet.Status.Settings = v1alpha1.SettingsStatus{Digest: w.given(cluster).Digest, State: state}
}

// soak has the first cluster take the new settings.
func (w *world) soak() {
	w.t.Helper()
	w.expect(0, "AwaitingCanaries", "new old old")
	w.answer(0, v1alpha1.SettingsApplied)
	w.expect(0, "Soaking", "new old old")
}

// expect takes a step after a while, through the record, and checks what each cluster is then given.
func (w *world) expect(after time.Duration, reason, given string) {
	w.t.Helper()
	w.now = w.now.Add(after)
	s := trialOf(&w.enrollment).next(w.enrollment.Spec.ArgoCD, w.clusters, w.now)
	s.Enrollment = w.enrollment.Name
	for _, c := range w.clusters {
		before, after := trialOf(&w.enrollment).bundleFor(c.Name), s.bundleFor(c.Name)
		if after.Digest != "" && (after.Sequence < before.Sequence || after.Sequence == before.Sequence && after.Digest != before.Digest) {
			w.t.Fatalf("%s would go from %v to %v", c.Name, before, after)
		}
	}
	text, err := json.Marshal(s.trial)
	hubtest.Must(w.t, err)
	w.enrollment.Annotations = map[string]string{v1alpha1.AnnotationSettingsTrial: string(text)}
	var scripts [3]string
	for i := range scripts {
		_, _ = fmt.Sscanf(w.given(i).Keys["resource.customizations.health.A"], "return %s", &scripts[i])
	}
	if got := fmt.Sprintf("%s %s %s", scripts[0], scripts[1], scripts[2]); s.cause.Reason != reason || got != given {
		w.t.Fatalf("got %v and %q, want %s and %q", s.cause, got, reason, given)
	}
}

func TestTrial(t *testing.T) {
	const soak = canary.DefaultSoak
	for name, history := range map[string]func(*world){
		"a failing app halts it, and the soak starts again": func(w *world) {
			w.soak()
			w.app(0, v1alpha1.AppFailed)
			w.expect(soak, "Halted", "new old old")
			w.app(0, v1alpha1.AppHealthy)
			w.expect(soak, "Soaking", "new old old")
			w.expect(soak, "Applying", "new new new")
		},
		"an app that never settles holds it": func(w *world) {
			w.soak()
			w.app(0, v1alpha1.AppProgressing)
			w.expect(2*soak, "AwaitingCanaries", "new old old")
			w.app(0, v1alpha1.AppHealthy)
			w.expect(0, "Applying", "new new new")
		},
		"an app that failed before does not": func(w *world) {
			w.app(0, v1alpha1.AppFailed)
			w.soak()
			w.expect(soak, "Applying", "new new new")
		},
		"a correction must mend what was broken, also under another selector": func(w *world) {
			w.soak()
			w.app(0, v1alpha1.AppFailed)
			w.want("fix")
			w.enrollment.Spec.ArgoCD.SettingsRollout.CanarySelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": "c0"}}
			w.expect(soak, "AwaitingCanaries", "fix old old")
			w.answer(0, v1alpha1.SettingsApplied)
			w.expect(soak, "Halted", "fix old old")
		},
		"a revert needs no trial": func(w *world) {
			w.soak()
			w.app(0, v1alpha1.AppFailed)
			w.want("old")
			w.expect(0, "Applying", "old old old")
		},
		"a stale canary passes nothing": func(w *world) {
			w.soak()
			w.clusters[0].Fresh = false
			w.expect(2*soak, "AwaitingCanaries", "new old old")
			w.clusters[0].Fresh = true
			w.expect(0, "Soaking", "new old old")
		},
		"a canary that cannot write halts it": func(w *world) {
			w.expect(0, "AwaitingCanaries", "new old old")
			w.answer(0, v1alpha1.SettingsFailed)
			w.expect(soak, "Halted", "new old old")
		},
		"a suspended canary is replaced": func(w *world) {
			w.soak()
			w.clusters[0].Fleet.Spec.Suspended = true
			w.expect(soak, "AwaitingCanaries", "old new old")
		},
		"a selector that matches nothing passes nothing": func(w *world) {
			w.enrollment.Spec.ArgoCD.SettingsRollout.CanarySelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": "none"}}
			w.expect(0, "NoCanary", "old old old")
			w.expect(soak, "NoCanary", "old old old")
		},
		"invalid settings change nothing": func(w *world) {
			w.soak()
			w.want("(")
			w.expect(soak, "Invalid", "new old old")
		},
		"another enrollment's record is not believed": func(w *world) {
			w.want("old")
			w.enrollment.Name = "copy"
			w.expect(0, "Soaking", "old  ")
		},
		"a restored record keeps its sequence, and a new one outranks all that came since": func(w *world) {
			backup, old := w.enrollment.DeepCopy(), w.given(0).Sequence
			w.soak()
			w.expect(soak, "Applying", "new new new")
			newest := w.given(0).Sequence
			w.enrollment = *backup
			w.enrollment.UID = "restored"
			w.want("old")
			w.answer(0, v1alpha1.SettingsFailed)
			if w.expect(soak, "NotApplied", "old old old"); w.given(0).Sequence != old {
				w.t.Fatal("the restored settings would replace newer ones")
			}
			w.enrollment.Annotations = nil
			if w.expect(0, "Halted", "old  "); w.given(0).Sequence <= newest {
				w.t.Fatal("the canary would refuse the new trial")
			}
		},
		"a trial leaves the other clusters' sequence alone": func(w *world) {
			before := w.given(1).Sequence
			if w.soak(); w.given(1).Sequence != before {
				w.t.Fatal("a cluster that is no canary would be written")
			}
		},
		"removing the field first takes the canaries back": func(w *world) {
			w.soak()
			w.enrollment.Spec.ArgoCD.Settings = nil
			w.expect(0, "Reverting", "old old old")
			w.answer(0, v1alpha1.SettingsApplied)
			w.expect(0, "", "  ")
		},
		"reverting the first settings takes them off all that tried them": func(w *world) {
			w.enrollment.Annotations = nil
			w.expect(0, "AwaitingCanaries", "new  ")
			w.enrollment.Spec.ArgoCD.SettingsRollout.CanarySelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": "c1"}}
			w.expect(0, "AwaitingCanaries", " new ")
			w.enrollment.Spec.ArgoCD.Settings = nil
			w.expect(0, "Reverting", "  ")
			if w.given(0).Digest != noKeys.Digest || w.given(1).Digest != noKeys.Digest || w.given(2).Digest != "" {
				w.t.Fatalf("the record is %s", w.enrollment.Annotations)
			}
			w.answer(1, v1alpha1.SettingsApplied)
			w.expect(0, "Reverting", "  ")
			w.answer(0, v1alpha1.SettingsApplied)
			w.expect(0, "", "  ")
		},
		"a cluster that cannot take stable settings is reported": func(w *world) {
			w.want("old")
			w.answer(2, v1alpha1.SettingsFailed)
			w.expect(0, "NotApplied", "old old old")
		},
	} {
		t.Run(name, func(t *testing.T) { history(newWorld(t)) })
	}
}
