// Package notify posts the transitions of rollouts to the webhooks that an administrator has defined.
package notify

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/wire"
)

const (
	// intakeLength bounds the notifications whose webhook has yet to be looked up, and queueLength those of one webhook.
	intakeLength = 4096
	queueLength  = 256
	// The API server's bounds on an Event.
	maxActionBytes = 128
	maxNoteBytes   = 1024
)

// The reasons of the Warning Events that say why a notification did not arrive.
const (
	reasonUnusable = "WebhookUnusable"
	reasonFailed   = "WebhookFailed"
)

var errFull = errors.New("too many notifications are waiting, so this one was dropped")

// Notifier queues notifications, and delivers them while it runs. What is queued when it stops is lost.
type Notifier struct {
	secrets   client.Reader
	events    events.EventRecorder
	namespace string
	http      *retryablehttp.Client
	intake    chan delivery
}

// delivery is one notification on its way to one webhook.
type delivery struct {
	notification
	webhook string
	// app is only what an Event needs.
	app *v1alpha1.FleetApplication
}

// New returns a Notifier whose webhooks are Secrets in namespace. Add it to the manager.
func New(secrets client.Reader, recorder events.EventRecorder, namespace string) *Notifier {
	return &Notifier{secrets: secrets, events: recorder, namespace: namespace, http: newHTTPClient(), intake: make(chan delivery, intakeLength)}
}

// Notify queues a transition for each webhook that the app names. It never blocks.
func (n *Notifier) Notify(app *v1alpha1.FleetApplication, e rollout.Event) {
	if app.Spec.Rollout == nil {
		return
	}
	d := delivery{notification: newNotification(app, e, time.Now()), app: &v1alpha1.FleetApplication{
		ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name, UID: app.UID, ResourceVersion: app.ResourceVersion},
	}}
	for _, d.webhook = range app.Spec.Rollout.Notify {
		n.offer(n.intake, d)
	}
}

func (n *Notifier) offer(queue chan<- delivery, d delivery) {
	select {
	case queue <- d:
	default:
		n.warn(d, reasonFailed, errFull)
	}
}

// Start gives each webhook a queue of its own, so that a slow one delays no other. Only a notification that may use
// the webhook gets a place in it, and a name that no administrator has defined gets no queue.
func (n *Notifier) Start(ctx context.Context) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	queues := map[string]chan delivery{}
	consume(ctx, n.intake, func(d delivery) {
		if _, err := n.find(ctx, d.webhook, d.app.Namespace); err != nil {
			n.warn(d, reasonUnusable, err)
			return
		}
		if queues[d.webhook] == nil {
			queue := make(chan delivery, queueLength)
			queues[d.webhook] = queue
			workers.Go(func() { consume(ctx, queue, func(d delivery) { n.deliver(ctx, d) }) })
		}
		n.offer(queues[d.webhook], d)
	})
	return nil
}

func consume(ctx context.Context, queue <-chan delivery, handle func(delivery)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case d := <-queue:
			handle(d)
		}
	}
}

// deliver looks the webhook up again, so that a change of its Secret also applies to what was waiting.
func (n *Notifier) deliver(ctx context.Context, d delivery) {
	hook, err := n.find(ctx, d.webhook, d.app.Namespace)
	if err != nil {
		n.warn(d, reasonUnusable, err)
	} else if err := n.post(ctx, hook.url, hook.format(d.notification)); err != nil && ctx.Err() == nil {
		n.warn(d, reasonFailed, err)
	}
}

func (n *Notifier) warn(d delivery, reason string, err error) {
	note := wire.Clip(fmt.Sprintf("Webhook %q was not told of %s of revision %d: %v", d.webhook, d.Reason, d.Revision, err), maxNoteBytes)
	log.Log.WithName("notify").Info(note, "reason", reason, "app", client.ObjectKeyFromObject(d.app))
	// The recorder folds Events that differ only in their note, so the action tells them apart.
	action := wire.Clip("Notify/"+d.Reason+"/"+d.webhook, maxActionBytes)
	n.events.Eventf(d.app, nil, corev1.EventTypeWarning, reason, action, "%s", note)
}
