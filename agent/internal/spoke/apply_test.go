package spoke

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

func TestAnOrderReplacesWhatTheLastOneSetAndNothingElse(t *testing.T) {
	c := newCluster(t)
	c.deploy(func(a *pb.Apply) {
		a.Labels = map[string]string{"team": "shop", "tier": "1"}
		a.Annotations = map[string]string{"note": "x", annotationOwner: "other/app", argo.AnnotationSkipReconcile: "true", "argocd.argoproj.io/tracking-id": "x"}
	})
	if got := c.live().Annotations; got["note"] != "x" || got[annotationOwner] != orders || got[argo.AnnotationSkipReconcile]+got["argocd.argoproj.io/tracking-id"] != "" {
		t.Errorf("annotations: %v", got)
	}
	c.edit(`{"metadata":{"labels":{"local":"yes"}}}`)
	c.order(orders, 2, spec("v2"), func(a *pb.Apply) { a.Labels = map[string]string{"team": "web"} })
	c.runs(spec("v2"))
	if live := c.live(); !maps.Equal(live.Labels, map[string]string{"team": "web", "local": "yes"}) || live.Annotations["note"] != "" {
		t.Errorf("labels %v, annotations %v", live.Labels, live.Annotations)
	}
}

func TestAnOlderOrderIsRefusedAlsoAfterARestart(t *testing.T) {
	c := newCluster(t)
	c.order(orders, 5, spec("v5"))
	c.runs(spec("v5"))
	c.restart()
	c.orderRemoval(orders, 4, true)
	c.until(func() (any, bool) { r := c.report(orders); return r, r.GetRefused().GetSequence() == 4 })
	c.reports(orders, 5, progressing)
	c.runs(spec("v5"))
}

// These orders change only what comparedTo leaves out, so the old status looks like the new one.
func TestHealthNeedsARefreshThatBeganAfterTheWrite(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.order(orders, 2, spec("v1", `,"revisionHistoryLimit":2`))
	c.reports(orders, 2, progressing)
	c.order(orders, 3, spec("v1", `,"revisionHistoryLimit":3`))
	c.reports(orders, 3, progressing)
	c.refresh() // this one may have read order 2
	c.becomes(func(live *argo.Application) bool { return live.Annotations[argo.AnnotationRefresh] == "normal" })
	c.restart()
	c.reports(orders, 3, progressing)
	c.refresh()
	c.reports(orders, 3, healthy)
}

func TestAWriteWhoseAnswerIsLostStillNeedsItsRefresh(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.fault.Store(new(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err == nil && response.StatusCode == http.StatusOK && r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/applications/") {
			return nil, errors.Join(errors.New("the answer was lost"), response.Body.Close())
		}
		return response, err
	}))
	c.order(orders, 2, spec("v1", `,"revisionHistoryLimit":2`))
	c.reports(orders, 2, progressing)
}

func TestLocalChangesAreUndone(t *testing.T) {
	for name, change := range map[string]func(*cluster){
		"spec":  func(c *cluster) { c.edit(`{"spec":{"source":{"path":"mine"},"syncPolicy":{"automated":{}}}}`) },
		"label": func(c *cluster) { c.edit(`{"metadata":{"labels":{"team":null}}}`) },
		"skip-reconcile": func(c *cluster) {
			c.edit(`{"metadata":{"annotations":{"` + argo.AnnotationSkipReconcile + `":"true"}}}`)
		},
		"deletion": (*cluster).deleteLocally,
		"cascading deletion": func(c *cluster) {
			c.edit(`{"metadata":{"finalizers":["` + resourcesFinalizer + `/background"]}}`)
			c.deleteLocally()
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.deploy(func(a *pb.Apply) { a.Labels = map[string]string{"team": "shop"} })
			restored := func(live *argo.Application) bool {
				return argo.SameSpec(live.Spec, []byte(spec("v1"))) && live.Labels["team"] == "shop" &&
					live.Annotations[argo.AnnotationSkipReconcile] == "" && len(live.Finalizers) == 0
			}
			change(c)
			c.becomes(restored)

			c.stop()
			change(c)
			c.restart() // and no hub sends the order again
			c.becomes(restored)
		})
	}
}

