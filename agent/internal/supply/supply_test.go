package supply

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/spoke"
	"towline.io/towline/internal/apitest"
	pb "towline.io/towline/proto/towline/v1"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "argocd") }

var orders = argo.Needs{Project: "shop", Repositories: []string{"https://git.invalid/Orders.git"}}

// cluster runs a Keeper in a namespace of its own, and stands in for the spoke.
type cluster struct {
	*testing.T
	*Keeper
	namespace string
	stop      func()

	state  sync.Mutex
	stance spoke.Stance
	uses   []argo.Needs
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{T: t, namespace: strings.ToLower(t.Name()), uses: []argo.Needs{orders}}
	_, err := dynamic.NewForConfigOrDie(server.Config).Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}).Create(t.Context(),
		&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": c.namespace}}}, metav1.CreateOptions{})
	c.must(err)
	c.start()
	t.Cleanup(func() { c.stop() })
	return c
}

func (c *cluster) start() {
	var err error
	c.Keeper, err = New(server.Config, Options{Namespace: "agent", ArgoCDNamespace: c.namespace}, c, link.NewOutbox(), slog.New(slog.DiscardHandler))
	c.must(err)
	ctx, cancel := context.WithCancel(c.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Keeper.Run(ctx) })
	c.stop = func() { cancel(); running.Wait() }
}

func (c *cluster) Listed() <-chan struct{} {
	listed := make(chan struct{})
	close(listed)
	return listed
}

func (c *cluster) Stance() spoke.Stance {
	c.state.Lock()
	defer c.state.Unlock()
	return c.stance
}

func (c *cluster) Uses() []argo.Needs {
	c.state.Lock()
	defer c.state.Unlock()
	return c.uses
}

func (*cluster) Wake() {}

func (c *cluster) set(stance spoke.Stance, uses ...argo.Needs) {
	c.state.Lock()
	defer c.state.Unlock()
	c.stance, c.uses = stance, uses
	c.Changed()
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) send(supplies ...*pb.Supply) { c.Supply(&pb.Supplies{Supplies: supplies}) }

func shop(spec string) *pb.Supply {
	return &pb.Supply{Kind: project, Name: "shop", Digest: fmt.Sprint(len(spec)), Action: &pb.Supply_Project{Project: &pb.Project{Spec: []byte(spec)}}}
}

func described(text string) *pb.Supply { return shop(`{"description":"` + text + `"}`) }

func password(text string) *pb.Supply {
	data := map[string][]byte{"project": []byte("shop"), "url": []byte("https://git.invalid/orders"), "password": []byte(text)}
	return &pb.Supply{Kind: repository, Name: "git", Digest: text, Action: &pb.Supply_Repository{Repository: &pb.Repository{Data: data}}}
}

func withdrawn(s *pb.Supply, atOnce bool) *pb.Supply {
	return &pb.Supply{Kind: s.Kind, Name: s.Name, Action: &pb.Supply_Withdrawal{Withdrawal: &pb.Withdrawal{AtOnce: atOnce}}}
}

