package addon

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/canary"
	"towline.io/towline/hub/internal/fleet"
)

const defaultSoak, gathering = canary.DefaultSoak, canary.Gathering

// trial is an enrollment whose agents all start fresh on the image "old".
type trial struct {
	*testing.T
	upgrade
	spec    v1alpha1.AgentUpgrade
	members []fleet.Cluster
	now     time.Time
}

func newTrial(t *testing.T, clusters int) *trial {
	tr := &trial{T: t, upgrade: upgrade{Stable: "old"}, now: time.Unix(1e9, 0).UTC()}
	for i := range clusters {
		name := fmt.Sprintf("c%03d", i)
		managed := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"name": name}}}
		tr.members = append(tr.members, fleet.Cluster{Name: name, Managed: managed, Fleet: &v1alpha1.FleetCluster{}})
		tr.runs(i, "old")
	}
	return tr
}

// runs connects a cluster's agent or, without an image, loses it.
func (tr *trial) runs(i int, image string) {
	tr.members[i].Fresh = image != ""
	setAgent(&tr.members[i].Fleet.Status, image, tr.now)
}

func setAgent(s *v1alpha1.FleetClusterStatus, image string, now time.Time) {
	status := metav1.ConditionFalse
	if image != "" {
		s.Agent.Image, status = image, metav1.ConditionTrue
	}
	for _, kind := range []string{v1alpha1.ConditionConnected, v1alpha1.ConditionFresh} {
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: kind, Status: status, Reason: "Test", LastTransitionTime: metav1.NewTime(now)})
	}
}

// look keeps only what the annotation would, as if the hub restarted each time.
func (tr *trial) look(after time.Duration, image string) step {
	tr.now = tr.now.Add(after)
	s := tr.next(image, tr.spec, tr.members, tr.now)
	text, err := json.Marshal(s.upgrade)
	must(tr.T, err)
	tr.upgrade = upgrade{}
	must(tr.T, json.Unmarshal(text, &tr.upgrade))
	return s
}

func (tr *trial) expect(after time.Duration, image, reason string, canaries ...string) step {
	tr.Helper()
	s := tr.look(after, image)
	if s.cause.Reason != reason || !slices.Equal(s.Canaries, canaries) {
		tr.Fatalf("want %s with %v, got %+v", reason, canaries, s)
	}
	return s
}

func (tr *trial) selects(name string) {
	tr.spec.CanarySelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": name}}
}

func TestUpgradePassesAfterAnUnbrokenSoak(t *testing.T) {
	tr := newTrial(t, 3)
	tr.expect(0, "new", "AwaitingCanaries", "c000")
	tr.expect(time.Minute, "new", "AwaitingCanaries", "c000") // fresh, but still the old agent
	tr.runs(0, "new")
	if s := tr.expect(0, "new", "Soaking", "c000"); s.recheckIn != defaultSoak {
		t.Errorf("looks again in %s", s.recheckIn)
	}
	tr.now = tr.now.Add(time.Minute)
	tr.runs(0, "")
	tr.runs(0, "new")
	tr.expect(defaultSoak-time.Second, "new", "Soaking", "c000")
	if s := tr.expect(time.Second, "new", "RolledOut"); s.imageFor("c002") != "new" {
		t.Errorf("got %+v", s)
	}
}

func TestHaltedUpgrade(t *testing.T) {
	for name, then := range map[string]func(*trial){
		"goes on if the canary comes back": func(tr *trial) {
			tr.runs(0, "bad")
			tr.expect(0, "bad", "Soaking", "c000")
		},
		"ends with the stable image": func(tr *trial) { tr.expect(0, "old", "RolledOut") },
		"tries a fix on the same canary": func(tr *trial) {
			if s := tr.expect(0, "fix", "AwaitingCanaries", "c000"); s.imageFor("c000") != "fix" || s.Stable != "old" {
				tr.Errorf("got %+v", s)
			}
		},
		"takes another selector": func(tr *trial) {
			tr.selects("c002")
			tr.expect(0, "bad", "AwaitingCanaries", "c002")
		},
		"does not pass when its canary leaves": func(tr *trial) {
			tr.members = tr.members[1:]
			tr.expect(0, "bad", "AwaitingCanaries", "c001")
		},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, 3)
			tr.expect(0, "bad", "AwaitingCanaries", "c000")
			tr.runs(0, "")
			if s := tr.expect(defaultTimeout, "bad", "Halted", "c000"); !strings.Contains(s.cause.Message, "c000") || s.imageFor("c001") != "old" {
				t.Fatalf("got %+v", s)
			}
			then(tr)
		})
	}
}

