package presence

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/internal/apitest"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

func TestTheLeaseIsRenewedAndTheLastContactOutlivesTheAgent(t *testing.T) {
	clients, err := kube.New(server.Config, "default", "default")
	if err != nil {
		t.Fatal(err)
	}
	shows := func(link string, since time.Time) func() error {
		return func() error {
			cm, err := clients.ConfigMaps.Get(t.Context(), statusName, metav1.GetOptions{})
			if err != nil || cm.Data["hubLink"] != link || cm.Data["lastContact"] == "" {
				return fmt.Errorf("status %v, error %w", cm, err)
			}
			lease, err := clients.Leases.Get(t.Context(), leaseName, metav1.GetOptions{})
			if err != nil || lease.Spec.RenewTime.Time.Before(since) {
				return fmt.Errorf("lease %v, error %w", lease, err)
			}
			return nil
		}
	}
	for range 2 { // the first agent creates, and the second updates
		began := time.Now().Truncate(time.Microsecond)
		p := New(clients, slog.New(slog.DiscardHandler))
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { p.Run(ctx) })
		p.Heard()
		apitest.Eventually(t, shows("Connected", began))
		stop()
		running.Wait()
		apitest.Eventually(t, shows("Stale", began))
	}
}
