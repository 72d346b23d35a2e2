package tenancy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/apitest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var (
	server apitest.Server
	must   = hubtest.Must
)

func TestMain(m *testing.M) { apitest.Main(m, &server, "ocm", "argocd") }

// hub has one cluster, one enrollment and one Argo CD namespace, which all have the same name.
type hub struct {
	client.Client
	*Rules
	t     *testing.T
	name  string
	start func()
}

func newHub(t *testing.T) *hub {
	t.Parallel()
	h := &hub{t: t, Client: hubtest.Client(t, server.Config)}
	h.name = hubtest.Namespace(t, h)
	mgr := hubtest.Manager(t, server.Config, h.name)
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	must(t, err)
	projects, err := project.Setup(mgr, h.name)
	must(t, err)
	h.Rules, err = New(t.Context(), mgr.GetCache(), projects, view)
	must(t, err)
	h.create("towline.io/v1alpha1", "FleetCluster", `metadata: {name: $NAME, labels: {towline.io/enrollment: $NAME}}`)
	h.start = func() {
		hubtest.Start(t, mgr)
		must(t, h.WaitForSync(t.Context()))
	}
	return h
}

func (h *hub) json(text string) []byte {
	converted, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "$NAME", h.name)))
	must(h.t, err)
	return converted
}

func (h *hub) create(version, kind, text string) client.Object {
	object := &unstructured.Unstructured{}
	must(h.t, object.UnmarshalJSON(h.json(fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", version, kind, text))))
	must(h.t, h.Create(h.t.Context(), object))
	return object
}

func (h *hub) enroll() client.Object {
	return h.create("towline.io/v1alpha1", "FleetEnrollment",
		`metadata: {name: $NAME, namespace: $NAME}, spec: {placementRef: {name: all}, argoCD: {namespace: gitops}}`)
}

func (h *hub) project(name, team, namespace string) client.Object {
	return h.create("argoproj.io/v1alpha1", "AppProject", fmt.Sprintf(
		`metadata: {name: %s, namespace: $NAME}, spec: {sourceNamespaces: [%s], destinations: [{server: "*", namespace: %q}]}`, name, team, namespace))
}

func (h *hub) ask(team, spec string) v1alpha1.Outcome {
	return h.Permit(team, h.name, &towlinev1.Apply{Spec: h.json(spec)})
}

// answers compares "State Layer: Message" with a fragment, or the outcome with the zero value if that is empty.
func answers(got v1alpha1.Outcome, want string) error {
	if (want == "") != (got.State == "") || !strings.Contains(fmt.Sprintf("%s %s: %s", got.State, got.Layer, got.Message), want) {
		return fmt.Errorf("got %+v, want %q", got, want)
	}
	return nil
}

func TestPermit(t *testing.T) {
	h := newHub(t)
	h.enroll()
	h.project("shop", "shop", "*")
	h.project("bank", "bank", "vault")
	h.project("platform", "platform", "gitops")
	h.project("default", "", "*")
	h.start()

	const noProject = "Failed Project: the hub has no AppProject"
	for _, c := range []struct{ team, spec, want string }{
		{"shop", `{project: shop, destination: {namespace: orders}}`, ""},
		{"shop", `{project: shop}`, ""},
		{"shop", `{project: bank, destination: {namespace: vault}}`, noProject},
		{"shop", `{project: missing}`, noProject},
		{"shop", `{}`, noProject + ` "default"`},
		{"shop", `{project: null}`, noProject + ` "default"`},
		{"shop", `{Project: shop}`, noProject + ` "default"`},
		{"shop", `{project: [shop]}`, "Failed Spec: "},
		{"shop", `{project: shop, destination: {namespace: 7}}`, "Failed Spec: "},
		{"shop", `{project: shop, destination: {namespace: gitops}}`, "Failed Project: namespace gitops is reserved"},
		{"shop", `{project: shop, destination: {namespace: open-cluster-management-agent-addon}}`, "is reserved"},
		{"bank", `{project: bank, destination: {namespace: orders}}`, `Failed Project: the destinations of the hub's AppProject "bank"`},
		{"platform", `{project: platform, destination: {namespace: gitops}}`, ""},
		{h.name, `{project: bank, destination: {namespace: vault}}`, ""},
		{h.name, `{project: bank, destination: {namespace: orders}}`, "do not allow"},
		{h.name, `{destination: {namespace: gitops}}`, "is reserved"},
	} {
		if err := answers(h.ask(c.team, c.spec), c.want); err != nil {
			t.Errorf("%s, %s: %v", c.team, c.spec, err)
		}
	}
}

// TestChangesTakeEffectAtOnce asks again only when woken, as the controller does.
func TestChangesTakeEffectAtOnce(t *testing.T) {
	h := newHub(t)
	var mu sync.Mutex
	var seen v1alpha1.Outcome
	h.Subscribe(func() {
		mu.Lock()
		defer mu.Unlock()
		seen = h.ask("shop", `{project: shop, destination: {namespace: agents}}`)
	})
	comesTo := func(want string) {
		t.Helper()
		apitest.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			return answers(seen, want)
		})
	}
	h.start()
	comesTo("no AppProject")
	shop := h.project("shop", "shop", "*")
	comesTo("Progressing : the cluster's FleetEnrollment is missing")
	enrollment := h.enroll()
	comesTo("")

	addon := h.create("addon.open-cluster-management.io/v1beta1", "ManagedClusterAddOn", `metadata: {name: towline, namespace: $NAME}, spec: {}`)
	must(t, h.Status().Patch(t.Context(), addon, client.RawPatch(types.MergePatchType, h.json(`status: {namespace: agents}`))))
	comesTo("is reserved")

	// A restore takes these away for a while.
	must(t, errors.Join(h.Delete(t.Context(), addon), h.Delete(t.Context(), enrollment), h.Delete(t.Context(), shop)))
	comesTo("no AppProject")
	h.project("shop", "shop", "*")
	comesTo("is reserved")
}

func TestWaitsForTheFirstRead(t *testing.T) {
	h := newHub(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := h.WaitForSync(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
