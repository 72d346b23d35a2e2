package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/kube"
)

// Store reads the records once. From then on the agent's memory is the authority, and the store its copy.
// Calls for one app must not overlap.
type Store struct {
	clients *kube.Clients
	log     *slog.Logger
	damaged func(app string)

	mu    sync.Mutex
	slots map[string]*slot // by ConfigMap name
}

// slot compares what the agent last wrote with what the watch last saw.
type slot struct {
	app           string
	written, seen state
}

type state struct {
	resourceVersion string
	sum             [sha256.Size]byte // zero if there is no ConfigMap
}

func stateOf(cm *corev1.ConfigMap) state {
	return state{cm.ResourceVersion, sha256.Sum256([]byte(cm.Data[formatKey] + "\n" + cm.Data[recordKey]))}
}

func (s *slot) intact() bool {
	return s.seen.resourceVersion == "" || s.seen.sum == s.written.sum || kube.Older(s.seen.resourceVersion, s.written.resourceVersion)
}

// New returns a store that calls damaged when a record may need to be saved again.
func New(clients *kube.Clients, log *slog.Logger, damaged func(app string)) *Store {
	return &Store{clients: clients, log: log, damaged: damaged, slots: map[string]*slot{}}
}

// Read reads one app's record from the cluster.
func Read(ctx context.Context, clients *kube.Clients, app string) (Record, error) {
	cm, err := clients.ConfigMaps.Get(ctx, name(app), metav1.GetOptions{})
	if err != nil {
		return Record{}, err
	}
	return decode(cm)
}

// Load returns every record that can be read.
func (s *Store) Load(ctx context.Context) ([]Record, error) {
	list, err := s.clients.ConfigMaps.List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return nil, fmt.Errorf("read the agent's records: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []Record
	for i := range list.Items {
		cm := &list.Items[i]
		record, err := decode(cm)
		if err != nil {
			s.log.Warn("skipping a record; its Application stays as it is until the hub sends its order again", "configMap", cm.Name, "error", err)
			continue
		}
		records = append(records, record)
		s.slots[cm.Name] = &slot{app: record.App, written: stateOf(cm)}
	}
	return records, nil
}

// Watch looks for edited and deleted records until the context ends.
func (s *Store) Watch(ctx context.Context) {
	changed := func(object any) {
		cm := object.(*corev1.ConfigMap)
		s.saw(cm.Name, stateOf(cm))
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ListWatch(s.clients.ConfigMaps, label),
		ObjectType:    &corev1.ConfigMap{},
		Transform: func(object any) (any, error) {
			object.(*corev1.ConfigMap).ManagedFields = nil
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    changed,
			UpdateFunc: func(_, object any) { changed(object) },
			DeleteFunc: func(event any) {
				cm := kube.Deleted[*corev1.ConfigMap](event)
				s.saw(cm.Name, state{resourceVersion: cm.ResourceVersion})
			},
		},
	})
	informer.RunWithContext(ctx)
}

func (s *Store) saw(name string, seen state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot := s.slots[name]; slot != nil {
		if slot.seen = seen; !slot.intact() {
			s.damaged(slot.app)
		}
	}
}

// Save makes a record durable. It writes nothing if the record is already there.
func (s *Store) Save(ctx context.Context, record Record) error {
	cm, err := encode(record)
	if err != nil {
		return err
	}
	needed, known := s.begin(record.App, cm)
	if !needed {
		return nil
	}
	saved, err := s.put(ctx, cm, known)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.slots[cm.Name].written = state{}
		return fmt.Errorf("record the order: %w", err)
	}
	s.slots[cm.Name].written.resourceVersion = saved.ResourceVersion
	return nil
}

// put replaces or makes a ConfigMap, trying the likelier first. Either costs the API server less than an apply.
func (s *Store) put(ctx context.Context, cm *corev1.ConfigMap, known bool) (*corev1.ConfigMap, error) {
	create, update := metav1.CreateOptions{FieldManager: kube.Manager}, metav1.UpdateOptions{FieldManager: kube.Manager}
	if known {
		if saved, err := s.clients.ConfigMaps.Update(ctx, cm, update); !apierrors.IsNotFound(err) {
			return saved, err
		}
	}
	saved, err := s.clients.ConfigMaps.Create(ctx, cm, create)
	if apierrors.IsAlreadyExists(err) {
		return s.clients.ConfigMaps.Update(ctx, cm, update)
	}
	return saved, err
}

// begin reports whether a write is needed, and whether one was tried before. It notes the content first, since the
// watch may be quicker than the answer.
func (s *Store) begin(app string, cm *corev1.ConfigMap) (needed, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := stateOf(cm)
	old := s.slots[cm.Name]
	if old != nil && old.written.sum == next.sum && old.intact() {
		return false, true
	}
	s.slots[cm.Name] = &slot{app: app, written: next}
	return true, old != nil
}

// Delete removes an app's record.
func (s *Store) Delete(ctx context.Context, app string) error {
	s.mu.Lock()
	delete(s.slots, name(app))
	s.mu.Unlock()
	if err := s.clients.ConfigMaps.Delete(ctx, name(app), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the record: %w", err)
	}
	return nil
}

// Sweep removes the records that Load skipped.
func (s *Store) Sweep(ctx context.Context) error {
	list, err := s.clients.ConfigMaps.List(ctx, metav1.ListOptions{LabelSelector: label})
	if err != nil {
		return fmt.Errorf("read the agent's records: %w", err)
	}
	for i := range list.Items {
		cm := &list.Items[i]
		s.mu.Lock()
		used := s.slots[cm.Name] != nil
		s.mu.Unlock()
		if used {
			continue
		}
		err := s.clients.ConfigMaps.Delete(ctx, cm.Name, *metav1.NewRVDeletionPrecondition(cm.ResourceVersion))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete the record %s: %w", cm.Name, err)
		}
	}
	return nil
}
