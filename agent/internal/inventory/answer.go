package inventory

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
	pb "towline.io/towline/proto/towline/v1"
)

// Want takes the hub's request. What does not fit is dropped, like what cannot be read, since the hub asks again.
func (inv *Inventory) Want(wanted *pb.Wanted) {
	offer(inv.wanted, wanted.GetApplications())
	offer(inv.wantedStatuses, wanted.GetStatuses())
}

func offer(queue chan<- string, names []string) {
	for _, name := range names {
		select {
		case queue <- name:
		default:
		}
	}
}

func (inv *Inventory) answer(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case name := <-inv.wanted:
			if err := inv.fetch(ctx, name); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				inv.log.Warn("cannot read an Application for the hub's mirror", "application", name, "error", err)
			}
		case app := <-inv.wantedStatuses:
			if err := inv.fetchStatus(ctx, app); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				inv.log.Warn("cannot read an Application's status for the hub", "app", app, "error", err)
			}
		}
	}
}

func (inv *Inventory) fetch(ctx context.Context, name string) error {
	inv.mu.Lock()
	due := inv.entries[name] != nil && len(inv.answers) < cap(inv.wanted)
	inv.mu.Unlock()
	if !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	live, err := inv.clients.Applications.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	whole := applicationOf(live)
	live.Trim()
	whole.Digest = entryOf(live).Digest

	inv.mu.Lock()
	inv.answers[name] = whole
	inv.mu.Unlock()
	inv.wake()
	return nil
}
