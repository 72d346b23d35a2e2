// Package address finds the host:port that agents dial.
package address

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/internal/exposure"
)

// Address is the hub's address. Once known, it is replaced but never forgotten:
// a Route that is deleted and made again must not reach the fleet as a change.
type Address struct {
	mu       sync.Mutex
	current  string
	problem  error // why there is none yet
	watchers []func()
}

// Fixed returns an Address that never changes.
func Fixed(hostPort string) *Address { return &Address{current: hostPort} }

// Follow returns an Address that follows an object, on every replica, once mgr runs.
func Follow(mgr manager.Manager, kind exposure.Kind, namespace, name string) (*Address, error) {
	client, err := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(client, kind.Resource, namespace, 0, nil, func(o *metav1.ListOptions) {
		o.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}).Informer()
	f := &follower{informer: informer, kind: kind, object: fmt.Sprintf("%s %s/%s", kind.Name, namespace, name)}
	f.address = &Address{problem: fmt.Errorf("%s has not been read yet", f.object)}
	return f.address, mgr.Add(f)
}

// Get returns the host:port, or "" until it is known.
func (a *Address) Get() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.current
}

// OnChange has f called after each later change of the address, its discovery included.
func (a *Address) OnChange(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.watchers = append(a.watchers, f)
}

// Ready is a readiness check that passes once the address is known.
func (a *Address) Ready(*http.Request) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current == "" {
		return a.problem
	}
	return nil
}

// set records an address, or the problem that stands in its place, and reports whether that is news.
func (a *Address) set(hostPort string, problem error) (news bool) {
	a.mu.Lock()
	news = fmt.Sprint(a.problem) != fmt.Sprint(problem)
	a.problem = problem
	var notify []func()
	if problem == nil && hostPort != a.current {
		a.current, notify, news = hostPort, a.watchers, true
	}
	a.mu.Unlock()

	for _, f := range notify {
		f()
	}
	return news
}

type follower struct {
	informer toolscache.SharedIndexInformer
	kind     exposure.Kind
	object   string
	address  *Address
}

func (*follower) NeedLeaderElection() bool { return false }

func (f *follower) Start(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, err := f.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: wake, UpdateFunc: func(_, o any) { wake(o) }, DeleteFunc: wake,
	})
	if err != nil {
		return err
	}
	go f.informer.RunWithContext(ctx)
	toolscache.WaitForCacheSync(ctx.Done(), f.informer.HasSynced)
	for ctx.Err() == nil {
		f.sync(ctx)
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (f *follower) sync(ctx context.Context) {
	hostPort, err := "", errors.New("does not exist")
	if found := f.informer.GetStore().List(); len(found) > 0 {
		hostPort, err = f.kind.Read(found[0].(*unstructured.Unstructured))
	}
	if err != nil {
		err = fmt.Errorf("%s %w", f.object, err)
	}
	switch news := f.address.set(hostPort, err); {
	case news && err != nil:
		log.FromContext(ctx).Info("Waiting for the hub's address", "reason", err.Error(), "keeping", f.address.Get())
	case news:
		log.FromContext(ctx).Info("Found the hub's address", "address", hostPort, "in", f.object)
	}
}
