package command

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/answer"
)

func TestDashboardFollowsTheFleet(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	up, lost := f.cluster("up", connected), f.cluster("lost", silent)
	p, orders := f.open("--namespace="), f.ns+"/orders"
	if c := p.clusters[up.Name]; c.State != "Failed" || c.Link != "Connected" || c.Labels["test"] != f.ns {
		t.Errorf("a cluster with a failed app is %+v", c)
	}
	if p.clusters[lost.Name].State != "Stale" || p.apps[orders].Ready != "True" || len(p.update.Hub.Hidden) > 0 {
		t.Errorf("got %+v, %+v and %+v", p.clusters[lost.Name], p.apps[orders], p.update.Hub)
	}
	p.call("GET", "", "", http.StatusOK, "<html")
	p.call("GET", "api/clusters/"+lost.Name, "", http.StatusOK, `"lastContact":"2020-01-01T00:00:00Z"`, "the link is down", "last reported Healthy")
	p.call("GET", "api/clusters/absent", "", http.StatusNotFound, "not enrolled")

	f.patch(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: up.Name}}, `{"metadata": {"labels": {"ring": "canary"}}}`)
	p.until(func() bool { return p.clusters[up.Name].Labels["ring"] == "canary" })
	if p.update.Reset || p.update.Clusters[lost.Name] != nil || p.update.Apps[orders] != nil {
		t.Errorf("what has not changed was sent again: %+v", p.update)
	}

	f.must(f.api.Delete(f.Context(), lost))
	f.killHub()
	p.until(func() bool { return p.update.Hub.Down != "" && p.clusters[lost.Name] == nil })
	if app := p.apps[orders]; p.clusters[up.Name].State != "Stale" || app.Ready != "Unknown" || app.Status.Summary.Stale != 3 {
		t.Errorf("with no hub, got %+v and %+v", p.clusters[up.Name], app)
	}
	p.take(p.offer("pause"), http.StatusOK, "No hub is running")
}

func TestDashboardSaysWhenItsDataIsOld(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", failing)
	var down atomic.Bool
	front := f.front(func(w http.ResponseWriter) bool {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		return false
	}, nil)
	p, orders := f.open(), f.ns+"/orders"
	down.Store(true)
	front.CloseClientConnections()
	p.until(func() bool { return p.update.Hub.Lost != "" })
	if p.update.Hub.LostSince.IsZero() || p.apps[orders] == nil {
		t.Errorf("the last data or its age is missing: %+v", p.update.Hub)
	}
	f.report(app, ready)
	down.Store(false)
	p.until(func() bool { return p.update.Hub.Lost == "" && p.apps[orders].Ready == "True" })
}

func TestDashboardActsOnlyOnWhatWasSeen(t *testing.T) {
	f := newFixture(t)
	app := f.waved(rolling(v1alpha1.PhaseAwaitingApproval, "r4/early/start"))
	p := f.open()
	early := p.offer("promote")
	if !strings.Contains(early.Question, `wave "early" is approved`) {
		t.Errorf("it asks %q", early.Question)
	}
	f.report(app, rolling(v1alpha1.PhaseAwaitingApproval, "r4/rest/start"))
	p.take(early, http.StatusConflict, "has changed")
	early.Action["target"] = "r4/full"
	p.take(early, http.StatusConflict)
	f.wantAnnotation(app, v1alpha1.AnnotationPromote, "")

	p.until(func() bool { return p.offer("promote").Action["target"] == "r4/rest/start" })
	p.take(p.offer("promote"), http.StatusOK, "Promoted revision 4")
	f.wantAnnotation(app, v1alpha1.AnnotationPromote, "r4/rest/start")
	p.take(p.offer("abort"), http.StatusOK, "Aborted the rollout")
	f.wantAnnotation(app, v1alpha1.AnnotationAbort, "r4")
	p.take(p.offer("pause"), http.StatusOK)
	f.wantAnnotation(app, v1alpha1.AnnotationPause, "true")

	resume := p.offer("resume")
	if shown := p.apps[f.ns+"/orders"]; !shown.Paused || len(shown.Offers) != 1 {
		t.Errorf("verbs that wait for the hub are offered again: %+v", shown.Offers)
	}
	f.patch(app, `{"spec": {"adopt": true}}`)
	p.take(resume, http.StatusConflict)
	p.until(func() bool { return len(p.apps[f.ns+"/orders"].Offers) == 0 })
	f.report(app, completed)
	p.until(func() bool { return p.offer("resume").Action["target"] != resume.Action["target"] })
	p.take(p.offer("resume"), http.StatusOK)
	f.wantAnnotation(app, v1alpha1.AnnotationPause, "")

	pause := p.offer("pause")
	f.release(app)
	f.must(f.api.Delete(f.Context(), app))
	f.app("orders", ready)
	p.take(pause, http.StatusConflict)

	p.call("POST", "api/actions", `{"kind": "Secret"}`, http.StatusBadRequest, "no actions on")
	p.call("POST", "api/actions", `{"verb": "`+strings.Repeat("a", 5000), http.StatusBadRequest, "too large")
}

