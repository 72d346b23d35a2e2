package supply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/pin"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var apiServer apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &apiServer, "ocm", "argocd") }

// hub has a project "shop" for the namespace of that name, and a repo-creds Secret for it.
type hub struct {
	*testing.T
	admin           client.Client
	namespace       string
	topic           *Topic
	project, secret *unstructured.Unstructured
}

func newHub(t *testing.T) *hub {
	t.Parallel()
	h := &hub{T: t, admin: hubtest.Client(t, apiServer.Config)}
	namespace := hubtest.Namespace(t, h.admin)
	h.namespace = namespace
	h.project = h.create(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: shop}, spec: {sourceNamespaces: [shop], sourceRepos: ["*"]}}`)
	h.secret = h.create(`{apiVersion: v1, kind: Secret, stringData: {url: "https://git.invalid", project: shop, password: one},
  metadata: {name: git, labels: {argocd.argoproj.io/secret-type: repo-creds, towline.io/travel: "true"}}}`)

	mgr := hubtest.Manager(t, apiServer.Config, namespace)
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	hubtest.Must(t, err)
	projects, err := project.Setup(mgr, namespace)
	hubtest.Must(t, err)
	secrets, err := pin.SetupSecrets(mgr, namespace)
	hubtest.Must(t, err)
	h.topic, err = Setup(t.Context(), mgr, Options{Fleet: view, Projects: projects, Secrets: secrets})
	hubtest.Must(t, err)
	hubtest.Start(t, mgr)
	apitest.Eventually(t, func() error { _, err := projects.Read(); return err })
	apitest.Eventually(t, func() error { _, err := secrets.Read(); return err })
	return h
}

func (h *hub) create(text string) *unstructured.Unstructured {
	h.Helper()
	object := &unstructured.Unstructured{}
	hubtest.Must(h, yaml.Unmarshal([]byte(text), object))
	object.SetNamespace(h.namespace)
	hubtest.Must(h, h.admin.Create(h.Context(), object))
	return object
}

// bare adds a repository Secret with no credentials, and waits until the hub has it.
func (h *hub) bare() *unstructured.Unstructured {
	h.Helper()
	defer h.settles(1, 2)
	return h.create(`{apiVersion: v1, kind: Secret, stringData: {url: "https://git.invalid/orders", project: shop},
  metadata: {name: bare, labels: {argocd.argoproj.io/secret-type: repository, towline.io/travel: "true"}}}`)
}

func (h *hub) remove(object client.Object) {
	h.Helper()
	hubtest.Must(h, h.admin.Delete(h.Context(), object))
}

// settles waits until the hub has so many of each, and works from them.
func (h *hub) settles(wantProjects, wantSecrets int) {
	h.Helper()
	apitest.Eventually(h, func() error {
		projects, _ := h.topic.Projects.Read()
		if secrets, _ := h.topic.Secrets.Read(); len(projects) != wantProjects || len(secrets) != wantSecrets {
			return fmt.Errorf("the hub has %d projects and %d Secrets", len(projects), len(secrets))
		}
		return nil
	})
	h.topic.settingsChanged()
}

func (h *hub) patch(object client.Object, text string) {
	h.Helper()
	patch, err := yaml.YAMLToJSON([]byte(text))
	hubtest.Must(h, err)
	hubtest.Must(h, h.admin.Patch(h.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

// agent is the far end of one stream.
type agent struct {
	*testing.T
	*exchange
	woken atomic.Bool
	stock []*towlinev1.Held
}

func (h *hub) connect(cluster string, stock ...*towlinev1.Held) *agent {
	a := &agent{T: h.T}
	a.exchange = h.topic.Open(cluster, func() { a.woken.Store(true) }).(*exchange)
	hubtest.Must(h, a.Absorb(&towlinev1.Status{Stock: &towlinev1.Stock{Held: stock}}))
	return a
}

// stocked returns an agent that has been sent what one app needs.
func (h *hub) stocked() *agent {
	h.Helper()
	a := h.connect("edge")
	a.Follow(orders("shop/a"), true)
	a.gets("one project")
	return a
}

func orders(apps ...string) map[string]*towlinev1.Apply {
	all := map[string]*towlinev1.Apply{}
	for _, app := range apps {
		all[app] = &towlinev1.Apply{Digest: "d", Spec: []byte(`{"project":"shop","sources":[{"repoURL":"https://git.invalid/orders"}]}`)}
	}
	return all
}

func (a *agent) receive() string {
	var batch towlinev1.Orders
	var words []string
	a.Fill(&batch)
	for _, s := range batch.GetSupplies().GetSupplies() {
		a.stock = append(a.stock, &towlinev1.Held{Kind: s.Kind, Name: s.Name, Digest: s.Digest})
		switch {
		case s.GetWithdrawal().GetAtOnce():
			words = append(words, "revoke")
		case s.GetWithdrawal() != nil:
			words = append(words, "withdraw")
		case s.GetProject().GetProblem() != "":
			words = append(words, "problem")
		case s.GetProject() != nil:
			words = append(words, "project")
		default:
			words = append(words, cmp.Or(string(s.GetRepository().GetData()["password"]), "bare"))
		}
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func (a *agent) gets(want string) {
	a.Helper()
	if got := a.receive(); got != want {
		a.Fatalf("was sent %q, want %q", got, want)
	}
}

// awaits reads only when woken, as a stream does.
func (a *agent) awaits(want string) {
	a.Helper()
	var words []string
	apitest.Eventually(a, func() error {
		if a.woken.Swap(false) {
			words = append(words, strings.Fields(a.receive())...)
		}
		slices.Sort(words)
		if got := strings.Join(words, " "); got != want {
			return fmt.Errorf("was sent %q, want %q", got, want)
		}
		return nil
	})
}

func TestSuppliesFollowEditsAndAreSentOnce(t *testing.T) {
	h := newHub(t)
	a, idle := h.connect("edge"), h.connect("idle")
	a.Follow(orders("shop/a", "shop/b"), true)
	a.gets("one project")
	a.gets("")

	again := h.connect("edge", a.stock...)
	again.Follow(nil, false)
	again.gets("")
	again.Follow(orders("shop/a"), true)
	again.gets("")

	h.patch(h.secret, "stringData: {password: two}")
	a.awaits("two")
	h.patch(h.project, "spec: {sourceNamespaces: [], description: narrower}")
	a.awaits("project")
	h.patch(h.project, "spec: {sourceRepos: ['*', "+strings.Repeat("x", maxProjectBytes)+"]}")
	a.awaits("problem")
	if idle.woken.Load() {
		t.Error("a cluster that needs nothing was woken")
	}

	a.Follow(map[string]*towlinev1.Apply{"shop/a": nil}, true)
	a.gets("")
	a.Follow(map[string]*towlinev1.Apply{"shop/b": nil}, true)
	a.gets("withdraw withdraw")
	a.gets("")
}

const (
	revoking  = `metadata: {labels: {towline.io/travel: "false"}}`
	narrowing = "spec: {sourceRepos: [https://other.invalid]}"
)

func TestAbsenceTakesNothingBack(t *testing.T) {
	h := newHub(t)
	a := h.stocked()
	h.remove(h.secret)
	h.settles(1, 0)
	a.gets("")
	h.remove(h.project)
	h.settles(0, 0)
	a.gets("")
}

func TestAbsenceErasesNoPassword(t *testing.T) {
	h := newHub(t)
	h.bare()
	a := h.stocked()
	h.remove(h.secret)
	h.settles(1, 1)
	a.gets("")
	again, fresh := h.connect("edge", a.stock...), h.connect("fresh")
	again.Follow(orders("shop/a"), true)
	again.gets("")
	fresh.Follow(orders("shop/a"), true)
	fresh.gets("bare project")

	h.create(`{apiVersion: v1, kind: Secret, stringData: {url: "https://git.invalid", project: shop},
  metadata: {name: git, labels: {argocd.argoproj.io/secret-type: repo-creds, towline.io/travel: "false"}}}`)
	a.awaits("bare")
}

func TestAbsenceKeepsARepositoryThatOnlyItsSecretAllowed(t *testing.T) {
	h := newHub(t)
	bare, a := h.bare(), h.stocked()
	h.patch(h.project, narrowing)
	a.awaits("one project")
	h.remove(bare)
	h.remove(h.secret)
	h.settles(1, 0)
	a.gets("")
	h.patch(h.project, `spec: {sourceRepos: ["!https://git.invalid/*"]}`)
	a.awaits("project revoke")
}

func TestRevocationReachesWhatTheHubNoLongerGives(t *testing.T) {
	offboard := func(h *hub, a *agent) {
		h.patch(h.project, "spec: {sourceNamespaces: [], description: closed}")
		a.awaits("project")
	}
	deleteProject := func(h *hub, _ *agent) { h.remove(h.project); h.settles(0, 1) }
	deleteSecret := func(h *hub, _ *agent) { h.remove(h.secret); h.settles(1, 0) }
	borrowAndOffboard := func(h *hub, a *agent) { h.bare(); offboard(h, a) }
	withdraw := func(_ *hub, a *agent) {
		a.Follow(map[string]*towlinev1.Apply{"shop/a": nil}, true)
		a.gets("withdraw withdraw")
	}
	for name, c := range map[string]struct {
		first  func(*hub, *agent)
		narrow bool
		want   string
	}{
		"offboarded, labelled":        {offboard, false, "revoke"},
		"offboarded, narrowed":        {offboard, true, "project revoke"},
		"offboarded, lender labelled": {borrowAndOffboard, false, "revoke"},
		"project deleted, labelled":   {deleteProject, false, "revoke"},
		"Secret deleted, narrowed":    {deleteSecret, true, "project revoke"},
		"withdrawn, labelled":         {withdraw, false, "revoke"},
		"withdrawn, narrowed":         {withdraw, true, "revoke"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			a := h.stocked()
			c.first(h, a)
			a.gets("")
			if c.narrow {
				h.patch(h.project, narrowing)
			} else {
				h.patch(h.secret, revoking)
			}
			a.awaits(c.want)
			a.gets("")
		})
	}
}

func TestWhatWasWithdrawnIsSentAgain(t *testing.T) {
	a := newHub(t).stocked()
	a.Follow(map[string]*towlinev1.Apply{"shop/a": nil}, true)
	a.gets("withdraw withdraw")
	a.Follow(orders("shop/a"), true)
	a.gets("one project")
}

func TestAWithdrawalDoesNotReplaceARevocation(t *testing.T) {
	h := newHub(t)
	a, witness := h.stocked(), h.stocked()
	h.patch(h.secret, revoking)
	witness.awaits("revoke")
	a.Follow(map[string]*towlinev1.Apply{"shop/a": nil}, true)
	a.gets("revoke withdraw")
}

func TestRevocation(t *testing.T) {
	h := newHub(t)
	a := h.stocked()
	h.patch(h.secret, revoking)
	a.awaits("revoke")
	h.patch(h.secret, `metadata: {labels: {towline.io/travel: "true"}}`)
	a.awaits("one")
	h.patch(h.project, narrowing)
	a.awaits("project revoke")
}

func TestWhoIsSentNothing(t *testing.T) {
	h := newHub(t)
	stranger := h.connect("edge")
	stranger.Follow(orders("bank/a"), true)
	stranger.gets("")

	locked := h.connect("locked")
	hubtest.Must(t, locked.Absorb(&towlinev1.Status{Standing: &towlinev1.Standing{Mode: towlinev1.Mode_MODE_AUTONOMOUS, Locked: true}}))
	locked.Follow(orders("shop/a"), true)
	locked.gets("")

	cluster := &v1alpha1.FleetCluster{Spec: v1alpha1.FleetClusterSpec{Mode: v1alpha1.ModeAutonomous}}
	cluster.Name = h.project.GetNamespace()
	hubtest.Must(t, h.admin.Create(t.Context(), cluster))
	apitest.Eventually(t, func() error {
		if !h.topic.Fleet.Cluster(cluster.Name).Autonomous() {
			return fmt.Errorf("%s is not yet autonomous", cluster.Name)
		}
		return nil
	})
	autonomous := h.connect(cluster.Name)
	autonomous.Follow(orders("shop/a"), true)
	autonomous.gets("")
	h.patch(cluster, "spec: {mode: Managed}")
	autonomous.awaits("one project")
}

func TestStockIsBounded(t *testing.T) {
	var many []*towlinev1.Held
	for i := range wire.MaxSupplies + 1 {
		many = append(many, &towlinev1.Held{Name: fmt.Sprint(i)})
	}
	for _, stock := range [][]*towlinev1.Held{many, {{Name: strings.Repeat("n", 254)}}, {{Digest: strings.Repeat("d", 65)}}} {
		e := &exchange{held: map[key]string{}}
		if _, err := e.absorb(&towlinev1.Status{Stock: &towlinev1.Stock{Held: stock}}); err == nil {
			t.Errorf("took a stock of %d that begins with %v", len(stock), stock[0])
		}
	}
}
