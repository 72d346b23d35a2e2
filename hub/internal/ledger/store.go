package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

// ErrUnreadable means that a FleetRollout is there but cannot be decoded. It is neither served nor overwritten.
var ErrUnreadable = errors.New("the ledger cannot be read")

// Stored is a ledger with the version of the object that it came from. The zero value is "none yet".
type Stored struct {
	*Ledger

	meta metav1.ObjectMeta
	err  error
	// ours marks this process's own write, which the watch has yet to show.
	ours bool
}

// UID is the FleetRollout's, which a restore changes.
func (s Stored) UID() types.UID { return s.meta.UID }

// Annotation returns one of the FleetRollout's.
func (s Stored) Annotation(key string) string { return s.meta.Annotations[key] }

// Store keeps every ledger decoded, on every replica. It follows the watch, and shows this process's writes at once.
type Store struct {
	// Room counts each cluster's apps.
	Room Room

	client    client.Client
	live      client.Reader
	namespace string
	synced    toolscache.InformerSynced

	// changing is held from a change until its subscribers have run, so that they see changes in order.
	changing    sync.Mutex
	subscribers []func(app types.NamespacedName, before, after *Ledger)

	mu      sync.RWMutex
	ledgers map[types.NamespacedName]Stored
	// shelves has the keys of Applications' ledgers, which are many and small, by member, and the rest under "".
	shelves map[string]sets.Set[types.NamespacedName]
}

// NewStore returns a store of the FleetRollouts in Towline's namespace.
func NewStore(ctx context.Context, mgr manager.Manager, namespace string) (*Store, error) {
	s := &Store{client: mgr.GetClient(), live: mgr.GetAPIReader(), namespace: namespace, ledgers: map[types.NamespacedName]Stored{}}
	s.shelves = map[string]sets.Set[types.NamespacedName]{}
	s.Subscribe(s.Room.follow)
	var err error
	s.synced, err = fleet.Follow(ctx, mgr.GetCache(), &v1alpha1.FleetRollout{}, s.observe)
	return s, err
}

// Subscribe adds a function that is told of each change; either ledger may be nil. Call it before the manager starts.
func (s *Store) Subscribe(f func(app types.NamespacedName, before, after *Ledger)) {
	s.subscribers = append(s.subscribers, f)
}

// WaitForSync returns once every stored ledger is known.
func (s *Store) WaitForSync(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), s.synced) {
		return ctx.Err()
	}
	return nil
}

// Get returns an app's ledger.
func (s *Store) Get(app types.NamespacedName) (Stored, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	stored := s.ledgers[app]
	return stored, stored.err
}

// Naming returns the ledgers that have the cluster as a member.
func (s *Store) Naming(cluster string) []*Ledger {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []*Ledger
	for _, shelf := range []string{"", cluster} {
		for app := range s.shelves[shelf] {
			if l := s.ledgers[app].Ledger; l.Members[cluster] != nil {
				found = append(found, l)
			}
		}
	}
	return found
}

// Select returns the ledgers that match, in no order.
func (s *Store) Select(match func(*Ledger) bool) []*Ledger {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []*Ledger
	for _, stored := range s.ledgers {
		if stored.Ledger != nil && match(stored.Ledger) {
			found = append(found, stored.Ledger)
		}
	}
	return found
}

func shelvesOf(l *Ledger) []string {
	if l == nil {
		return nil
	}
	if kind, _ := Subject(l.App); kind == "" {
		return []string{""}
	}
	return slices.Collect(maps.Keys(l.Members))
}

func (s *Store) reshelve(app types.NamespacedName, before, after *Ledger) {
	for _, shelf := range shelvesOf(before) {
		if len(s.shelves[shelf].Delete(app)) == 0 {
			delete(s.shelves, shelf)
		}
	}
	for _, shelf := range shelvesOf(after) {
		if s.shelves[shelf] == nil {
			s.shelves[shelf] = sets.New[types.NamespacedName]()
		}
		s.shelves[shelf].Insert(app)
	}
}

