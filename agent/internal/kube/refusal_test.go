package kube

import (
	"errors"
	"net/http"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const down = 0

// server stands in for an API server, since a real one is starting for only a moment.
type server struct{ readyz, write int }

func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	code := s.write
	switch {
	case code == down:
		return nil, syscall.ECONNREFUSED
	case r.Header.Get("Authorization") != "Bearer agent":
		code = http.StatusUnauthorized
	case r.URL.Path == "/readyz":
		code = s.readyz
	}
	return &http.Response{StatusCode: code, Body: http.NoBody}, nil
}

func TestAStartingServersRefusalDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		config := &rest.Config{Host: "cluster.invalid", BearerToken: "agent", Transport: &s}
		if err := DoubtEarlyRefusals(config); err != nil {
			t.Fatal(err)
		}
		clients, err := New(config, "agent", "argocd")
		if err != nil {
			t.Fatal(err)
		}
		doubted := func(err error) bool { return errors.Is(err, errNotReady) }
		for _, step := range []struct {
			name  string
			after time.Duration
			server
			is func(error) bool
		}{
			{"it starts with the agent", 0, server{403, 403}, doubted},
			{"it has read some Roles", 0, server{500, 403}, doubted},
			{"it has another answer", 0, server{500, 404}, apierrors.IsNotFound},
			{"it is ready", 0, server{200, 403}, apierrors.IsForbidden},
			{"it is never ready", doubtFor, server{500, 403}, apierrors.IsForbidden},
			{"it goes down", time.Hour, server{down, down}, func(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }},
			{"it starts again", time.Second, server{403, 403}, doubted},
		} {
			time.Sleep(step.after)
			s = step.server
			if _, err := clients.ConfigMaps.Create(t.Context(), &corev1.ConfigMap{}, metav1.CreateOptions{}); !step.is(err) {
				t.Errorf("%s: %v", step.name, err)
			}
		}
	})
}
