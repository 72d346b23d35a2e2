package dashboard

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

func TestStateOfACluster(t *testing.T) {
	for _, c := range []struct {
		fresh  bool
		stored string
		want   v1alpha1.AppState
	}{
		{true, `{}`, v1alpha1.AppHealthy},
		{true, `status: {apps: [{state: Healthy}, {state: Removed}, {state: Skipped}]}`, v1alpha1.AppHealthy},
		{true, `status: {apps: [{state: Healthy}, {state: Waiting}]}`, v1alpha1.AppProgressing},
		{true, `status: {apps: [{state: Ahead}]}`, v1alpha1.AppFailed},
		{true, `status: {apps: [{state: OfALaterVersion}]}`, v1alpha1.AppProgressing},
		{true, `status: {apps: [{state: Progressing}, {state: Stale}]}`, v1alpha1.AppStale},
		{true, `status: {apps: [{state: Stale}, {state: Failed}]}`, v1alpha1.AppFailed},
		{true, `{spec: {suspended: true}, status: {apps: [{state: Failed}]}}`, v1alpha1.AppSkipped},
		{true, `status: {mode: Autonomous}`, v1alpha1.AppSkipped},
		{false, `{}`, v1alpha1.AppStale},
		{false, `status: {mode: Autonomous, apps: [{state: Failed}]}`, v1alpha1.AppStale},
		{false, `metadata: {annotations: {towline.io/leaving: today}}`, v1alpha1.AppSkipped},
	} {
		stored := &v1alpha1.FleetCluster{}
		if err := yaml.UnmarshalStrict([]byte(c.stored), stored); err != nil {
			t.Fatal(err)
		}
		if got := stateOf(view.Cluster{FleetCluster: stored, Fresh: c.fresh}); got != c.want {
			t.Errorf("fresh %t, %s: got %s, want %s", c.fresh, c.stored, got, c.want)
		}
	}
}

func TestAnAppThatIsBeingDeletedOffersOnlyItsRemoval(t *testing.T) {
	app := &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}
	app.Status.HeldRemoval = &v1alpha1.HeldRemoval{ID: "abc"}
	if rollout, removal := rolloutVerbs(app), removalVerbs(app); len(rollout) != 0 || len(removal) != 1 {
		t.Errorf("got %v and %v", rollout, removal)
	}
}
