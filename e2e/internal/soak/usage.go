package soak

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

const mebibyte = 1 << 20

// usage is what processes hold. The heap is what was live at the last collection.
type usage struct{ goroutines, heap float64 }

func (u usage) String() string {
	return fmt.Sprintf("%.0f goroutines and %.1f MiB of live heap", u.goroutines, u.heap/mebibyte)
}

// flatSince compares two times of rest. The heap's margin allows for a collection that fell in a burst.
func (u usage) flatSince(before usage, slack float64) error {
	if u.goroutines > before.goroutines*1.05+20 || u.heap > before.heap*1.5+slack {
		return fmt.Errorf("%s, after %s", u, before)
	}
	return nil
}

// heapSlack is less for an agent, whose whole heap is smaller than the hub's slack.
func heapSlack(program string) float64 {
	if program == "hub" {
		return 16 * mebibyte
	}
	return 4 * mebibyte
}

// boundedBy compares a time of work with one of rest.
func (u usage) boundedBy(rest usage) error {
	if u.heap > rest.heap*3+64*mebibyte {
		return fmt.Errorf("%s, and at rest %s", u, rest)
	}
	return nil
}

// programs names the processes of each program. The replicas count together, since streams and the lead move among them.
func (o Options) programs() map[string][]string {
	programs := map[string][]string{"hub": numbered("hub-%d", o.HubReplicas)}
	for _, name := range numbered("agent-spoke-%d", o.Spokes) {
		programs[name] = []string{name}
	}
	return programs
}

func (r *run) usage(ctx context.Context, processes []string) (sum usage, err error) {
	for _, name := range processes {
		text, err := lab.Scrape(ctx, r.dir, name)
		if err != nil {
			return sum, fmt.Errorf("read the metrics of %s: %w", name, err)
		}
		for metric, total := range map[string]*float64{"go_goroutines": &sum.goroutines, "go_gc_heap_live_bytes": &sum.heap} {
			var value float64
			_, rest, _ := strings.Cut(text, "\n"+metric+" ")
			if _, err := fmt.Sscan(rest, &value); err != nil {
				return sum, fmt.Errorf("read %s of %s: %w", metric, name, err)
			}
			*total += value
		}
	}
	return sum, nil
}

// age is how long the oldest of some processes has run.
func (r *run) age(processes []string) (oldest time.Duration) {
	for _, name := range processes {
		if info, err := os.Stat(r.path("pids", name)); err == nil {
			oldest = max(oldest, time.Since(info.ModTime()))
		}
	}
	return oldest.Round(time.Second)
}
