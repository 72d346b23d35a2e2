// Package presence shows, on the spoke, that the agent runs and whether it hears the hub.
package presence

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/wire"
)

const (
	statusName   = "towline-agent-status"
	leaseName    = "towline"
	refreshEvery = 30 * time.Second
	renewEvery   = time.Minute
	retryEvery   = 5 * time.Second
	lastWords    = 2 * time.Second
)

// Presence keeps the status ConfigMap and the addon's Lease.
type Presence struct {
	clients     *kube.Clients
	log         *slog.Logger
	lastContact atomic.Pointer[time.Time]
	standing    atomic.Pointer[map[string]string]
	changed     chan struct{}
}

// New returns a Presence that has not heard from the hub.
func New(clients *kube.Clients, log *slog.Logger) *Presence {
	return &Presence{clients: clients, log: log, changed: make(chan struct{}, 1)}
}

// Heard notes a message from the hub.
func (p *Presence) Heard() {
	p.lastContact.Store(new(time.Now()))
	p.signal()
}

// LastContact is zero until the hub has been heard.
func (p *Presence) LastContact() time.Time { return ptr.Deref(p.lastContact.Load(), time.Time{}) }

// Show adds keys to the status, in place of those that it was last given.
func (p *Presence) Show(data map[string]string) {
	p.standing.Store(&data)
	p.signal()
}

func (p *Presence) signal() {
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Run works until the context ends.
func (p *Presence) Run(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() { p.keepStatus(ctx, p.writeStatus) })
	group.Go(func() { p.keepLease(ctx) })
	group.Wait()

	// An agent that has stopped hears nothing, and no other may follow to say so.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	if err := p.writeStatus(ctx, map[string]string{"hubLink": "Stale"}); err != nil {
		p.log.Warn("cannot mark the link as stale", "error", err)
	}
}

func (p *Presence) keepStatus(ctx context.Context, write func(context.Context, map[string]string) error) {
	var (
		shown   map[string]string
		due     time.Time
		failing bool
	)
	for {
		// Without a contact of its own the agent leaves lastContact out, which keeps the earlier one.
		data, fresh := map[string]string{"hubLink": "Stale"}, time.Duration(0)
		if last := p.lastContact.Load(); last != nil {
			data["lastContact"] = last.UTC().Format(time.RFC3339)
			if fresh = wire.StaleAfter - time.Since(*last); fresh > 0 {
				data["hubLink"] = "Connected"
			}
		}
		staleAt := time.Now().Add(fresh)
		if standing := p.standing.Load(); standing != nil {
			maps.Copy(data, *standing)
		}
		news := maps.Clone(data)
		delete(news, "lastContact")
		if !maps.Equal(news, shown) || !time.Now().Before(due) {
			wait := p.try(ctx, "write the status ConfigMap", &failing, refreshEvery, func(ctx context.Context) error { return write(ctx, data) })
			shown, due = news, time.Now().Add(wait)
		}
		wait := time.Until(due)
		if fresh > 0 {
			wait = min(wait, time.Until(staleAt))
		}
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
		case <-time.After(wait):
		}
	}
}

func (p *Presence) keepLease(ctx context.Context) {
	var failing bool
	for {
		select {
		case <-time.After(p.try(ctx, "renew the addon's Lease", &failing, renewEvery, p.renewLease)):
		case <-ctx.Done():
			return
		}
	}
}

// try makes a write, logs the first of a run of failures, and returns how long to wait before the next.
func (p *Presence) try(ctx context.Context, what string, failing *bool, interval time.Duration, write func(context.Context) error) time.Duration {
	writeCtx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	err := write(writeCtx)
	if err != nil && !*failing && ctx.Err() == nil {
		p.log.Warn("cannot "+what+"; retrying", "error", err)
	}
	if *failing = err != nil; *failing {
		return retryEvery
	}
	return interval
}

func (p *Presence) writeStatus(ctx context.Context, data map[string]string) error {
	return upsert(ctx, p.clients.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: statusName}, Data: data})
}

func (p *Presence) renewLease(ctx context.Context) error {
	return upsert(ctx, p.clients.Leases, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName},
		Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(renewEvery.Seconds())), RenewTime: new(metav1.NowMicro())},
	})
}

type writer[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

// upsert sets the object's fields and leaves the others as they are.
func upsert[T metav1.Object](ctx context.Context, client writer[T], object T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, object, metav1.CreateOptions{})
	}
	return err
}
