package sweep

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/hubtest"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

func TestCause(t *testing.T) {
	live := hubtest.Client(t, server.Config)
	staying, going := hubtest.Namespace(t, live), hubtest.Namespace(t, live)
	// No controller empties the namespace, so it stays terminating.
	hubtest.Must(t, live.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: going}}))

	for holder, want := range map[Holder]string{
		CRD(v1alpha1.GroupVersion.Group, "fleetapplications"): "",

		Namespace(going):            "Namespace " + going,
		Namespace("gone"):           "Namespace gone",
		CRD("example.com", "gones"): "CustomResourceDefinition gones.example.com",
	} {
		if got, err := Cause(t.Context(), live, Namespace(staying), holder); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", holder.name, got, err, want)
		}
	}
}

func TestAFailedReadIsNoAnswer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got, err := Cause(ctx, hubtest.Client(t, server.Config), Namespace("default")); got != "" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q and %v, want only the error", got, err)
	}
}
