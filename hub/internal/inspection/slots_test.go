package inspection

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"towline.io/towline/api/v1alpha1"
)

func TestOneNamespaceCannotHoldEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &reconciler{thinking: newSlots()}
		var mu sync.Mutex
		var started []string
		slow := func(ctx context.Context, in *v1alpha1.FleetInspection) (any, error) {
			mu.Lock()
			started = append(started, in.Name)
			mu.Unlock()
			<-ctx.Done()
			return nil, ctx.Err()
		}
		end := map[string]context.CancelFunc{}
		ask := func(namespace, name string) {
			in := &v1alpha1.FleetInspection{}
			in.Namespace, in.Name = namespace, name
			ctx, cancel := context.WithCancel(t.Context())
			end[name] = cancel
			go func() { _, _ = r.think(ctx, slow, in) }()
			synctest.Wait()
		}
		expect := func(when string, want ...string) {
			t.Helper()
			synctest.Wait()
			if !slices.Equal(started, want) {
				t.Fatalf("%s, the hub has started %v, want %v", when, started, want)
			}
		}

		ask("a", "a1")
		ask("a", "a2")
		ask("b", "b1")
		expect("with two questions from a", "a1", "b1")
		ask("c", "c1")
		ask("c", "c2")
		expect("with every slot taken", "a1", "b1")
		end["c1"]()
		expect("after a waiting question is dropped", "a1", "b1")
		end["a1"]()
		expect("after a's first answer", "a1", "b1", "c2")
		end["b1"]()
		expect("after b's answer", "a1", "b1", "c2", "a2")

		end["a2"]()
		end["c2"]()
		synctest.Wait()
		for namespace := range r.thinking.turns.Range {
			t.Errorf("namespace %s is remembered", namespace)
		}
	})
}