func TestAFightWithAnotherControllerIsSlowAndReported(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.until(func() (any, bool) {
		c.edit(`{"spec":{"source":{"path":"mine"}}}`)
		report := c.report(orders)
		return report, report.GetState() == progressing && strings.Contains(report.GetMessage(), "keeps changing")
	})
}

func TestNormalisationIsLeftAlone(t *testing.T) {
	c := newCluster(t)
	c.order(orders, 1, `{"project":"","destination":{"name":"in-cluster"},"source":{"repoURL":"r","helm":{}},"syncPolicy":{"automated":{},"syncOptions":[]}}`)
	c.reports(orders, 1, progressing)
	c.edit(`{"spec":{"project":"default","source":{"helm":null},"syncPolicy":{"syncOptions":null}}}`)
	c.refresh()
	c.reports(orders, 1, healthy)
	c.restart()
	if report := c.report(orders); report.GetState() != healthy {
		t.Errorf("the first report after a restart: %v", report)
	}
	if got := string(c.live().Spec); strings.Contains(got, "helm") || !strings.Contains(got, "default") {
		t.Errorf("the spec was written again: %s", got)
	}
}

func TestARefusedOrderLeavesThePreviousOneRunning(t *testing.T) {
	const misplaced = `,"syncPolicy":{"ignoreDifferences":[{"kind":"Pod"}]},"info":[{"name":"password","value":"hunter2"}]`
	for name, bad := range map[string]struct{ spec, message string }{
		"unknown field": {spec("v2", misplaced), "no field spec.syncPolicy.ignoreDifferences: use spec.ignoreDifferences"},
		"wrong type":    {spec("hunter2", `,"revisionHistoryLimit":"ten"`), "spec.revisionHistoryLimit"},
		"not an object": {`[]`, "not a JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			refused := func(sequence int64) {
				t.Helper()
				r := c.reports(orders, sequence, failed)
				if r.GetLayer() != pb.Layer_LAYER_SPEC || !strings.Contains(r.GetMessage(), bad.message) || strings.Contains(r.GetMessage(), "hunter2") {
					t.Errorf("got %v, want %q", r, bad.message)
				}
			}
			c.order(orders, 0, bad.spec)
			refused(0)
			c.deploy()
			c.order(orders, 2, bad.spec)
			refused(2)
			c.edit(`{"spec":{"source":{"path":"mine"}}}`)
			c.runs(spec("v1"))

			c.stop()
			c.deleteLocally()
			c.restart()
			c.runs(spec("v1"))
			refused(2)

			c.order(orders, 3, spec("v3"))
			c.runs(spec("v3"))
		})
	}
}

func TestAnApplicationThatIsNotTowlinesIsNeverTouched(t *testing.T) {
	c := newCluster(t)
	theirs, err := c.user.Applications.Create(t.Context(),
		&argo.Application{ObjectMeta: metav1.ObjectMeta{Name: "orders"}, Spec: []byte(spec("theirs"))}, metav1.CreateOptions{})
	c.must(err)
	c.order(orders, 1, spec("v1"))
	if r := c.reports(orders, 1, failed); r.GetLayer() != pb.Layer_LAYER_CONFLICT {
		t.Errorf("report: %v", r)
	}
	c.orderRemoval(orders, 2, true)
	c.reports(orders, 2, removed)
	c.order(orders, 3, spec("v3"))
	c.reports(orders, 3, failed)
	if live := c.live(); live == nil || live.ResourceVersion != theirs.ResourceVersion {
		t.Fatalf("it became %+v", live)
	}
	c.deleteLocally()
	c.runs(spec("v3"))
}

func TestASecondClaimantWaitsForTheName(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.order("web/orders", 1, spec("web"))
	if r := c.reports("web/orders", 1, failed); r.GetLayer() != pb.Layer_LAYER_CONFLICT || strings.Contains(r.GetMessage(), orders) {
		t.Errorf("report: %v", r)
	}
	if told := belongsElsewhere("shop/cart", orders); !strings.Contains(told, orders) {
		t.Errorf("the owner's own team is told: %s", told)
	}
	c.deleteLocally()
	c.runs(spec("v1"))

	c.stop()
	c.deleteLocally()
	c.restart()
	c.runs(spec("v1"))

	c.orderRemoval(orders, 2, false)
	c.runs(spec("web"))
}
