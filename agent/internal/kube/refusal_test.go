package kube

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// The server is a stand-in, since a real one is in the first two states for only a moment.
func TestOnlyAReadyServersRefusalCounts(t *testing.T) {
	for name, tc := range map[string]struct {
		readyz, write int
		is            func(error) bool
	}{
		"it has read no Role":   {http.StatusForbidden, http.StatusForbidden, func(err error) bool { return errors.Is(err, errNotReady) }},
		"it has read some":      {http.StatusInternalServerError, http.StatusForbidden, func(err error) bool { return errors.Is(err, errNotReady) }},
		"it is ready":           {http.StatusOK, http.StatusForbidden, apierrors.IsForbidden},
		"it has another answer": {http.StatusInternalServerError, http.StatusNotFound, apierrors.IsNotFound},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Authorization") != "Bearer agent":
				w.WriteHeader(http.StatusUnauthorized)
			case r.URL.Path == "/readyz":
				w.WriteHeader(tc.readyz)
			default:
				w.WriteHeader(tc.write)
			}
		}))
		t.Cleanup(server.Close)
		config := &rest.Config{Host: server.URL, BearerToken: "agent"}
		if err := DoubtEarlyRefusals(config); err != nil {
			t.Fatal(err)
		}
		clients, err := New(config, "agent", "argocd")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := clients.ConfigMaps.Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{}); !tc.is(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
