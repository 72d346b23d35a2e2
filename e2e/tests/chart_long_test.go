//go:build e2e && long

package tests

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/toolcache"
)

func TestLongUpgradeToALoadBalancerReachesTheAgents(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=0", "--simulated=1", "--set=agent.image.tag=chosen")
	manifests := func() string {
		return l.Hub.Kubectl(t, "get", "manifestworks", "-n", "sim-00001", "-o", "json").Must(t)
	}
	labtest.Eventually(t, func() error { return mentions(manifests(), "towline-agent:chosen") })
	port := regexp.MustCompile(`--hub=127\.0\.0\.1:(\d+)`).FindStringSubmatch(manifests())[1]

	helm, err := toolcache.Bin("helm")
	must(t, err)
	upgrade := exec.CommandContext(t.Context(), helm, "upgrade", "towline", filepath.Join(l.Dir, "state", "hub", "chart"),
		"--namespace="+hubNamespace, "--reuse-values", "--set=expose.address=")
	upgrade.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + l.Hub.Kubeconfig}
	if output, err := upgrade.CombinedOutput(); err != nil {
		t.Fatalf("helm upgrade: %v\n%s", err, output)
	}
	labtest.Eventually(t, func() error { return may(t, l, labtest.HubUser, hubNamespace, "watch services towline-hub", true) })
	l.Do(t, "restart", "hub")
	labtest.Eventually(t, func() error { return mentions(l.Log(t, "hub-1"), "has no load balancer yet") })
	must(t, mentions(manifests(), "--hub=127.0.0.1:"+port))

	// The load balancer is the lab's own, under another name.
	patch := func(flags ...string) {
		l.Hub.Kubectl(t, append([]string{"patch", "service", "towline-hub", "-n", hubNamespace}, flags...)...).Must(t)
	}
	patch("--type=json", "-p", `[{"op": "replace", "path": "/spec/ports/0/port", "value": `+port+`}]`)
	patch("--subresource=status", "-p", `{"status": {"loadBalancer": {"ingress": [{"hostname": "localhost"}]}}}`)
	labtest.Eventually(t, func() error { return mentions(manifests(), "--hub=localhost:"+port) })

	// A change that comes when nothing else would render the manifests again.
	patch("--subresource=status", "-p", `{"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}}`)
	labtest.Eventually(t, func() error { return mentions(manifests(), "--hub=127.0.0.1:"+port) })
}
