package spoke

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

func adopting(a *pb.Apply) { a.Adopt = true }

func (c *cluster) createLocally() *argo.Application {
	c.Helper()
	live, err := c.user.Applications.Create(c.Context(),
		&argo.Application{ObjectMeta: metav1.ObjectMeta{Name: "orders"}, Spec: []byte(spec("theirs"))}, metav1.CreateOptions{})
	c.must(err)
	return live
}

func TestAdoptionIsAskedForAndShows(t *testing.T) {
	c := newCluster(t)
	uid := c.createLocally().UID
	c.order(orders, 1, spec("v1"))
	c.says(1, failed, "set spec.adopt")

	c.edit(`{"spec":{"project":"other"},"metadata":{"finalizers":["` + resourcesFinalizer + `"]}}`)
	c.order(orders, 2, spec("v2"), adopting)
	c.says(2, failed, "another project")
	c.edit(`{"spec":{"project":"shop"},"metadata":{"ownerReferences":[{"apiVersion":"argoproj.io/v1alpha1","kind":"ApplicationSet","name":"s","uid":"u"}]}}`)
	c.says(2, failed, "ApplicationSet")
	c.edit(`{"metadata":{"ownerReferences":null,"annotations":{"argocd.argoproj.io/tracking-id":"root"}}}`)
	c.says(2, failed, "another Application manages it")
	c.edit(`{"metadata":{"annotations":{"argocd.argoproj.io/tracking-id":null,"towline.io/break-glass":""}}}`)
	c.reports(orders, 2, skipped)
	c.runs(spec("theirs"))

	c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":"false"}}}`)
	c.runs(spec("v2"))
	c.restart()
	if live := c.live(); live.UID != uid || slices.Contains(live.Finalizers, resourcesFinalizer) || !c.report(orders).GetAdopted() {
		t.Errorf("the report %v, of %+v", c.report(orders), live)
	}
}

func TestAFightWithAnotherAgentIsSlowAndCountsAsAdopted(t *testing.T) {
	c := newCluster(t)
	c.createLocally()
	c.order(orders, 1, spec("v1"), adopting)
	c.until(func() (any, bool) {
		c.edit(`{"metadata":{"annotations":null}}`)
		report := c.report(orders)
		return report, report.GetState() == progressing && report.GetAdopted() && strings.Contains(report.GetMessage(), "keeps taking")
	})
}

func TestAnotherAppsApplicationIsNotAdopted(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.order("web/orders", 1, spec("web"), adopting)
	c.reports("web/orders", 1, failed)
	c.releaseAll()
	c.order("web/orders", 2, spec("web"), adopting)
	c.reports("web/orders", 2, failed)
	c.runs(spec("v1"))
}

func TestTrackingIDThatCameFromTheHubBarsNoAdoption(t *testing.T) {
	const key = "argocd/application:orders"
	c := newCluster(t)
	c.createLocally()
	for i, parent := range []string{"orders", "team_root", "root"} {
		c.edit(`{"metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"` + parent + `:argoproj.io/Application:argocd/orders"}}}`)
		c.order(key, int64(i+1), spec("v1"), adopting)
		if parent != "root" {
			c.reports(key, int64(i+1), failed)
			c.runs(spec("theirs"))
		}
	}
	c.runs(spec("v1"))
}

func TestRivalIsNamedByItsKindAndOnlyToItsTeam(t *testing.T) {
	for other, want := range map[string]string{
		"shop/web":             "the FleetApplication shop/web",
		"shop/application:web": "the hub's Application shop/web",
		"bank/application:web": "another team",
	} {
		if got := rival("shop/orders", other); got != want {
			t.Errorf("%s is %q, want %q", other, got, want)
		}
	}
}
