package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/toolcache"
)

// The tests change what the server serves, and a hub has room for one release, so none runs in parallel.
var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm") }

const chart = "../../../manifests/chart"

func helm(t *testing.T, args ...string) error {
	t.Helper()
	path, err := toolcache.Bin("helm")
	hubtest.Must(t, err)
	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	hubtest.Must(t, os.WriteFile(kubeconfig, server.Env.KubeConfig, 0o600))
	cmd := exec.Command(path, args...)
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig}
	if output, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(output)))
	}
	return nil
}

func says(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got %v, want an error with %q", err, text) //nolint:errorlint // it may be nil
	}
	return nil
}

func TestFlags(t *testing.T) {
	for _, c := range []struct{ address, route, service, why string }{
		{why: "exactly one"},
		{address: "hub.example:443", route: "hub", why: "exactly one"},
		{address: "hub.example", why: "host:port"},
		{address: ":443", why: "host:port"},
		{address: "https://hub.example", why: "host:port"},
		{address: "hub.example:0", why: "host:port"},
		{address: "[2001:db8::1]:443"},
		{service: "hub"},
	} {
		err := options{advertiseAddress: c.address, advertiseRoute: c.route, advertiseService: c.service, agentImage: "agent", certLifetime: time.Hour, argoCDNamespace: "argocd"}.validate()
		if c.why != "" {
			err = says(err, c.why)
		}
		if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

// withhold stops the server from serving one version of some CRDs, until the test ends.
func withhold(t *testing.T, group, version string, resources ...string) {
	t.Helper()
	crds := clientset.NewForConfigOrDie(server.Config).ApiextensionsV1().CustomResourceDefinitions()
	serve := func(served bool) {
		for _, resource := range resources {
			hubtest.Must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				crd, err := crds.Get(context.Background(), resource+"."+group, metav1.GetOptions{})
				if err != nil {
					return err
				}
				setServed(crd, version, served)
				_, err = crds.Update(context.Background(), crd, metav1.UpdateOptions{})
				return err
			}))
		}
	}
	serve(false)
	t.Cleanup(func() { serve(true) })
}

func setServed(crd *apiextensionsv1.CustomResourceDefinition, version string, served bool) {
	for i, v := range crd.Spec.Versions {
		if v.Name == version {
			crd.Spec.Versions[i].Served = served
		}
	}
}

func TestUnfitHubGetsOneMessage(t *testing.T) {
	// Discovery follows the CRDs a moment later.
	t.Cleanup(func() {
		apitest.Eventually(t, func() error { return preflight(server.Config, requirements(options{})) })
	})
	hubSays := func(t *testing.T, o options, text string) {
		t.Helper()
		apitest.Eventually(t, func() error { return says(preflight(server.Config, requirements(o)), text) })
	}
	bothSay := func(t *testing.T, text string) {
		t.Helper()
		hubSays(t, options{}, text)
		apitest.Eventually(t, func() error { return says(helm(t, "install", "towline", chart, "--dry-run=server"), text) })
	}
	withholdAddons := func(t *testing.T) {
		withhold(t, "addon.open-cluster-management.io", "v1beta1", "clustermanagementaddons", "managedclusteraddons", "addondeploymentconfigs")
	}
	t.Run("no OCM", func(t *testing.T) {
		withhold(t, "cluster.open-cluster-management.io", "v1beta1", "placements", "placementdecisions")
		withholdAddons(t)
		bothSay(t, "not an Open Cluster Management hub")
	})
	t.Run("RHACM 2.15", func(t *testing.T) {
		withholdAddons(t)
		bothSay(t, "does not serve addon.open-cluster-management.io/v1beta1: upgrade it to RHACM 2.16")
	})
	t.Run("a CRD is missing", func(t *testing.T) {
		withhold(t, "towline.io", "v1alpha1", "fleetrollouts")
		hubSays(t, options{}, "does not serve fleetrollouts in towline.io/v1alpha1: apply the chart's CRDs")
	})
	t.Run("no Routes", func(t *testing.T) {
		hubSays(t, options{advertiseRoute: "towline-hub"}, "it is not OpenShift")
	})
}
