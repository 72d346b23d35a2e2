//go:build e2e && long

package tests

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestLongSettingsOfEveryFormWorkInArgoCD(t *testing.T) {
	l := rough.Own(t)
	spoke := l.Spokes[0]
	a := newCompositeApp(t, l, spoke)
	a.commit(map[string]string{"db/db.yaml": `{apiVersion: platform.example.io/v1, kind: XDatabase, metadata: {name: db}, spec: {size: small, zone: a, tier: a, cpu: 1000m}}`})
	// The canary is the default one, which is simulated.
	a.editArgoCD(`{settingsRollout: {soak: 0s}, settings: {
		trackingMethod: annotation+label,
		compareOptions: {ignoreAggregatedRoles: true, ignoreResourceStatusField: all},
		ignoreDifferences: [
			{kind: ConfigMap, managedFieldsManagers: [other]},
			{group: "*.example.io", kind: "*", jsonPointers: [/spec/size]},
			{group: "*", kind: "*", jqPathExpressions: [.spec.zone]}],
		knownTypeFields: [{group: platform.example.io, kind: XDatabase, fields: [{field: spec.cpu, type: core/Quantity}]}],
		healthChecks: [{group: platform.example.io, kind: XDatabase, useOpenLibs: true, lua: "return {status = string.format('%s', 'Healthy')}"}],
		presets: [{name: Crossplane, groups: ["*.example.io"]}]}}`)
	a.await(settingsAre("RolledOut"))
	a.create(`{template: {spec: {source: {path: $APP/db}, syncPolicy: {automated: {selfHeal: false}}}}}`)
	a.await(healthy(1), compositeIs(spoke, "Healthy"))

	outOfSync := func(want ...string) check {
		return func(a *app) error {
			object := a.application()
			if err := a.read(spoke, object); err != nil {
				return err
			}
			resources, _, _ := unstructured.NestedSlice(object.Object, "status", "resources")
			var got []string
			for _, resource := range resources {
				if resource := resource.(map[string]any); resource["status"] != "Synced" {
					got = append(got, resource["kind"].(string))
				}
			}
			if fmt.Sprint(got) != fmt.Sprint(want) {
				return fmt.Errorf("out of sync: %v, want %v", got, want)
			}
			return nil
		}
	}
	must(t, spoke.Patch(t.Context(), a.consumer(), client.RawPatch(types.MergePatchType, a.json("data: {a: c}")), client.FieldOwner("other")))
	a.patch(spoke, a.composite(), `spec: {size: large, zone: b, tier: b, cpu: "1"}`)
	a.await(outOfSync("XDatabase"))
	a.patch(spoke, a.composite(), `spec: {tier: a}`)
	a.await(outOfSync(), healthy(1))

	a.towline("delete", "--yes", "--approve-removal").Must(t)
	a.removeSettings()
	a.expect(hasKeys(spoke))
}
