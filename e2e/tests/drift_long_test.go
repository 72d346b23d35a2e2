//go:build e2e && long

package tests

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

var (
	defaulted = driftCase{
		object:   "Gadget/defaulted",
		manifest: `{apiVersion: drift.example.io/v1, kind: Gadget, metadata: {name: defaulted}, spec: {own: git, parts: [{name: a}]}}`,
		want:     []string{".spec.parts[name=a].port Webhook"},
		change:   `{spec: {parts: [{name: a, memory: 2Gi}]}}`, changed: ".spec.parts[name=a].memory",
	}
	filledByCrossplane = driftCase{
		object: "CompositeResourceDefinition/$APP",
		manifest: `{apiVersion: apiextensions.crossplane.io/v1, kind: CompositeResourceDefinition, metadata: {name: $APP}, spec: ` +
			compositeSpec("", "", "string") + `}`,
		manager: "crossplane", play: `{spec: ` + compositeSpec("thing", ", status: {type: object}", "string") + `}`,
		want: []string{".spec.claimNames.singular Crossplane crossplane",
			".spec.versions[name=v1].schema.openAPIV3Schema.properties.status Crossplane crossplane",
			".spec.versions[name=v2].schema.openAPIV3Schema.properties.status Crossplane crossplane"},
		change: `{spec: ` + compositeSpec("thing", ", status: {type: object}", "integer") + `}`, changed: ".spec.versions[name=v2].schema.openAPIV3Schema.properties.spec.type",
	}
	normalized = driftCase{
		object:   "Gadget/normalized",
		manifest: `{apiVersion: drift.example.io/v1, kind: Gadget, metadata: {name: normalized}, spec: {cpu: "0.1", every: 8760h, parts: [{name: a, memory: 3072Mi}]}}`,
		manager:  "gadgets", play: `{spec: {cpu: 100m, every: 8760h0m0s, parts: [{name: a, memory: 3Gi}]}}`,
		want:   []string{".spec.cpu Normalized gadgets", ".spec.every Normalized gadgets", ".spec.parts[name=a].memory Normalized gadgets"},
		change: `{spec: {cpu: 200m}}`, changed: ".spec.cpu",
	}
	relabelled = driftCase{
		object:   "ConfigMap/relabelled",
		manifest: `{apiVersion: v1, kind: ConfigMap, metadata: {name: relabelled, labels: {app.kubernetes.io/instance: shop}}, data: {own: git}}`,
		manager:  "operator", play: `{metadata: {labels: {app.kubernetes.io/instance: shop}}}`,
		want:   []string{`.metadata.labels."app.kubernetes.io/instance" TrackingLabel operator`},
		change: `{data: {own: edited}}`, changed: ".data.own",
	}
)

func compositeSpec(singular, added, secondType string) string {
	return fmt.Sprintf(`{claimNames: {kind: Thing, singular: %q}, versions: [{name: v1, schema: {openAPIV3Schema: {properties: {spec: {type: string}%[2]s}}}},
  {name: v2, schema: {openAPIV3Schema: {properties: {spec: {type: %[3]s}%[2]s}}}}]}`, singular, added, secondType)
}

func TestLongDriftUnderServerSideApply(t *testing.T) {
	d := newDrifter(t, calm.Join(t), filledByCrossplane, defaulted, randomSecret)
	d.edit("{template: {spec: {syncPolicy: {syncOptions: [ServerSideApply=true]}}}}")
	d.await(d.reads("ServerSideApply", "spec", "syncPolicy"))
	d.sync()

	text := d.diagnosed()
	if fix := pasted(t, text, "FleetApplication"); strings.Count(fix, ".spec.versions") != 1 || !strings.Contains(fix, ".spec.versions[]?.schema.openAPIV3Schema.properties.status\n") {
		t.Errorf("want one rule for every version, got:\n%s", fix)
	}
	d.paste(text)
	d.mend()
	d.sync()
	d.staysFixed()
}

func TestLongDriftThatNeedsFleetSettings(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=1")
	d := newDrifter(t, l, normalized, relabelled)
	d.patch(d.spoke, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: argoCDNamespace, Name: "argocd-cm"}}, "data: {application.resourceTrackingMethod: label}")
	d.push(map[string]string{"chart/values.yaml": "{}"})
	d.sync()
	d.spoke.ApplyYAML(t, d.expand(`{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: $APP, labels: {app.kubernetes.io/instance: $APP}}}`),
		"--server-side", "--field-manager=operator").Must(t)

	text := d.diagnosed("ConfigMap/copy TrackingLabel")
	d.patch(l.Hub, &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "lab"}}, pasted(t, text, "FleetEnrollment"))
	d.await(d.reads("Synced", "status", "sync", "status"))
	d.sync()
	d.staysFixed()
}

func TestLongDriftWithoutArgoCDsAPI(t *testing.T) {
	l := calm.Join(t)
	core := l.Spokes[1]
	a := ship(t, l, core.Name)
	a.edit("{template: {spec: {syncPolicy: {automated: null}}}}")
	a.await(healthy(1))
	core.Kubectl(t, "set", "image", "deployment/web", "web=web:edited", "-n", a.name).Must(t)
	a.await(driftIs([]string{"Deployment/web Unknown"}))
	if text := a.towline("drift").Stdout; !strings.Contains(text, core.Name+": the agent cannot use Argo CD's API") {
		t.Errorf("the output does not say what is missing:\n%s", text)
	}
}

func TestLongDriftIsGroupedAcrossClusters(t *testing.T) {
	t.Parallel()
	l := labtest.Start(t, "--spokes=2")
	a := newApp(t, l, "spoke-1", "spoke-2")
	a.commit(map[string]string{"v1/web.yaml": deployment("v1") + "  replicas: 1\n"})
	a.create("{template: {spec: {syncPolicy: {automated: {selfHeal: false}}}}}")
	a.await(healthy(2))
	user := newInspector(a)
	user.sees("drift", 0, "Drift on 0 of the 2 clusters")

	for i, spoke := range l.Spokes {
		l.Do(t, "argocd-api", spoke.Name)
		spoke.Kubectl(t, "patch", "deployment/web", "-n", a.name, "--subresource=scale", "--field-manager=autoscaler",
			"--type=merge", fmt.Sprintf(`--patch={"spec":{"replicas":%d}}`, i+2)).Must(t)
	}
	text := user.sees("drift", 1, ".spec.replicas\n  cause:     Controller, written by autoscaler\n  clusters:  spoke-1, spoke-2\n")
	a.patch(l.Hub, &v1alpha1.FleetApplication{ObjectMeta: a.meta()}, pasted(t, text, "FleetApplication"))
	a.await(healthy(2))

	heal := l.Break(t, "cut", "spoke-2")
	user.sees("drift", 2, "spoke-2: stale, so not asked", "Drift on 0 of the 1 cluster")
	heal()
}