// Save replaces prev with next, and fails if prev is no longer what is stored.
func (s *Store) Save(ctx context.Context, prev Stored, next *Ledger) error {
	next.StoredAs = prev.meta.UID
	spec, err := Encode(next)
	if err != nil {
		return err
	}
	object := &v1alpha1.FleetRollout{ObjectMeta: *prev.meta.DeepCopy(), Spec: spec}
	object.Namespace, object.Name = s.namespace, ObjectName(next.App)
	metav1.SetMetaDataLabel(&object.ObjectMeta, v1alpha1.LabelBackup, "towline")
	if prev.Ledger == nil {
		err = s.client.Create(ctx, object)
	} else {
		err = s.client.Update(ctx, object)
	}
	if err != nil {
		return fmt.Errorf("write FleetRollout %s: %w", object.Name, errors.Join(err, s.refresh(ctx, next.App)))
	}
	s.change(next.App, func(current Stored) Stored {
		if fleet.Newer(current.meta.ResourceVersion, object.ResourceVersion) {
			return current
		}
		return Stored{Ledger: next, meta: object.ObjectMeta, ours: current.meta.ResourceVersion != object.ResourceVersion}
	})
	return nil
}

// Delete removes a ledger, and fails if it is no longer what is stored.
func (s *Store) Delete(ctx context.Context, prev Stored) error {
	object := &v1alpha1.FleetRollout{ObjectMeta: prev.meta}
	err := s.client.Delete(ctx, object, client.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete FleetRollout %s: %w", object.Name, err)
	}
	return nil
}

// refresh drops this process's own write after a failed one, since the watch may never confirm it.
func (s *Store) refresh(ctx context.Context, app types.NamespacedName) error {
	var object v1alpha1.FleetRollout
	err := s.live.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: ObjectName(app)}, &object)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	s.change(app, func(current Stored) Stored {
		switch {
		case !current.ours || current.meta.ResourceVersion == object.ResourceVersion:
			return current
		case apierrors.IsNotFound(err):
			return Stored{}
		}
		return open(&object, current.Ledger)
	})
	return nil
}

func (s *Store) observe(before, after *v1alpha1.FleetRollout) {
	if after == nil {
		s.change(appOf(before.Spec), func(current Stored) Stored {
			if current.ours && current.meta.UID != before.UID {
				return current
			}
			return Stored{}
		})
		return
	}
	s.change(appOf(after.Spec), func(current Stored) Stored {
		switch {
		case current.meta.ResourceVersion == after.ResourceVersion:
			current.ours = false
			return current
		case current.ours && fleet.Newer(current.meta.ResourceVersion, after.ResourceVersion):
			return current
		}
		return open(after, current.Ledger)
	})
}

func (s *Store) change(app types.NamespacedName, update func(current Stored) Stored) {
	s.changing.Lock()
	defer s.changing.Unlock()
	before, _ := s.Get(app)
	after := update(before)

	s.mu.Lock()
	s.reshelve(app, before.Ledger, after.Ledger)
	if after.meta.ResourceVersion == "" {
		delete(s.ledgers, app)
	} else {
		s.ledgers[app] = after
	}
	s.mu.Unlock()

	if before.meta.ResourceVersion != after.meta.ResourceVersion {
		for _, notify := range s.subscribers {
			notify(app, before.Ledger, after.Ledger)
		}
	}
}

// open decodes an object, and reuses prev's revisions, which are already compiled.
func open(object *v1alpha1.FleetRollout, prev *Ledger) Stored {
	l, err := Decode(object.Spec)
	if err != nil {
		return Stored{meta: object.ObjectMeta, err: fmt.Errorf("%w: FleetRollout %s: %w", ErrUnreadable, object.Name, err)}
	}
	l.TakeOver = l.TakeOver && l.StoredAs == object.UID
	for i, r := range l.Revisions {
		if prev == nil {
			break
		}
		if known := prev.Revision(r.Number); known != nil && known.Equal(r.Content) && slices.Equal(known.Pins, r.Pins) {
			l.Revisions[i] = known
		}
	}
	return Stored{Ledger: l, meta: object.ObjectMeta}
}
