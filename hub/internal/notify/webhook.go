package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// labelWebhook, set to "true", makes a Secret in Towline's namespace a webhook of the same name.
const labelWebhook = "towline.io/webhook"

const lookupTimeout = 10 * time.Second

// errNoWebhook is the same whether a Secret is absent, is no webhook or is for others, so that a team learns no names.
var errNoWebhook = errors.New("no webhook of that name is open to this namespace; ask an administrator to define or allow it")

type webhook struct {
	url    string
	format func(notification) any
}

// find returns a webhook, if the apps of a namespace may use it. A team reads its errors, so they quote no value.
func (n *Notifier) find(ctx context.Context, name, namespace string) (webhook, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return webhook{}, errNoWebhook
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var secret corev1.Secret
	if err := n.secrets.Get(ctx, client.ObjectKey{Namespace: n.namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
		return webhook{}, fmt.Errorf("read its Secret: %w", err)
	}
	return parseWebhook(&secret, namespace)
}

func parseWebhook(secret *corev1.Secret, namespace string) (webhook, error) {
	// A value that came from a file may have a byte order mark and a line ending.
	value := func(key string) string {
		return strings.TrimSpace(strings.TrimPrefix(string(secret.Data[key]), "\ufeff"))
	}
	invalid := func(key, want string) error {
		return fmt.Errorf("the key %q of its Secret must be %s; ask an administrator to mend it", key, want)
	}
	if secret.Labels[labelWebhook] != "true" {
		return webhook{}, errNoWebhook
	}
	allowed := strings.FieldsFunc(value("namespaces"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	malformed := func(entry string) bool { return entry != "*" && len(validation.IsDNS1123Label(entry)) > 0 }
	switch {
	case len(allowed) == 0 || slices.ContainsFunc(allowed, malformed):
		return webhook{}, invalid("namespaces", "* or names of namespaces, with only commas or white space between them")
	case !slices.Contains(allowed, "*") && !slices.Contains(allowed, namespace):
		return webhook{}, errNoWebhook
	}
	hook := webhook{url: value("url"), format: formats[cmp.Or(value("format"), "json")]}
	if u, err := url.Parse(hook.url); err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return webhook{}, invalid("url", "one https or http URL")
	}
	if hook.format == nil {
		return webhook{}, invalid("format", "json or slack")
	}
	return hook, nil
}
