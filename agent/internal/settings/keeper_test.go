package settings

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/standing"
	"towline.io/towline/internal/apitest"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	applied = pb.SettingsState_SETTINGS_STATE_APPLIED
	failed  = pb.SettingsState_SETTINGS_STATE_FAILED
	skipped = pb.SettingsState_SETTINGS_STATE_SKIPPED
	pending = pb.SettingsState_SETTINGS_STATE_UNSPECIFIED

	health, other = "resource.customizations.health.A", "resource.customizations.health.B"
)

type keys = map[string]string

var server = apitest.Server{Spoke: true}

func TestMain(m *testing.M) { apitest.Main(m, &server) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster has an agent with just the rights that the addon renders. A test plays the operator's part.
type cluster struct {
	t      *testing.T
	admin  client.Client
	keeper *Keeper
	report *pb.SettingsReport
	// enrollment and sequence are those of the settings that give sends.
	enrollment string
	sequence   int64
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, enrollment: "all", sequence: 1}
	var err error
	c.admin, err = client.New(server.Config, client.Options{})
	must(t, err)
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "testdata", "argocd", "settings.yaml"))
	must(t, err)
	var rendered struct{ Manifests []*unstructured.Unstructured }
	must(t, yaml.Unmarshal(text, &rendered))
	namespace := c.parse("{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}")
	for _, object := range append([]*unstructured.Unstructured{namespace}, rendered.Manifests...) {
		must(t, client.IgnoreAlreadyExists(c.admin.Create(t.Context(), object)))
	}
	must(t, client.IgnoreNotFound(c.admin.Delete(t.Context(), c.configMap())))

	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = "system:serviceaccount:settings:towline-agent"
	clients, err := kube.New(config, "settings", "argocd")
	must(t, err)
	c.keeper = New(clients, "argocd", func(r *pb.SettingsReport) { c.report = r }, slog.New(slog.DiscardHandler))
	c.keeper.Stand(standing.Standing{})
	c.keeper.Configure(&pb.ArgoCDSettings{Digest: "none"})
	apitest.Eventually(t, func() error { // until the authorizer knows the Role
		if c.keeper.reconcile(t.Context()); c.report.State != failed || !strings.Contains(c.report.Message, "not found") {
			return fmt.Errorf("with no argocd-cm, the report is %v", c.report)
		}
		return nil
	})
	must(t, c.admin.Create(t.Context(), c.configMap()))
	return c
}

func (c *cluster) parse(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	must(c.t, yaml.Unmarshal([]byte(text), object))
	return object
}

func (c *cluster) configMap() *unstructured.Unstructured {
	return c.parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: argocd, name: argocd-cm}}")
}