func TestChoiceOfCanaries(t *testing.T) {
	for clusters, want := range map[int]int{0: 0, 1: 1, 20: 1, 21: 2, 900: 10} {
		if s := newTrial(t, clusters).look(0, "new"); len(s.Canaries) != want || s.Stable != "old" {
			t.Errorf("of %d: %+v", clusters, s)
		}
	}

	tr := newTrial(t, 4)
	tr.members[0].Managed.Labels["local-cluster"] = "true"
	tr.runs(1, "")
	tr.members[2].Fleet.Spec.Revoked = true
	tr.expect(0, "new", "AwaitingCanaries", "c003")

	tr = newTrial(t, 2)
	tr.selects("mistyped")
	tr.expect(0, "new", "NoCanary")
	tr.expect(time.Hour, "new", "NoCanary")
	tr.selects("not a value")
	tr.expect(0, "new", "NoCanary")

	// A fleet whose first image never ran must be able to get a second.
	tr = newTrial(t, 1)
	tr.runs(0, "")
	tr.expect(0, "new", "NoCanary")
	tr.expect(gathering, "new", "AwaitingCanaries", "c000")
}

func TestFirstUpgradeSpreadsNoImageOnTrialAndNoneOfAClusters(t *testing.T) {
	for _, c := range []struct{ given, elsewhere, want string }{
		{"", "", "new"}, {"", "old", "old"}, {"", "old new", "new"},
		{"new new", "old", "new"}, {"old new", "", ""}, {"foreign foreign new", "new", ""},
	} {
		if got := firstUpgrade("new", strings.Fields(c.given), strings.Fields(c.elsewhere)); got.Stable != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestRecordFromABackupGivesNobodyItsImages(t *testing.T) {
	for _, c := range []struct {
		record, status string
		believed       bool
		stable         string
	}{
		{`{"uid": "now", "stable": "v1"}`, "v1", true, "v1"},
		{`{"uid": "then", "stable": "v2"}`, "", false, "v2"},
		{`{"uid": "then", "stable": "v1"}`, "", false, ""},
		{`{"uid": "then", "stable": "v0", "target": "v1", "canaries": ["a"]}`, "", false, ""},
		{`{"uid": "then", "stable": "v1", "target": "v2", "canaries": ["a"]}`, "", false, ""},
		// Restored over the enrollment that was there.
		{`{"uid": "now", "stable": "v1"}`, "v2", false, "v2"},
		{`{"uid": "now", "stable": "v1", "target": "v2", "canaries": ["a"]}`, "v2", false, "v2"},
	} {
		e := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{UID: "now", Annotations: map[string]string{annotationUpgrade: c.record}}}
		e.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionAgentUpToDate, Message: rolledOut(c.status).cause.Message}}
		_, believed := upgradeOf(e, "v2")
		if u, ok := salvage(e, "v2"); !ok || believed != c.believed || u.Stable != c.stable || u.Target != "" {
			t.Errorf("%+v: believed %t, and salvaged %+v", c, believed, u)
		}
	}
}

func TestClustersKeepTheirImagesWhenTheRecordIsOldOrLost(t *testing.T) {
	const v1, v2, v3 = "example.com/agent:1", "example.com/agent:2", "example.com/agent:3"
	h := startHub(t)
	canary, kept, bare := h.join(), h.join(), h.join()
	enrollment := h.enrol(canary)
	for _, name := range []string{kept, bare} {
		h.create(&v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelEnrollment: enrollment.Name}}})
	}
	h.merge(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: canary}}, "metadata: {labels: {ring: canary}}")
	h.awaitWork(canary, v1)
	h.merge(enrollment, "spec: {agentUpgrade: {canarySelector: {matchLabels: {ring: canary}}, soak: 0s}}")
	backup := enrollment.DeepCopy()
	h.runs(canary, v2)
	h.restart(v2)
	h.awaitWork(kept, v2)
	work := h.awaitWork(bare, v2)

	// The canary is fresh, and on neither of the hub's images, so no trial passes.
	keeps := func(marker, image string) {
		t.Helper()
		h.merge(enrollment, "spec: {argoCD: {namespace: "+marker+"}}")
		h.restart(image)
		if got := agentPod(t, h.awaitWork(kept, marker)).Containers[0].Image; got != v2 {
			t.Errorf("%s: the cluster went from %s to %s", marker, v2, got)
		}
	}
	h.stop()
	h.runs(canary, "example.com/foreign")
	must(t, h.client.Delete(t.Context(), work))
	enrollment = h.restore(backup)
	keeps("old-record", v2)
	h.awaitRefusal(bare, "until the canaries have passed")

	h.stop()
	h.merge(enrollment, "metadata: {annotations: null}")
	keeps("lost-record", v3)
	h.runs(canary, v3)
	h.awaitWork(kept, v3)
	h.awaitWork(bare, v3)
}

