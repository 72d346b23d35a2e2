package soak

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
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
		text, err := r.scrape(ctx, name)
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

func (r *run) scrape(ctx context.Context, process string) (string, error) {
	pid, err := r.read("pids", process)
	if err != nil {
		return "", err
	}
	args, err := os.ReadFile(filepath.Join("/proc", pid, "cmdline"))
	if err != nil {
		return "", err
	}
	flag := "--health-address="
	if strings.HasPrefix(process, "hub") {
		flag = "--metrics-address="
	}
	at := strings.LastIndex(string(args), flag)
	if at < 0 {
		return "", fmt.Errorf("process %s has no %s", pid, flag)
	}
	address, _, _ := strings.Cut(string(args[at+len(flag):]), "\x00")
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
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
