package notify

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/wire"
)

// formats give the body to encode, by the value of a webhook's key "format".
var formats = map[string]func(notification) any{
	"json":  func(n notification) any { return n },
	"slack": func(n notification) any { return forSlack(n) },
}

// notification is the format "json", which docs/notifications.md promises. A field may be added, but never changed.
type notification struct {
	ID       types.UID `json:"id"`
	Time     time.Time `json:"time"`
	App      appName   `json:"app"`
	Revision int64     `json:"revision"`
	Type     string    `json:"type"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
}

type appName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func newNotification(app *v1alpha1.FleetApplication, e rollout.Event, now time.Time) notification {
	n := notification{
		ID: uuid.NewUUID(), Time: now.UTC().Truncate(time.Second), App: appName{app.Namespace, app.Name},
		Revision: e.Revision, Type: corev1.EventTypeNormal, Reason: e.Reason, Message: wire.Clip(e.Message, maxNoteBytes),
	}
	if e.Warning {
		n.Type = corev1.EventTypeWarning
	}
	return n
}

// slackMessage turns off all that Slack would make of its text, part of which a team or a cluster chose.
type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	Parse       string `json:"parse"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

// slackEscapes disarm mentions and links, which are written in angle brackets.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// forSlack writes one line, so that no part of it can pass for another message.
func forSlack(n notification) slackMessage {
	text := fmt.Sprintf("%s/%s: %s", n.App.Namespace, n.App.Name, strings.Join(strings.Fields(n.Message), " "))
	if n.Type == corev1.EventTypeWarning {
		text = "⚠️ " + text
	}
	return slackMessage{Text: slackEscapes.Replace(text), Parse: "none"}
}
