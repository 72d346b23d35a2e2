package spoke

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/liveness"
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
