package inventory

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/toolcache"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func installArgoCD(t *testing.T) {
	crds, err := toolcache.CRDs("argocd")
	must(t, err)
	_, err = envtest.InstallCRDs(api.Config, envtest.CRDInstallOptions{Paths: []string{crds}, MaxTime: time.Minute})
	must(t, err)
}

func TestMirrors(t *testing.T) {
	a, b := startReplica(t, "a"), startReplica(t, "b")

	early := newSite(t, "orders")
	early.connect(a)
	if local := describe(early.exchange, metav1.ConditionTrue).Local; local.Healthy != 1 {
		t.Errorf("without Argo CD's CRDs, the status has %+v", local)
	}
	installArgoCD(t)
	early.awaitRevision("orders", "v1")

	for name, test := range map[string]func(*testing.T, *Topic, *Topic){
		"follow the cluster":          testFollow,
		"are repaired":                testRepair,
		"survive a change of replica": testHandOver,
		"go stale and come back":      testStale,
		"spare other Applications":    testForeign,
		"go with the mode or cluster": testRemoval,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, a, b)
		})
	}
}

func testFollow(t *testing.T, a, _ *Topic) {
	var names []string
	for i := range 3 * wire.MaxWanted {
		names = append(names, fmt.Sprint("app-", i))
	}
	s := newSite(t, names...)
	s.connect(a)
	s.awaitCount(len(names))
	s.put(version("app-0", "v2"))
	mirror := s.awaitRevision("app-0", "v2")
	s.say(&towlinev1.Inventory{Gone: names[1:]})
	s.awaitCount(1)
	s.unchanged(mirror)
	if got := s.requests(); got != len(names)+1 {
		t.Errorf("%d whole Applications were asked for, want %d", got, len(names)+1)
	}
}

func testRepair(t *testing.T, a, _ *Topic) {
	s := newSite(t, "orders")
	s.connect(a)
	want := s.awaitRevision("orders", "v1").GetAnnotations()[annotationChecksum]
	repaired := func() { t.Helper(); s.await("orders", want, "metadata", "annotations", annotationChecksum) }
	for _, edit := range []string{
		`{"spec": {"source": {"path": "other"}}}`,
		`{"spec": {"destination": {"name": null, "server": "https://kubernetes.default.svc"}}}`,
		`{"status": {"health": {"status": "Degraded"}}}`,
		`{"operation": {"sync": {}}}`,
		`{"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}`,
		`{"metadata": {"labels": {"apps.open-cluster-management.io/pull-to-ocm-managed-cluster": "true"}}}`,
		`{"metadata": {"labels": null}}`,
		`{"metadata": {"annotations": null}}`,
	} {
		s.patch(s.object("orders"), edit)
		repaired()
	}
	must(t, s.Delete(t.Context(), s.object("orders")))
	repaired()

	// Argo CD writes these on an Application that it skips, and would again after each repair.
	mirror := s.object("orders")
	s.patch(mirror, `{"metadata": {"annotations": {"notified.notifications.argoproj.io": "{}"}},
		"status": {"conditions": [{"type": "OrphanedResourceWarning", "message": "one"}, {"type": "InvalidSpecError", "message": "no project"}]}}`)
	s.unchanged(mirror)
}

func testHandOver(t *testing.T, a, b *Topic) {
	s := newSite(t, "same", "changed", "gone")
	s.connect(a)
	s.awaitCount(3)
	same, gone := s.awaitRevision("same", "v1"), s.awaitRevision("gone", "v1")
	s.exchange.Close()
	s.put(version("changed", "v2"))
	s.mu.Lock()
	delete(s.apps, "gone")
	s.mu.Unlock()

	s.open(b)
	s.unchanged(gone) // a list that is not complete says nothing
	s.list()
	s.awaitRevision("changed", "v2")
	s.awaitCount(2)
	s.unchanged(same)
	if got := s.requests(); got != 4 {
		t.Errorf("%d whole Applications were asked for, want 3 and the one that changed", got)
	}
}

func testStale(t *testing.T, a, b *Topic) {
	s := newSite(t, "same", "edited")
	s.connect(a)
	want := s.awaitRevision("same", "v1").GetAnnotations()[annotationChecksum]
	s.awaitRevision("edited", "v1")
	s.exchange.Close()
	s.setStatus("dead", metav1.ConditionFalse, time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))
	s.await("same", "2020-01-02T03:04:05Z", "status", "health", "lastTransitionTime")
	s.unchanged(s.await("same", "Unknown", "status", "health", "status"))

	s.await("edited", "Unknown", "status", "health", "status")
	s.patch(s.object("edited"), `{"operation": {"sync": {}}, "spec": {"source": {"path": "other"}}, "status": {"health": {"status": "Healthy"}}}`)
	s.await("edited", "Unknown", "status", "health", "status")

	s.connect(b)
	s.await("same", want, "metadata", "annotations", annotationChecksum)
	s.await("edited", "web", "spec", "source", "path")
	if got := s.requests(); got != 3 {
		t.Errorf("%d whole Applications were asked for, want 2 and the one that was edited", got)
	}
}

