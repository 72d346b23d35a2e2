package project

import (
	"slices"
	"strings"
	"testing"

	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/hub/internal/fleet"
)

var edgeOne = fleet.Cluster{Name: "edge-1", Managed: &clusterv1.ManagedCluster{Spec: clusterv1.ManagedClusterSpec{
	ManagedClusterClientConfigs: []clusterv1.ClientConfig{{URL: "https://api.edge.example:6443"}},
}}}

func withDestinations(t *testing.T, list string) *Project {
	t.Helper()
	var object appProject
	if err := yaml.Unmarshal([]byte("spec: {destinations: ["+list+"]}"), &object); err != nil {
		t.Fatal(err)
	}
	return compile(&object)
}

func TestPermitDestination(t *testing.T) {
	const all = `{server: "*", namespace: "*"}, `
	// Each case lists which of shop, bank, the reserved argocd and the empty namespace are allowed.
	for list, want := range map[string]string{
		``:                                 "",
		all:                                "shop bank none",
		`{server: "*"}`:                    "none",
		`{namespace: "*"}`:                 "",
		`{name: edge-*, namespace: sh*}`:   "shop",
		`{name: edge-2, namespace: "*"}`:   "",
		`{server: "*", namespace: "["}`:    "",
		`{server: "*", namespace: argo*}`:  "",
		`{server: "*", namespace: argocd}`: "argocd",
		`{name: "*", namespace: "!bank"}`:  "shop none",
		`{name: "!edge-2", namespace: s*}`: "shop",

		`{server: "https://api.edge.example:6443", namespace: shop}`:  "shop",
		`{server: "https://edge-1-control-plane", namespace: shop}`:   "shop",
		`{server: "https://kubernetes.default.svc", namespace: shop}`: "",

		all + `{name: edge-1, namespace: argocd}`:          "shop bank argocd none",
		all + `{name: edge-2, namespace: argocd}`:          "shop bank none",
		all + `{server: "*", namespace: "!bank"}`:          "shop none",
		all + `{name: "!edge-1", namespace: bank}`:         "",
		all + `{server: "!https://api.*", namespace: "*"}`: "",
		all + `{server: "!*edge*", namespace: bank}`:       "shop none",
		all + `{server: "!*edge*", namespace: "!bank"}`:    "bank",

		`{server: "*", namespace: argocd}, {server: "*", namespace: "!argo*"}`: "shop bank none",
	} {
		p := withDestinations(t, list)
		for name, namespace := range map[string]string{"shop": "shop", "bank": "bank", "argocd": "argocd", "none": ""} {
			if err := p.PermitDestination(edgeOne, namespace, name == "argocd"); (err == nil) != slices.Contains(strings.Fields(want), name) {
				t.Errorf("[%s], namespace %q: got %v", list, namespace, err)
			}
		}
	}
}

func TestInClusterIsTheHub(t *testing.T) {
	hub := fleet.Cluster{Name: "hub", Managed: &clusterv1.ManagedCluster{}}
	hub.Managed.Labels = map[string]string{"local-cluster": "true"}
	p := withDestinations(t, `{name: in-cluster, namespace: shop}, {server: "https://kubernetes.default.svc", namespace: "!bank"}`)
	if allowed, denied := p.Destinations(hub); !slices.Equal(allowed, []string{"shop", "*"}) || !slices.Equal(denied, []string{"bank"}) {
		t.Errorf("the hub is allowed %q and denied %q", allowed, denied)
	}
	if allowed, _ := p.Destinations(edgeOne); allowed != nil {
		t.Errorf("a spoke is allowed %q", allowed)
	}
}