// runs has a cluster's agent report an image or, without one, go away.
func (h *hub) runs(cluster, image string) {
	var fc v1alpha1.FleetCluster
	must(h.T, h.client.Get(h.Context(), client.ObjectKey{Name: cluster}, &fc))
	setAgent(&fc.Status, image, time.Now())
	must(h.T, h.client.Status().Update(h.Context(), &fc))
}

func TestImageThatNeverRunsStaysWithItsCanariesAndAGoodOneSpreads(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		tr := newTrial(t, 1+random.IntN(80))
		limit, hit := (len(tr.members)+19)/20, map[string]bool{}
		follow := func(i int) { tr.runs(i, strings.TrimPrefix(tr.imageFor(tr.members[i].Name), "bad")) }
		for range 100 {
			if i := random.IntN(len(tr.members)); random.IntN(3) == 0 {
				tr.runs(i, "")
			} else {
				follow(i)
			}
			for _, name := range tr.look(time.Duration(random.IntN(300))*time.Second, "bad").Canaries {
				hit[name] = true
			}
			if tr.Stable != "old" || len(hit) > limit {
				t.Fatalf("seed %d: %+v, and %v have had it", seed, tr.upgrade, hit)
			}
		}
		for range 4 {
			tr.look(defaultSoak, "good")
			for i := range tr.members {
				follow(i)
			}
		}
		if tr.Stable != "good" {
			t.Fatalf("seed %d: stuck at %+v", seed, tr.upgrade)
		}
	}
}

func TestUpgradeSurvivesRestartsOfTheHub(t *testing.T) {
	h := startHub(t)
	canary, other := h.join(), h.join()
	enrollment := h.enrol(canary)
	h.create(&v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: other, Labels: map[string]string{v1alpha1.LabelEnrollment: enrollment.Name}}})
	h.merge(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: canary}}, "metadata: {labels: {ring: canary}}")
	h.merge(enrollment, "spec: {agentUpgrade: {canarySelector: {matchLabels: {ring: canary}}, soak: 0s, timeout: 1s}}")
	says := func(reason string) {
		h.await(enrollment, func() bool {
			c := meta.FindStatusCondition(enrollment.Status.Conditions, v1alpha1.ConditionAgentUpToDate)
			return c != nil && c.Reason == reason && (c.Status == metav1.ConditionTrue) == (reason == "RolledOut")
		})
	}
	for _, cluster := range []string{canary, other} {
		h.awaitWork(cluster, "example.com/agent:1")
		h.runs(cluster, "example.com/agent:1")
	}

	h.restart("example.com/agent:2")
	h.awaitWork(canary, "example.com/agent:2")
	h.runs(canary, "")
	says("Halted")

	h.stop()
	// The status is not needed.
	must(t, h.client.Status().Patch(t.Context(), enrollment, client.RawPatch(types.MergePatchType, []byte(`{"status":{"conditions":null}}`))))
	h.merge(enrollment, "spec: {argoCD: {namespace: rendered-again}}")
	h.restart("example.com/agent:2")
	says("Halted")
	if got := agentPod(t, h.awaitWork(other, "rendered-again")).Containers[0].Image; got != "example.com/agent:1" {
		t.Errorf("the other cluster has %s", got)
	}

	h.runs(canary, "example.com/agent:2")
	says("RolledOut")
	h.awaitWork(other, "example.com/agent:2")
}