func testForeign(t *testing.T, a, _ *Topic) {
	s := newSite(t, "orders", "other")
	foreign := s.object("orders")
	foreign.SetLabels(map[string]string{v1alpha1.LabelMirror: "copied-from-elsewhere"})
	must(t, unstructured.SetNestedMap(foreign.Object, map[string]any{"project": "mine", "destination": map[string]any{}}, "spec"))
	must(t, s.Create(t.Context(), foreign))
	s.connect(a)
	s.awaitRevision("other", "v1")
	apitest.Eventually(t, func() error {
		if got := describe(s.exchange, metav1.ConditionTrue).Local.Message; got != `1 not mirrored, such as "orders": `+errNotMirror.Error() {
			return fmt.Errorf("the status says %q", got)
		}
		return nil
	})
	s.patch(&v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, `{"spec": {"mode": "Managed"}}`)
	s.awaitCount(1)
	s.unchanged(foreign)
}

func testRemoval(t *testing.T, a, _ *Topic) {
	s := newSite(t, "orders")
	s.connect(a)
	cluster := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	for _, change := range [][2]string{
		{`{"spec": {"mode": "Managed"}}`, `{"spec": {"mode": "Autonomous"}}`},
		{`{"metadata": {"annotations": {"towline.io/leaving": "now"}}}`, `{"metadata": {"annotations": null}}`},
	} {
		s.awaitCount(1)
		s.patch(cluster, change[0])
		s.awaitCount(0)
		s.patch(cluster, change[1])
	}
	s.awaitCount(1)
	must(t, s.Delete(t.Context(), cluster))
	s.awaitCount(0)
}

func TestFloodIsBounded(t *testing.T) {
	topic, s := startReplica(t, "a"), newSite(t)
	s.exchange = topic.Open(s.name, func() {})
	long := strings.Repeat("é", 600)
	many := strings.Split(strings.Repeat(long+" ", 30), " ")
	news := &towlinev1.Inventory{Census: &towlinev1.Census{Omitted: 7}, Projects: &towlinev1.LocalProjects{}}
	for i := range wire.MaxApps {
		entry := &towlinev1.Entry{Name: fmt.Sprintf("app-%04d", i), Digest: "1", Sync: "Synced", Health: "Healthy"}
		if i >= wire.MaxApps-50 {
			entry.Project, entry.Sync, entry.Health, entry.Revision, entry.Operation, entry.Message = long, long, long, long, long, long
			news.Projects.Projects = append(news.Projects.Projects, &towlinev1.LocalProject{Name: long, SourceRepos: many, Namespaces: many})
		}
		news.Entries, news.Applications = append(news.Entries, entry), append(news.Applications, version(entry.Name, "1"))
	}
	s.say(news)
	if held := topic.held.Load(); held != 0 {
		t.Errorf("%d bytes are held that nobody asked for", held)
	}

	cluster := &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	s.patch(cluster, "{}")
	cluster.Status = describe(s.exchange, metav1.ConditionTrue)
	must(t, s.Status().Update(t.Context(), cluster))
	local := cluster.Status.Local
	if local.Total != 2007 || local.Healthy != 1950 || local.Applications[maxListed-1].Name != "app-1999" || !strings.HasPrefix(local.Message, "7 not reported") {
		t.Errorf("%d in all, %d healthy, the last is %s: %s", local.Total, local.Healthy, local.Applications[maxListed-1].Name, local.Message)
	}
	if stale := describe(s.exchange, metav1.ConditionFalse).Local; stale.Healthy != 0 || stale.Applications[0].Health != "Unknown" {
		t.Errorf("a stale cluster has %d healthy, and %+v", stale.Healthy, stale.Applications[0])
	}

	huge := &towlinev1.Application{Name: "app-0000", Project: strings.Repeat("a", wire.MaxApplicationBytes)}
	for bad, want := range map[*towlinev1.Inventory]codes.Code{
		{Entries: []*towlinev1.Entry{{Name: "one-more", Digest: "1"}}}: codes.ResourceExhausted,
		{Entries: []*towlinev1.Entry{{Name: "../other", Digest: "1"}}}: codes.InvalidArgument,
		{Entries: []*towlinev1.Entry{{Name: "app-0000"}}}:              codes.InvalidArgument,
		{Applications: []*towlinev1.Application{huge}}:                 codes.ResourceExhausted,
	} {
		if err := s.exchange.Absorb(&towlinev1.Status{Inventory: bad}); status.Code(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