func TestDashboardApprovesEachKindOfRemoval(t *testing.T) {
	f := newFixture(t)
	set := v1alpha1.HeldRemoval{ID: "abc123", Count: 3}
	enrollment := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "fleet"}}
	enrollment.Spec.PlacementRef.Name = "all"
	f.create(enrollment)
	enrollment.Status.HeldRemoval = &set
	f.must(f.api.Status().Update(f.Context(), enrollment))
	ledger := &v1alpha1.FleetRollout{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "of-a-set"}, Spec: v1alpha1.FleetRolloutSpec{
		Application: v1alpha1.ApplicationRef{Kind: v1alpha1.KindApplicationSet, Namespace: "argocd", Name: "web"},
		HeldRemoval: &v1alpha1.HeldApplications{HeldRemoval: set, Message: "too many"}, Format: 1, Payload: []byte("x"),
	}}
	f.create(ledger)
	app, orders := f.app("orders", held), "FleetApplication/"+f.ns+"/orders"
	holders := map[string]client.Object{
		orders: app, "FleetEnrollment/" + f.ns + "/fleet": enrollment, "ApplicationSet/argocd/web": ledger,
	}
	p := f.open()
	deleting := *p.removals[orders].Offer
	f.patch(app, `{"spec": {"removal": {"policy": "Orphan"}}}`)
	p.take(deleting, http.StatusConflict)
	p.until(func() bool { return strings.Contains(p.removals[orders].Offer.Question, "policy Orphan") })
	for key, holder := range holders {
		offer := *p.removals[key].Offer
		offer.Action["target"] = "another"
		p.take(offer, http.StatusConflict)
		offer.Action["target"] = set.ID
		p.take(offer, http.StatusOK, "from 3 clusters (set abc123)")
		f.wantAnnotation(holder, v1alpha1.AnnotationApproveRemoval, set.ID)
	}
	for key := range holders {
		p.until(func() bool { return p.removals[key].Offer == nil })
	}
	f.report(app, ready)
	p.until(func() bool { return len(p.removals) == 2 })
}

func TestDashboardAsksTheHub(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	p := f.open()
	for _, c := range []struct {
		path     string
		question v1alpha1.Question
		answer   any
		want     string
	}{
		{"clusters", v1alpha1.QuestionClusters, answer.Clusters{Clusters: []answer.Cluster{{Name: "edge-1"}}}, `"name":"edge-1"`},
		{"why/edge-1", v1alpha1.QuestionWhy, answer.Why{Links: []answer.Link{{Name: "wave"}}}, `"name":"wave"`},
		{"drift?cluster=edge-1", v1alpha1.QuestionDrift, answer.Drift{Findings: []answer.DriftFinding{{Field: "spec.replicas"}}}, "Drift on 1 of"},
	} {
		var asking sync.WaitGroup
		asking.Go(func() { p.call("POST", "api/apps/"+f.ns+"/orders/"+c.path, "", http.StatusOK, c.want) })
		if asked := f.settleQuestion(f.ns, v1alpha1.InspectionAnswered, "", c.answer); asked.Question != c.question || asked.Application != "orders" {
			t.Errorf("%s asked %+v", c.path, asked)
		}
		asking.Wait()
	}

	address, err := url.Parse(p.address)
	f.must(err)
	f.run(1, "dashboard", "--port", address.Port()).logs("choose another --port")
	p.address = "http://" + address.Host + "/"
	p.call("GET", "api/events", "", http.StatusForbidden, "open the whole address")
}

func TestDashboardOfATeamWithRightsInItsNamespaceOnly(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	f.cluster("up", connected)
	f.becomeReader()
	f.run(1, "dashboard", "-n", "default").logs("check the namespace")

	config, err := clientcmd.LoadFromFile(f.kubeconfig)
	f.must(err)
	config.Contexts[config.CurrentContext].Namespace = f.ns
	f.must(clientcmd.WriteToFile(*config, f.kubeconfig))
	p := f.open("--namespace=")
	hidden := strings.Join(p.update.Hub.Hidden, " ")
	for _, what := range []string{"every namespace", "Leases", "FleetClusters", "ManagedClusters", "FleetEnrollments", "FleetRollouts"} {
		if !strings.Contains(hidden, what) {
			t.Errorf("%s is not in: %s", what, hidden)
		}
	}
	if len(p.apps) != 1 || len(p.clusters) != 0 || !p.update.Hub.Unchecked {
		t.Errorf("got %+v", p.update)
	}
	p.take(p.offer("pause"), http.StatusForbidden, "ask the hub's administrator")
	p.call("POST", "api/apps/"+f.ns+"/orders/clusters", "", http.StatusForbidden, "fleetinspections")
}
