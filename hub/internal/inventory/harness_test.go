package inventory

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/argocd"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/internal/apitest"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

var (
	api  apitest.Server
	must = hubtest.Must
)

// The server starts without Argo CD's CRDs.
func TestMain(m *testing.M) { apitest.Main(m, &api, "ocm") }

func startReplica(t *testing.T, name string) *Topic {
	mgr := hubtest.Manager(t, api.Config, "default")
	view, err := fleet.NewView(t.Context(), mgr.GetCache(), func(string) bool { return true })
	must(t, err)
	topic, err := Setup(t.Context(), mgr, Options{Replica: name, Fleet: view})
	must(t, err)
	hubtest.Start(t, mgr)
	return topic
}

// site is an autonomous cluster. It plays the parts of the agent and of the stream.
type site struct {
	client.Client
	t    *testing.T
	name string

	mu       sync.Mutex
	exchange stream.Exchange
	apps     map[string]*towlinev1.Application
	// asked counts the whole Applications that were asked for.
	asked int
}

func newSite(t *testing.T, apps ...string) *site {
	s := &site{Client: hubtest.Client(t, api.Config), t: t, apps: map[string]*towlinev1.Application{}}
	s.name = hubtest.Namespace(t, s)
	must(t, s.Create(t.Context(), &v1alpha1.FleetCluster{
		ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: map[string]string{v1alpha1.LabelEnrollment: "all"}},
		Spec:       v1alpha1.FleetClusterSpec{Mode: v1alpha1.ModeAutonomous},
	}))
	for _, name := range apps {
		s.apps[name] = version(name, "v1")
	}
	return s
}

func version(name, revision string) *towlinev1.Application {
	return &towlinev1.Application{
		Name: name, Digest: revision, Project: "shop", Destination: "https://kubernetes.default.svc", Namespace: "orders",
		Sources: []*towlinev1.Source{{RepoUrl: "https://git.example.com/orders.git", Path: "web"}}, Automation: &towlinev1.Automation{},
		Status: &towlinev1.ApplicationStatus{
			Sync: "Synced", Health: "Healthy", Revisions: []string{revision},
			Conditions: []*towlinev1.Condition{{Type: "OrphanedResourceWarning", Message: "one"}},
			Operation:  &towlinev1.Operation{Phase: "Succeeded", Started: 1, Finished: 2, Revisions: []string{revision}},
			Resources:  []*towlinev1.Resource{{Kind: "Service", Name: "web", Sync: "Synced", Health: "Healthy"}},
		},
	}
}

func entryOf(whole *towlinev1.Application) *towlinev1.Entry {
	return &towlinev1.Entry{Name: whole.Name, Digest: whole.Digest, Sync: whole.Status.Sync, Health: whole.Status.Health}
}

// open starts a stream that has listed nothing.
func (s *site) open(topic *Topic) {
	wake := make(chan struct{}, 1)
	wake <- struct{}{}
	exchange := topic.Open(s.name, func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	s.exchange = exchange
	ctx := s.t.Context()
	context.AfterFunc(ctx, exchange.Close)
	go func() {
		for {
			select {
			case <-wake:
				s.answer(exchange)
			case <-ctx.Done():
				return
			}
		}
	}()
	s.setStatus(topic.Replica, metav1.ConditionTrue, time.Time{})
}

func (s *site) answer(exchange stream.Exchange) {
	var batch towlinev1.Orders
	exchange.Fill(&batch)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range batch.Wanted.GetApplications() {
		if s.asked++; s.apps[name] == nil {
			continue
		}
		if err := exchange.Absorb(&towlinev1.Status{Inventory: &towlinev1.Inventory{Applications: []*towlinev1.Application{s.apps[name]}}}); err != nil {
			s.t.Error(err)
		}
	}
}

func (s *site) connect(topic *Topic) {
	s.open(topic)
	s.list()
}

func (s *site) list() {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := &towlinev1.Inventory{Census: &towlinev1.Census{}}
	for _, whole := range s.apps {
		news.Entries = append(news.Entries, entryOf(whole))
	}
	s.say(news)
}

func (s *site) say(news *towlinev1.Inventory) {
	must(s.t, s.exchange.Absorb(&towlinev1.Status{Inventory: news}))
}

// put changes an Application on the cluster, and tells any stream that is open.
func (s *site) put(whole *towlinev1.Application) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps[whole.Name] = whole
	s.say(&towlinev1.Inventory{Entries: []*towlinev1.Entry{entryOf(whole)}})
}

func (s *site) requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked
}

func (s *site) setStatus(replica string, fresh metav1.ConditionStatus, contact time.Time) {
	cluster := &v1alpha1.FleetCluster{}
	must(s.t, s.Get(s.t.Context(), client.ObjectKey{Name: s.name}, cluster))
	cluster.Status.Mode, cluster.Status.Link = v1alpha1.ModeAutonomous, v1alpha1.Link{Replica: replica, LastContact: metav1.NewTime(contact)}
	meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionFresh, Status: fresh, Reason: "Test"})
	must(s.t, s.Status().Update(s.t.Context(), cluster))
}

func (s *site) object(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(argocd.Applications.GroupVersion().WithKind("Application"))
	object.SetNamespace(s.name)
	object.SetName(name)
	return object
}

func (s *site) patch(object client.Object, patch string) {
	s.t.Helper()
	must(s.t, s.Patch(s.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// await waits for a mirror that is sealed and disarmed, and has a value at a path.
func (s *site) await(name, want string, path ...string) *unstructured.Unstructured {
	s.t.Helper()
	mirror := s.object(name)
	apitest.Eventually(s.t, func() error {
		if err := s.Get(s.t.Context(), client.ObjectKeyFromObject(mirror), mirror); err != nil {
			return err
		}
		is := recordOf(mirror)
		if got, _, _ := unstructured.NestedString(mirror.Object, path...); got != want || !is.intact || !is.disarmed {
			return fmt.Errorf("%s has %v %q, want %q: %+v", name, path, got, want, is)
		}
		return nil
	})
	return mirror
}

func (s *site) awaitRevision(name, want string) *unstructured.Unstructured {
	s.t.Helper()
	return s.await(name, want, "status", "sync", "revision")
}

func (s *site) awaitCount(want int) {
	s.t.Helper()
	apitest.Eventually(s.t, func() error {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(argocd.Applications.GroupVersion().WithKind("ApplicationList"))
		if err := s.List(s.t.Context(), list, client.InNamespace(s.name)); err != nil || len(list.Items) == want {
			return err
		}
		return fmt.Errorf("%d Applications, want %d", len(list.Items), want)
	})
}

// unchanged requires that the object is not written during several passes.
func (s *site) unchanged(object *unstructured.Unstructured) {
	s.t.Helper()
	time.Sleep(6 * gather)
	now := s.object(object.GetName())
	must(s.t, s.Get(s.t.Context(), client.ObjectKeyFromObject(object), now))
	if now.GetResourceVersion() != object.GetResourceVersion() {
		s.t.Fatalf("it was written:\n%v\n%v", object, now)
	}
}

func describe(exchange stream.Exchange, fresh metav1.ConditionStatus) v1alpha1.FleetClusterStatus {
	status := v1alpha1.FleetClusterStatus{Mode: v1alpha1.ModeAutonomous}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{Type: v1alpha1.ConditionFresh, Status: fresh, Reason: "Test"})
	exchange.Describe(&status)
	return status
}
