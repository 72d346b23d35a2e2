package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/hub/internal/rollout"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

const token = "/hooks/s3cret"

// fixture is a running Notifier. Its own namespace is also the app's.
type fixture struct {
	*testing.T
	*Notifier
	api client.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, api: hubtest.Client(t, server.Config)}
	namespace := hubtest.Namespace(t, f.api)
	mgr := hubtest.Manager(t, server.Config, namespace)
	f.Notifier = New(f.api, mgr.GetEventRecorder("towline-hub"), namespace)
	f.http.RetryWaitMin = time.Millisecond
	f.http.HTTPClient.Timeout = 0
	hubtest.Must(t, mgr.Add(f.Notifier))
	hubtest.Start(t, mgr)
	return f
}

func secret(data map[string]string) *corev1.Secret {
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"towline.io/webhook": "true"}}, Data: map[string][]byte{}}
	for key, value := range data {
		s.Data[key] = []byte(value)
	}
	return s
}

func (f *fixture) define(name, address, format, namespaces string) *corev1.Secret {
	s := secret(map[string]string{"url": address + token, "format": format, "namespaces": namespaces})
	s.Namespace, s.Name = f.namespace, name
	hubtest.Must(f, f.api.Create(f.Context(), s))
	return s
}

func (f *fixture) serve(handle http.HandlerFunc) string {
	receiver := httptest.NewServer(handle)
	f.Cleanup(receiver.Close)
	return receiver.URL
}

// inbox returns the address of a receiver, and the bodies that it takes. It answers 503 to the first few requests.
func (f *fixture) inbox(failures int32) (string, <-chan string) {
	bodies := make(chan string, 100)
	var requests atomic.Int32
	return f.serve(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= failures {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.Method != http.MethodPost || r.URL.Path != token || r.Header.Get("Content-Type") != "application/json" {
			f.Errorf("got %s %s with %v", r.Method, r.URL, r.Header)
		}
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}), bodies
}

func (f *fixture) next(bodies <-chan string) string {
	f.Helper()
	select {
	case body := <-bodies:
		return body
	case <-time.After(2 * time.Minute):
		f.Fatal("nothing was delivered")
		return ""
	}
}

func orders(namespace string, webhooks ...string) *v1alpha1.FleetApplication {
	app := &v1alpha1.FleetApplication{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "orders", UID: "u"}}
	app.Spec.Rollout = &v1alpha1.Rollout{Notify: webhooks}
	return app
}

func (f *fixture) tell(revision int, webhooks ...string) {
	f.Notify(orders(f.namespace, webhooks...), rollout.Event{Reason: "WavePassed", Message: "it passed", Revision: int64(revision)})
}

// warns waits for a Warning Event on the app, and checks that no Event gives an address away.
func (f *fixture) warns(reason, webhook, why string) {
	f.Helper()
	var list eventsv1.EventList
	apitest.Eventually(f, func() error {
		hubtest.Must(f, f.api.List(f.Context(), &list, client.InNamespace(f.namespace)))
		if !slices.ContainsFunc(list.Items, func(e eventsv1.Event) bool {
			return e.Type == corev1.EventTypeWarning && e.Reason == reason && e.Regarding.Kind == "FleetApplication" && e.Regarding.UID == "u" &&
				strings.Contains(e.Note, fmt.Sprintf("Webhook %q", webhook)) && strings.Contains(e.Note, why)
		}) {
			return fmt.Errorf("no %s about %q says %q in %v", reason, webhook, why, list.Items)
		}
		return nil
	})
	for _, e := range list.Items {
		if strings.Contains(e.Note, "s3cret") || strings.Contains(e.Note, "127.0.0.1") {
			f.Errorf("an Event says %q", e.Note)
		}
	}
}

func TestFormats(t *testing.T) {
	e := rollout.Event{Warning: true, Reason: "RolloutHalted", Revision: 7, Message: "<!channel> &\n<https://a.example|*b*>"}
	n := newNotification(orders("shop"), e, time.Date(2026, 1, 2, 4, 4, 5, 6, time.FixedZone("", 3600)))
	n.ID = "i"
	for format, want := range map[string]string{
		"json": `{"id":"i","time":"2026-01-02T03:04:05Z","app":{"namespace":"shop","name":"orders"},"revision":7,` +
			`"type":"Warning","reason":"RolloutHalted","message":"<!channel> &\n<https://a.example|*b*>"}`,
		"slack": `{"text":"⚠️ shop/orders: &lt;!channel&gt; &amp; &lt;https://a.example|*b*&gt;",` +
			`"mrkdwn":false,"parse":"none","unfurl_links":false,"unfurl_media":false}`,
	} {
		var got strings.Builder
		encoder := json.NewEncoder(&got)
		encoder.SetEscapeHTML(false)
		if hubtest.Must(t, encoder.Encode(formats[format](n))); got.String() != want+"\n" {
			t.Errorf("%s:\n got %swant %s", format, &got, want)
		}
	}
}

