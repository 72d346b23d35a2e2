package standing

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/agent/internal/command"
	"towline.io/towline/agent/internal/kube"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	recordName = "towline-agent-standing"
	recordKey  = "record"
	retryEvery = 3 * time.Second
)

// record is what outlives the agent. The zero value needs no ConfigMap.
type record struct {
	Hub asked `json:"hub,omitzero"`
	// Autonomous is the mode that the agent is in.
	Autonomous bool    `json:"autonomous,omitempty"`
	Command    Command `json:"command,omitzero"`
}

// Command is the last one for an Application that Towline does not own.
type Command struct {
	Application string `json:"application"`
	command.Entry
}

// Keeper holds the standing. It reads its record once; from then on memory is the authority.
type Keeper struct {
	clients *kube.Clients
	log     *slog.Logger
	changed func()
	unsaved chan struct{}
	saving  sync.Mutex

	mu            sync.Mutex
	loaded, heard bool
	record        record
	// stored is the record as last written or seen.
	stored   string
	config   map[string]string
	standing Standing
}

// New returns a keeper that calls changed, with no lock held, when Standing may answer differently.
func New(clients *kube.Clients, log *slog.Logger, changed func()) *Keeper {
	return &Keeper{clients: clients, log: log, changed: changed, unsaved: make(chan struct{}, 1)}
}

// Standing returns false until Load has succeeded.
func (k *Keeper) Standing() (Standing, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.standing, k.loaded
}

// Load reads the record and the owner's ConfigMap.
func (k *Keeper) Load(ctx context.Context) error {
	config, err := k.read(ctx, ConfigName)
	if err != nil {
		return err
	}
	data, err := k.read(ctx, recordName)
	if err != nil {
		return err
	}
	var r record
	if data != nil {
		if err := json.Unmarshal([]byte(data[recordKey]), &r); err != nil {
			k.log.Warn("cannot read the hub's last settings; suspended until it sends them again", "configMap", recordName, "error", err)
			r = record{Hub: asked{Suspended: true}}
		}
	}
	k.update(func() {
		if k.heard {
			r.Hub = k.record.Hub
		}
		k.record, k.stored, k.config, k.loaded = r, data[recordKey], config, true
	})
	return nil
}

func (k *Keeper) read(ctx context.Context, name string) (map[string]string, error) {
	cm, err := k.clients.ConfigMaps.Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read ConfigMap %s: %w", name, err)
	}
	return dataOf(cm), nil
}

// dataOf does not overlook a value that kubectl took for binary, such as a file in UTF-16.
func dataOf(cm *corev1.ConfigMap) map[string]string {
	data := map[string]string{}
	maps.Copy(data, cm.Data)
	for key, value := range cm.BinaryData {
		data[key] = string(value)
	}
	return data
}

// Ask takes the hub's settings. A mode that this agent does not know changes nothing.
func (k *Keeper) Ask(settings *pb.ClusterSettings) {
	k.update(func() {
		k.heard, k.record.Hub.Suspended = true, settings.GetSuspended()
		if mode := settings.GetMode(); mode == pb.Mode_MODE_MANAGED || mode == pb.Mode_MODE_AUTONOMOUS {
			k.record.Hub.Autonomous = mode == pb.Mode_MODE_AUTONOMOUS
		}
	})
}

func (k *Keeper) update(change func()) {
	k.mu.Lock()
	change()
	k.standing = resolve(k.record.Hub, k.config, k.record.Autonomous)
	k.record.Autonomous = k.standing.Autonomous
	k.mu.Unlock()
	k.changed()
	select {
	case k.unsaved <- struct{}{}:
	default:
	}
}

// Run follows the owner's ConfigMap, and keeps the record saved, until the context ends. Load comes first.
func (k *Keeper) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { k.watch(ctx, ConfigName, func(data map[string]string) { k.config = data }) })
	group.Go(func() { k.watch(ctx, recordName, func(data map[string]string) { k.stored = data[recordKey] }) })
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.unsaved:
		case <-retry:
		}
		if err := k.save(ctx, nil); err == nil {
			retry = nil
		} else if ctx.Err() == nil {
			if retry == nil {
				k.log.Warn("the hub's settings would not outlive a restart; retrying", "error", err)
			}
			retry = time.After(retryEvery)
		}
	}
}

// watch calls set, under the lock, with each version of a ConfigMap's data.
func (k *Keeper) watch(ctx context.Context, name string, set func(map[string]string)) {
	saw := func(object any) { k.update(func() { set(dataOf(object.(*corev1.ConfigMap))) }) }
	gone := func(any) { k.update(func() { set(nil) }) }
	seen, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: kube.ListWatchOne(k.clients.ConfigMaps, name),
		ObjectType:    &corev1.ConfigMap{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: saw, UpdateFunc: func(_, object any) { saw(object) }, DeleteFunc: gone},
	})
	// Without this, one that was deleted since Load read it would cause no event.
	_ = seen.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: k.clients.ConfigMaps.GetNamespace(), Name: name}})
	informer.RunWithContext(ctx)
}

// Command returns the last one that was saved.
func (k *Keeper) Command() Command {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.record.Command
}

// SaveCommand makes a command's entry durable.
func (k *Keeper) SaveCommand(ctx context.Context, c Command) error { return k.save(ctx, &c) }

func (k *Keeper) save(ctx context.Context, c *Command) error {
	k.saving.Lock()
	defer k.saving.Unlock()
	k.mu.Lock()
	r, stored := k.record, k.stored
	k.mu.Unlock()
	if c != nil {
		r.Command = *c
	}
	text, _ := json.Marshal(r) // plain fields cannot fail
	if c == nil && (string(text) == stored || stored == "" && r == record{}) {
		return nil
	}
	err := k.write(ctx, string(text))
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		k.stored = "unknown" // it may have landed
		return fmt.Errorf("write ConfigMap %s: %w", recordName, err)
	}
	k.stored, k.record.Command = string(text), r.Command
	return nil
}

func (k *Keeper) write(ctx context.Context, text string) error {
	body, err := json.Marshal(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: recordName},
		Data:       map[string]string{recordKey: text},
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	_, err = k.clients.ConfigMaps.Patch(ctx, recordName, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: kube.Manager, Force: new(true)})
	return err
}
