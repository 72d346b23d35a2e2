//go:build e2e

package tests

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/labtest"
)

func TestAgentMovesBehindAProxyAndBackWithoutHarm(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	a.confine("demo", "{}") // only a project that names the agent's namespace may deploy there
	a.edit("{template: {spec: {project: $APP}}}")
	a.await(healthy(1))
	proxy, tunnels := startProxy(t, "agent:hunter2")
	// The worst choice: were the namespace removed when the agent leaves it, the workload would go too.
	away := a.name
	config := &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: a.meta(), Spec: addonv1beta1.AddOnDeploymentConfigSpec{
		AgentInstallNamespace: away,
		ProxyConfig: addonv1beta1.ProxyConfig{
			HTTPSProxy: "https://agent:hunter2@" + proxy.Listener.Addr().String(),
			CABundle:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}),
		},
	}}
	must(t, l.Hub.Create(t.Context(), config))
	addon := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: spoke.Name, Name: "towline"}}
	moveBack := func() {
		must(t, l.Hub.Patch(context.Background(), addon, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"configs":null}}`))))
	}
	t.Cleanup(moveBack)

	intact := a.intact(spoke)
	a.patch(l.Hub, addon, "spec: {configs: [{group: addon.open-cluster-management.io, resource: addondeploymentconfigs, namespace: demo, name: $APP}]}")
	a.await(agentMoved(spoke, agentNamespace, away))
	a.expect(intact)
	a.usePath("v2")
	a.await(healthy(1), runs(spoke, "v2"))
	if tunnels.Load() == 0 {
		t.Error("the agent did not use the proxy")
	}

	// Back home, and without a hub to correct it, the agent finds its record of v1.
	intact = a.intact(spoke)
	heal := l.Break(t, "cut", spoke.Name)
	reconnected := a.newStream(spoke)
	moveBack()
	a.await(agentMoved(spoke, away, agentNamespace))
	a.hold(intact, hasPath(spoke, "v2"))
	heal()
	a.await(reconnected, healthy(1))
	a.expect(intact)
	if strings.Contains(l.Log(t, "agent-"+spoke.Name)+l.Log(t, "hub-1"), "hunter2") {
		t.Error("the proxy's password is in a log")
	}
}

// agentMoved checks that the new agent has taken over, and that the old one is gone but its namespace is not.
func agentMoved(spoke *labtest.Cluster, from, to string) check {
	return func(a *app) error {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: argoCDNamespace, Name: "towline-agent"}}
		left := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: from}}
		for _, object := range []client.Object{lease, left} {
			if err := a.read(spoke, object); err != nil {
				return err
			}
		}
		if *lease.Spec.HolderIdentity != to || left.DeletionTimestamp != nil {
			return fmt.Errorf("the agent in %s is in charge, and %s is %s", *lease.Spec.HolderIdentity, from, left.Status.Phase)
		}
		var pods corev1.PodList
		err := spoke.List(a.t.Context(), &pods, client.InNamespace(from), client.MatchingLabels{"app.kubernetes.io/name": "towline-agent"})
		if err != nil {
			return err
		}
		if len(pods.Items) > 0 {
			return fmt.Errorf("%d agents are left in %s", len(pods.Items), from)
		}
		return a.lacks(spoke, "old agent", &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: from, Name: "towline-agent"}})
	}
}

// startProxy runs an HTTPS proxy that wants credentials and leads only to loopback. It counts its tunnels.
func startProxy(t *testing.T, credentials string) (*httptest.Server, *atomic.Int32) {
	var tunnels atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(credentials)) || !strings.HasPrefix(r.Host, "127.0.0.1:") {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		hub, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer hub.Close()
		agent, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer agent.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(agent, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(hub, agent)
			_ = hub.Close()
		}()
		_, _ = io.Copy(agent, hub)
	}))
	t.Cleanup(server.Close)
	return server, &tunnels
}