func TestSecretsAsPeopleWriteThem(t *testing.T) {
	const address = "https://hooks.example" + token
	for _, c := range []struct{ url, format, namespaces, why string }{
		{address, "", "shop", ""},
		{"\ufeff" + address + "\r\n", "slack\n", "\ufeffbilling,\r\n shop\r\n", ""},
		{address, "json", "*", ""},
		{address, "", "shop-2, sho", "no webhook of that name"},
		{address, "", "", `"namespaces"`},
		{address, "", "billing # not shop", `"namespaces"`},
		{address, "", "sh*", `"namespaces"`},
		{address, "teams", "billing", "no webhook of that name"},
		{address, "teams", "shop", `"format"`},
		{"", "", "shop", `"url"`},
		{"hooks.example" + token, "", "shop", `"url"`},
		{"ftp://hooks.example" + token, "", "shop", `"url"`},
		{address + "\n" + address, "", "shop", `"url"`},
	} {
		hook, err := parseWebhook(secret(map[string]string{"url": c.url, "format": c.format, "namespaces": c.namespaces}), "shop")
		if c.why == "" && hook.url != address || c.why != "" && (!strings.Contains(fmt.Sprint(err), c.why) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%q: got %q, %v", c, hook.url, err)
		}
	}
}

func TestDeliveryKeepsItsOrderThroughRetries(t *testing.T) {
	f := newFixture(t)
	plain, bodies := f.inbox(retries)
	slack, messages := f.inbox(0)
	f.define("plain", plain, "", f.namespace)
	f.define("chat", slack, "slack", "*")
	for revision := range 10 {
		f.tell(revision, "plain", "chat")
	}
	ids := map[string]bool{}
	for revision := range 10 {
		var got notification
		hubtest.Must(t, json.Unmarshal([]byte(f.next(bodies)), &got))
		if ids[string(got.ID)] = true; got.Revision != int64(revision) || got.Type != "Normal" || len(ids) != revision+1 {
			t.Fatalf("notification %d is %+v", revision, got)
		}
		if text := f.next(messages); !strings.Contains(text, `"text":"`+f.namespace+`/orders: it passed"`) {
			t.Errorf("Slack got %s", text)
		}
	}
}

func TestOnlyAllowedWebhooksAreCalled(t *testing.T) {
	f := newFixture(t)
	address := f.serve(func(http.ResponseWriter, *http.Request) { t.Error("a webhook was called") })
	f.define("theirs", address, "", "other")
	unlabelled := f.define("unlabelled", address, "", "*")
	unlabelled.Labels = nil
	hubtest.Must(t, f.api.Update(t.Context(), unlabelled))
	names := []string{"theirs", "unlabelled", "absent", "", "a/b", strings.Repeat("界", 63)}
	f.tell(1, names...)
	for _, name := range names {
		f.warns("WebhookUnusable", name, "no webhook of that name is open to this namespace")
	}
}

func TestFailuresAreToldWithoutTheAddress(t *testing.T) {
	f := newFixture(t)
	answer := func(code int, location string) string {
		return f.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", location)
			http.Error(w, token, code)
		})
	}
	elsewhere := f.serve(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	for name, c := range map[string]struct{ address, why string }{
		"gone":      {answer(http.StatusNotFound, ""), "it answered 404"},
		"broken":    {answer(http.StatusInternalServerError, ""), "it answered 500"},
		"moved":     {answer(http.StatusTemporaryRedirect, elsewhere), "redirects are not followed"},
		"untrusted": {untrusted.URL, "its certificate is not trusted"},
		"rude":      {f.serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "the connection failed"},
	} {
		f.define(name, c.address, "", "*")
		f.tell(1, name)
		f.warns("WebhookFailed", name, c.why)
	}
	if f.http.Logger != nil {
		t.Error("the HTTP client logs URLs")
	}
	for cause, want := range map[error]string{&net.DNSError{Name: "s3cret"}: "could not be resolved", context.DeadlineExceeded: "in time"} {
		if got := withoutAddress(fmt.Errorf("s3cret: %w", cause)).Error(); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%v became %q", cause, got)
		}
	}
}

func TestStuckWebhookDelaysNoOther(t *testing.T) {
	f := newFixture(t)
	release := make(chan struct{})
	defer close(release)
	f.define("stuck", f.serve(func(http.ResponseWriter, *http.Request) { <-release }), "", "*")
	address, bodies := f.inbox(0)
	f.define("well", address, "", "*")
	for revision := range queueLength + 2 {
		f.tell(revision, "stuck")
	}
	f.tell(0, "well")
	f.next(bodies)
	f.warns("WebhookFailed", "stuck", "this one was dropped")
}

func TestNotifyNeverBlocks(t *testing.T) {
	recorder := events.NewFakeRecorder(1)
	stopped := New(nil, recorder, "towline-system")
	stopped.Notify(&v1alpha1.FleetApplication{}, rollout.Event{})
	for range intakeLength + 1 {
		stopped.Notify(orders("shop", "a"), rollout.Event{})
	}
	if len(recorder.Events) != 1 || !strings.Contains(<-recorder.Events, "dropped") {
		t.Error("nothing says that a notification was dropped")
	}
}
