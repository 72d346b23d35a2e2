package dashboard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
)

// mirror is a watched copy of one kind's objects.
type mirror struct {
	kind      client.ObjectList
	namespace string
	// hidden is what the page says to a user who may not watch the kind.
	hidden string
	store  cache.Store

	mu       sync.Mutex
	tried    bool
	err      error
	failedAt time.Time
}

func newMirror(kind client.ObjectList, namespace, hidden string) *mirror {
	store := cache.NewStore(cache.MetaNamespaceKeyFunc, cache.WithTransformer(slim))
	return &mirror{kind: kind, namespace: namespace, hidden: hidden, store: store}
}

// slim drops the large fields that the page does not show.
func slim(item any) (any, error) {
	item.(client.Object).SetManagedFields(nil)
	switch o := item.(type) {
	case *v1alpha1.FleetRollout:
		o.Spec.Payload = nil
	case *v1alpha1.FleetApplication:
		o.Spec.Template, o.Spec.Overrides = v1alpha1.ApplicationTemplate{}, nil
	case *hub.Object:
		o.Annotations = nil
	}
	return item, nil
}

func (m *mirror) run(ctx context.Context, c *hub.Client, changes *atomic.Uint64) {
	c.Mirror(ctx, m.kind, m.namespace, counted{m.store, changes}, func(err error) {
		defer changes.Add(1)
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.err == nil {
			m.failedAt = c.Now()
		}
		m.tried, m.err = true, err
	})
}

// read returns the objects, which must not be changed, and adds to state how far to believe them.
func (m *mirror) read(state *hubState) cache.Store {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case !m.tried:
		state.Loading = true
	case apierrors.IsForbidden(m.err):
		state.Hidden = append(state.Hidden, m.hidden)
		return cache.NewStore(cache.MetaNamespaceKeyFunc) // what was read before is no longer kept up
	case m.err != nil:
		state.lose(m.err, m.failedAt)
	}
	return m.store
}

// counted is a store that counts each write, once it is done.
type counted struct {
	cache.Store
	writes *atomic.Uint64
}

func (c counted) Add(item any) error    { return c.count(c.Store.Add(item)) }
func (c counted) Update(item any) error { return c.count(c.Store.Update(item)) }
func (c counted) Delete(item any) error { return c.count(c.Store.Delete(item)) }

func (c counted) Replace(items []any, version string) error {
	return c.count(c.Store.Replace(items, version))
}

func (c counted) count(err error) error {
	c.writes.Add(1)
	return err
}
