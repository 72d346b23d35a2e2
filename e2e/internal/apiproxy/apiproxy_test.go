package apiproxy

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// start puts a proxy before a server that counts writes and keeps watches open.
func start(t *testing.T, writes *atomic.Int32) (*Proxy, corev1client.ConfigMapInterface) {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if isWatch(r) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		}
		writes.Add(1)
		_, _ = w.Write([]byte("{}"))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	p, err := Start(t.Context(), server.URL, server.Client().Transport, server.TLS.Certificates[0], slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	client, err := corev1client.NewForConfigAndClient(&rest.Config{Host: p.URL(), QPS: -1}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	return p, client.ConfigMaps("shop")
}

func TestSpoiledWritesFollowTheSeed(t *testing.T) {
	var writes atomic.Int32
	p, configMaps := start(t, &writes)
	history := func(percent int, seed uint64) (reasons []metav1.StatusReason) {
		p.Spoil(percent, seed)
		for range 40 {
			writes.Store(0)
			_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{})
			if arrived := writes.Load() == 1; arrived != (err == nil || apierrors.IsTimeout(err)) {
				t.Errorf("arrived: %t, with error %v", arrived, err)
			}
			reasons = append(reasons, apierrors.ReasonForError(err))
		}
		return reasons
	}
	kinds := func(reasons []metav1.StatusReason) []metav1.StatusReason {
		return slices.Compact(slices.Sorted(slices.Values(reasons)))
	}
	first := history(50, 1)
	if got := kinds(first); !slices.Equal(got, []metav1.StatusReason{"", "Conflict", "InternalError", "Timeout"}) {
		t.Errorf("the outcomes were %q", got)
	}
	if !slices.Equal(first, history(50, 1)) || slices.Equal(first, history(50, 2)) {
		t.Error("the seed does not decide")
	}
	if got := kinds(history(0, 0)); !slices.Equal(got, []metav1.StatusReason{""}) {
		t.Errorf("once healed, the outcomes were %q", got)
	}
}

func TestExpiredWatchCannotBeResumed(t *testing.T) {
	p, configMaps := start(t, new(atomic.Int32))
	resume := metav1.ListOptions{ResourceVersion: "7"}
	open, err := configMaps.Watch(t.Context(), resume)
	if err != nil {
		t.Fatal(err)
	}
	p.Expire()
	for event := range open.ResultChan() {
		t.Errorf("the watch ended with %+v", event)
	}
	resumed, err := configMaps.Watch(t.Context(), resume)
	if err != nil {
		t.Fatal(err)
	}
	if event := <-resumed.ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("the next watch gave %+v", event)
	}
}
