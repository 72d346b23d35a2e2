package spoke

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/liveness"
	pb "towline.io/towline/proto/towline/v1"
)

func probed(live *argo.Application) bool {
	return live.Annotations[argo.AnnotationRefresh] == refreshProbe
}

func TestAStoppedControllerStaysStaleAcrossARestart(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.restart() // a new agent asks at once
	c.becomes(probed)
	c.until(func() (any, bool) {
		return "not stopped", errors.Is(c.stopped(time.Now().Add(liveness.Patience)), errStopped)
	})

	c.restart()
	if state := c.outbox.Snapshot().GetArgocd(); state.GetReconciling() {
		t.Error("the restart made a frozen status fresh")
	}
	c.refresh()
	c.reconciling(true)
	c.reports(orders, 1, healthy)
}

func TestACacheThatHasFallenBehindIsStale(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.stop()
	c.edit(`{"status":{"health":{"status":"Degraded"}}}`)
	later := time.Now().Add(time.Minute)
	_ = c.checkArgoCD(t.Context(), later)
	if err := c.checkArgoCD(t.Context(), later.Add(liveness.Patience)); !errors.Is(err, errStopped) {
		t.Errorf("got %v, want %v", err, errStopped)
	}
}

func TestAnUnreachableAPIServerIsStale(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	down := errors.New("the API server is down")
	c.fault.Store(new(func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, down }))
	if err := c.checkArgoCD(t.Context(), time.Now().Add(time.Minute)); !errors.Is(err, down) {
		t.Errorf("got %v, want %v", err, down)
	}
}

func TestTheAgentSaysThatArgoCDIsMissingAndWaitsForIt(t *testing.T) {
	c := withoutNamespace(t)
	c.restart()
	if state := c.reconciling(false); !strings.Contains(state.GetMessage(), "no namespace "+c.namespace) {
		t.Errorf("state: %v", state)
	}
	c.createNamespace()
	c.reconciling(true)
	c.deploy()
}

func (c *cluster) comparedAgo(ago time.Duration) {
	c.Helper()
	c.edit(`{"status":{"reconciledAt":"` + time.Now().Add(-ago).UTC().Format(time.RFC3339) + `"}}`)
}

func TestAControllerThatCannotBeAskedIsStaleOnceItStopsPolling(t *testing.T) {
	for name, begin := range map[string]func(*cluster){
		"autonomous": func(c *cluster) {
			c.createLocally()
			c.Settle(&pb.ClusterSettings{Mode: autonomous})
			c.remembers(`"autonomous":true`)
		},
		"suspended": func(c *cluster) {
			c.deploy()
			c.Settle(&pb.ClusterSettings{Mode: managed, Suspended: true})
			c.remembers("suspended")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			begin(c)
			c.stop()
			writes := c.countWrites()
			c.comparedAgo(11 * time.Minute)
			c.restart()
			if state := c.outbox.Snapshot().GetArgocd(); state.GetReconciling() || state.GetMessage() != errSilent.Error() {
				t.Errorf("after a restart: %v", state)
			}
			c.comparedAgo(0)
			c.reconciling(true)
			c.stop()
			if err := c.checkArgoCD(t.Context(), time.Now().Add(time.Hour)); !errors.Is(err, errSilent) || writes.Load() > 0 {
				t.Errorf("an hour later: %v, after %d writes", err, writes.Load())
			}
		})
	}
}

func TestAnApplicationThatArgoCDDoesNotPollMakesNothingStale(t *testing.T) {
	for name, patch := range map[string]string{
		"skipped":        `{"metadata":{"annotations":{"argocd.argoproj.io/skip-reconcile":"true"}}}`,
		"invalid":        `{"status":{"conditions":[{"type":"InvalidSpecError","message":"no such project"}]}}`,
		"never compared": `{"status":{"reconciledAt":null}}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.configure(map[string]string{"mode": "Autonomous"})
			c.stop()
			c.createLocally()
			c.comparedAgo(time.Hour)
			c.edit(patch)
			c.restart()
			c.must(c.checkArgoCD(t.Context(), time.Now().Add(time.Hour)))
		})
	}
}

func TestAManagedClusterThatDoesNotPollCanGetItsFirstApp(t *testing.T) {
	c := newCluster(t)
	c.createLocally()
	c.comparedAgo(time.Hour)
	c.restart()
	c.must(c.checkArgoCD(t.Context(), time.Now().Add(time.Hour)))
}