func (c *cluster) patch(kind pb.SupplyKind, name, patch string) {
	c.Helper()
	_, err := c.shelves[kind].client.Patch(c.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.must(err)
}

// shows compares the project's description and the Secret's password, in base64. An object that is missing has none.
func (c *cluster) shows(want string) func() error {
	return func() error {
		var got []string
		for _, field := range []struct {
			key
			path []string
		}{{key{project, "shop"}, []string{"spec", "description"}}, {key{repository, "git"}, []string{"data", "password"}}} {
			live, err := c.shelves[field.kind].get(c.Context(), field.name)
			if err != nil {
				return err
			}
			if live != nil {
				value, _, _ := unstructured.NestedString(live.Object, field.path...)
				got = append(got, value)
			}
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("the cluster has %q, want %q", got, want)
		}
		return nil
	}
}

func (c *cluster) comesTo(want string) { c.Helper(); apitest.Eventually(c, c.shows(want)) }

func (c *cluster) stays(want string) {
	c.Helper()
	time.Sleep(3 * headStart)
	c.must(c.shows(want)())
}

func (c *cluster) says(layer pb.Layer, fragment string) (lack judge.Verdict) {
	c.Helper()
	apitest.Eventually(c, func() error {
		if lack = c.Lacks(orders); lack.Layer != layer || !strings.Contains(lack.Message, fragment) || fragment == "" && lack != (judge.Verdict{}) {
			return fmt.Errorf("lacks %+v", lack)
		}
		return nil
	})
	return lack
}

func (c *cluster) opens() { c.Helper(); c.says(0, "") }

func (c *cluster) stocked() {
	c.Helper()
	c.send(password("one"), described("hub"))
	c.opens()
	c.must(c.shows("hub b25l")())
}

func TestLocalChangesAreUndoneAfterARestartWithNoHub(t *testing.T) {
	c := newCluster(t)
	c.says(0, "waiting for the hub to send AppProject shop")
	c.stocked()
	c.stop()
	c.start()
	c.opens()
	var digests []string
	for _, held := range c.outbox.Snapshot().GetStock().GetHeld() {
		digests = append(digests, held.Digest)
	}
	if slices.Sort(digests); !slices.Equal(digests, []string{described("hub").Digest, "one"}) {
		t.Errorf("says that it holds %q", digests)
	}

	c.patch(project, "shop", `{"spec":{"description":"local"}}`)
	c.must(c.shelves[repository].client.Delete(t.Context(), "git", metav1.DeleteOptions{}))
	c.comesTo("hub b25l")
}

func TestAProjectEditedWhileTheAgentWasDownIsNotTrusted(t *testing.T) {
	c := newCluster(t)
	c.stocked()
	c.stop()
	c.patch(project, "shop", `{"spec":{"description":"local"}}`)
	c.start()
	c.says(0, "was edited")
	for _, held := range c.outbox.Snapshot().GetStock().GetHeld() {
		if held.Kind == project && held.Digest != "" {
			t.Errorf("says that it holds %v", held)
		}
	}
	c.stocked()
}

func TestAWithdrawalWaitsAndLapses(t *testing.T) {
	c := newCluster(t)
	c.stocked()
	both := []*pb.Supply{withdrawn(described(""), false), withdrawn(password(""), false)}
	c.send(both...)
	c.stays("hub b25l")

	c.outbox.Snapshot()
	c.set(spoke.Stance{}, argo.Needs{Project: "shop"})
	c.stays("hub b25l")
	c.send(both...)
	c.comesTo("hub")
	c.set(spoke.Stance{})
	c.comesTo("")
	c.stays("")
}

func TestARevocationDoesNotWait(t *testing.T) {
	c := newCluster(t)
	c.stocked()
	c.send(withdrawn(password(""), true))
	c.comesTo("hub")
}

func TestNothingIsWrittenWhileSuspendedOrReleased(t *testing.T) {
	c := newCluster(t)
	c.stocked()
	c.set(spoke.Stance{Suspended: true})
	c.send(described("newer"), withdrawn(password(""), true))
	c.stays("hub b25l")
	c.set(spoke.Stance{})
	c.comesTo("newer")

	c.Release()
	c.patch(project, "shop", `{"spec":{"description":"local"}}`)
	c.stays("local")
}

func TestTheClustersOwnProjectIsLeftAlone(t *testing.T) {
	c := newCluster(t)
	_, err := c.shelves[project].client.Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": map[string]any{"name": "shop"}, "spec": map[string]any{"description": "own"},
	}}, metav1.CreateOptions{})
	c.must(err)
	c.send(described("hub"), password("one"))
	c.says(pb.Layer_LAYER_CONFLICT, "its own AppProject shop")
	c.stays("own")

	allowing := described("hub")
	allowing.GetProject().AllowLocal = true
	c.send(allowing)
	c.opens()
	c.must(c.shows("own b25l")())

	c.set(spoke.Stance{})
	c.send(withdrawn(allowing, false), withdrawn(password(""), false))
	c.comesTo("own")
	c.stays("own")

	c.patch(project, "shop", `{"metadata":{"labels":{"towline.io/supplied":"true"}}}`)
	c.stocked()
}

func TestRefusalsAreShownAndQuoteNoSecret(t *testing.T) {
	c := newCluster(t)
	c.stocked()
	c.send(shop(`{"clusterResourceWhitelist":[{"group":"","kind":"Namespace","fromANewerArgoCD":"x"}]}`), password("two"))
	c.says(pb.Layer_LAYER_PROJECT, "has no field spec.clusterResourceWhitelist[0].fromANewerArgoCD")
	c.comesTo("hub dHdv")

	bad := password("three")
	bad.GetRepository().Data["hunter 2"] = nil
	c.send(described("hub"), bad)
	if lack := c.says(pb.Layer_LAYER_REPOSITORY, "Invalid"); strings.Contains(lack.Message, "hunter") {
		t.Errorf("quotes the Secret: %s", lack.Message)
	}
}

func TestOnlyANameOpensAReservedNamespace(t *testing.T) {
	got := projectContent(shop(`{"destinations":[{"namespace":"*"},{"namespace":"agent"}]}`), []string{"argocd", "agent"}).body
	if want := `{"destinations":[{"namespace":"*"},{"namespace":"agent"},{"namespace":"argocd","server":"!**"}]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