func (c *cluster) patch(object client.Object, text string) {
	c.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	must(c.t, err)
	must(c.t, c.admin.Patch(c.t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

func (c *cluster) give(wanted keys, state pb.SettingsState, message string) {
	c.t.Helper()
	digest := fmt.Sprint(wanted)
	c.keeper.Configure(&pb.ArgoCDSettings{Digest: digest, Keys: wanted, Enrollment: c.enrollment, Sequence: c.sequence})
	c.keeper.reconcile(c.t.Context())
	if r := c.report; r.Digest != digest || r.Enrollment != c.enrollment || r.Sequence != c.sequence || r.State != state || !strings.Contains(r.Message, message) {
		c.t.Fatalf("the report is %v, want %s and %q", r, state, message)
	}
}

// holds returns the object's resourceVersion.
func (c *cluster) holds(object *unstructured.Unstructured, want keys, path ...string) string {
	c.t.Helper()
	must(c.t, c.admin.Get(c.t.Context(), client.ObjectKeyFromObject(object), object))
	if got, _, _ := unstructured.NestedStringMap(object.Object, path...); !maps.Equal(got, want) {
		c.t.Fatalf("%s has %v at %v, want %v", object.GetKind(), got, path, want)
	}
	return object.GetResourceVersion()
}

func TestOnlyItsOwnKeysChange(t *testing.T) {
	c := newCluster(t)
	config := c.configMap()
	c.patch(config, "data: {url: theirs, "+other+": theirs, "+keyTracking+": label}")
	original := keys{"url": "theirs", other: "theirs", keyTracking: "label"}

	c.give(keys{health: "ours", other: "ours"}, failed, "key "+other+" is already set")
	c.give(keys{health: "ours", "oidc.config": "ours"}, failed, `does not write key "oidc.config"`)
	c.holds(config, original, "data")

	wanted := keys{health: "ours", other: "theirs", keyTracking: "annotation"}
	both := keys{"url": "theirs", health: "ours", other: "theirs", keyTracking: "annotation"}
	c.give(wanted, applied, "ConfigMap argocd/argocd-cm")
	version := c.holds(config, both, "data")
	c.give(wanted, applied, "")
	if c.holds(config, both, "data") != version {
		t.Error("settings that were in place were written again")
	}

	c.patch(config, "data: {"+health+": edited, "+keyTracking+": null}")
	c.keeper.reconcile(t.Context())
	c.holds(config, both, "data")

	c.keeper.Configure(&pb.ArgoCDSettings{})
	c.keeper.reconcile(t.Context())
	c.holds(config, both, "data")

	c.give(nil, applied, "")
	c.holds(config, original, "data")
	c.holds(config, keys{annotationVersion: "all/1"}, "metadata", "annotations")
}

func TestSettingsNeverGoBackwards(t *testing.T) {
	c := newCluster(t)
	give := func(sequence int64, wanted keys, state pb.SettingsState, message string, then keys) {
		t.Helper()
		// As after a restart, only the cluster remembers.
		c.keeper, c.sequence = &Keeper{place: c.keeper.place, report: c.keeper.report, log: c.keeper.log}, sequence
		c.give(wanted, state, message)
		c.holds(c.configMap(), then, "data")
	}
	a, b := keys{health: "a"}, keys{health: "b"}
	give(2, b, applied, "", b)
	give(1, a, failed, "has newer settings", b)
	give(4, b, applied, "", b)
	give(2, b, applied, "", b)
	give(3, a, failed, "has newer settings", b)
	give(5, nil, applied, "", nil)
	give(4, b, failed, "has newer settings", nil)
	c.enrollment = "another"
	give(1, a, applied, "", a)

	c.keeper.Configure(&pb.ArgoCDSettings{Digest: c.report.Digest, Keys: a, Enrollment: c.enrollment, Sequence: 2})
	if c.report.State != applied || c.report.Sequence != 2 {
		t.Errorf("after a new sequence alone, the report is %v", c.report)
	}
}

func TestASparedClusterIsNotWritten(t *testing.T) {
	c := newCluster(t)
	c.keeper.Stand(standing.Standing{Suspension: "suspended"})
	c.give(keys{health: "ours"}, skipped, "suspended")
	c.keeper.Stand(standing.Standing{Autonomous: true})
	c.give(keys{health: "ours"}, skipped, "autonomous")
	c.holds(c.configMap(), nil, "data")
}

func TestAnAbsentAPIServerFailsNoSettings(t *testing.T) {
	c := newCluster(t)
	config := rest.CopyConfig(server.Config)
	config.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }
	clients, err := kube.New(config, "settings", "argocd")
	must(t, err)
	c.keeper.place = New(clients, "argocd", nil, nil).place
	c.give(keys{health: "a"}, pending, "connection refused")
}

func TestAnOperatorsInstanceIsWrittenInstead(t *testing.T) {
	_, err := envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{
		Paths: []string{filepath.Join("..", "gitops", "testdata", "argocds.yaml")}, MaxTime: server.Env.CRDInstallOptions.MaxTime,
	})
	must(t, err)
	c := newCluster(t)
	config := c.configMap()
	instance := c.parse("{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, metadata: {namespace: argocd, name: main}, spec: {extraConfig: {url: theirs}}}")
	// The API server would hold a create for 2 s, since the CRD is new.
	must(t, c.admin.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(instance), client.FieldOwner("test")))
	// The operator makes these two keys from the instance's typed fields.
	c.patch(config, `{metadata: {ownerReferences: [{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, name: main, uid: any}]},
		data: {`+other+`: typed, `+keyTracking+`: label}}`)

	c.give(keys{other: "ours"}, failed, "already set")
	wanted := keys{health: "ours", keyTracking: "annotation"}
	c.give(wanted, pending, "waiting for its operator")
	c.give(wanted, pending, "waiting for its operator")
	c.holds(instance, keys{"url": "theirs", health: "ours", keyTracking: "annotation"}, "spec", "extraConfig")
	c.holds(config, keys{other: "typed", keyTracking: "label"}, "data")

	c.patch(config, "data: {"+health+": ours, "+keyTracking+": annotation}")
	c.give(wanted, applied, "ArgoCD argocd/main")

	c.give(nil, pending, "")
	c.holds(instance, keys{"url": "theirs"}, "spec", "extraConfig")
}
