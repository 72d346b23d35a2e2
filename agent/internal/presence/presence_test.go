package presence

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"towline.io/towline/internal/wire"
)

func TestStatusFollowsTheLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			shown  atomic.Pointer[map[string]string]
			writes atomic.Int32
			down   atomic.Bool
		)
		p := New(nil, slog.New(slog.DiscardHandler))
		go p.keepStatus(t.Context(), func(_ context.Context, data map[string]string) error {
			if down.Load() {
				return errors.New("the API server is down")
			}
			shown.Store(&data)
			writes.Add(1)
			return nil
		})
		shows := func(after time.Duration, link string, contact time.Time) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			want := map[string]string{"hubLink": link}
			if !contact.IsZero() {
				want["lastContact"] = contact.UTC().Format(time.RFC3339)
			}
			if got := *shown.Load(); !maps.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		shows(0, "Stale", time.Time{})

		contact := time.Now()
		p.Heard()
		shows(0, "Connected", contact)
		shows(wire.StaleAfter-time.Millisecond, "Connected", contact)
		shows(time.Millisecond, "Stale", contact)

		down.Store(true)
		p.Heard()
		shows(0, "Stale", contact)
		down.Store(false)
		shows(retryEvery, "Connected", time.Now())

		writes.Store(0)
		for range 10 * refreshEvery / time.Second {
			p.Heard()
			time.Sleep(time.Second)
		}
		if synctest.Wait(); writes.Load() != 10 {
			t.Errorf("%d writes in 10 periods of a busy link", writes.Load())
		}

		p.Show(map[string]string{"mode": "Autonomous"})
		if synctest.Wait(); (*shown.Load())["mode"] != "Autonomous" {
			t.Errorf("the standing is not shown at once: %v", *shown.Load())
		}
	})
}
