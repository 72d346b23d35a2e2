package project

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"towline.io/towline/internal/destination"
)

func TestTranslate(t *testing.T) {
	const none = "destinations: [], "
	for hub, want := range map[string]string{
		`sourceNamespaces: [shop], sourceRepos: [a], newerField: {x: 1}`: none + `sourceRepos: [a], newerField: {x: 1}`,
		`namespaceResourceWhitelist: [], clusterResourceWhitelist: []`:   none + `namespaceResourceWhitelist: [], clusterResourceWhitelist: []`,
		`roles: [{name: ci, groups: [g], jwtTokens: [{iat: 1}]}]`:        none + `roles: [{name: ci, groups: [g]}]`,

		`destinations: [{name: edge-*, namespace: a}, {server: "*", namespace: a}, {name: core, namespace: b}]`: `destinations: [{server: HERE, namespace: a}]`,
		`destinations: [{server: "*", namespace: "!kube-*"}]`:                                                   `destinations: [{server: HERE, namespace: "*"}, {server: "!**", namespace: kube-*}]`,
		`destinations: [{server: "*", namespace: a}, {name: "!edge-1", namespace: a}]`:                          `destinations: [{server: HERE, namespace: a}, {server: "!**", namespace: "*"}]`,

		`syncWindows: [{kind: deny, applications: [a]}]`:                                          none + `syncWindows: [{kind: deny, applications: [a]}]`,
		`syncWindows: [{kind: deny, clusters: [core, edge-*]}]`:                                   none + `syncWindows: [{kind: deny, clusters: [HERE]}]`,
		`syncWindows: [{kind: deny, clusters: ["https://api.edge.*"], andOperator: true}]`:        none + `syncWindows: [{kind: deny, clusters: [HERE], andOperator: true}]`,
		`syncWindows: [{kind: allow, clusters: [core, HERE]}]`:                                    none + `syncWindows: []`,
		`syncWindows: [{kind: deny, clusters: [core], namespaces: [a]}]`:                          none + `syncWindows: [{kind: deny, namespaces: [a]}]`,
		`syncWindows: [{kind: deny, clusters: [core], namespaces: [a], andOperator: true}]`:       none + `syncWindows: []`,
		`destinationServiceAccounts: [{server: HERE, namespace: a}, {server: "*", namespace: b}]`: none + `destinationServiceAccounts: [{server: HERE, namespace: b}]`,
	} {
		expand := func(fields string) []byte {
			return []byte("{" + strings.ReplaceAll(fields, "HERE", `"`+destination.LocalServer+`"`) + "}")
		}
		var spec map[string]any
		var object appProject
		if err := yaml.Unmarshal(expand(hub), &spec); err != nil {
			t.Fatal(err)
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"spec": spec}, &object); err != nil {
			t.Fatal(err)
		}
		// Both go through YAML, which sorts their keys.
		got, gotErr := yaml.YAMLToJSON(compile(&object).Translate(edgeOne))
		wanted, wantErr := yaml.YAMLToJSON(expand(want))
		if gotErr != nil || wantErr != nil || string(got) != string(wanted) {
			t.Errorf("%s:\n got %s (%v)\nwant %s (%v)", hub, got, gotErr, wanted, wantErr)
		}
	}
}
