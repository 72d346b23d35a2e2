package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"towline.io/towline/e2e/internal/lab"
)

// spenders are the processes on the path of a change.
var spenders = []string{"hub-1", "kube-apiserver-hub", "etcd", "kube-apiserver-" + realSpoke, "agent-" + realSpoke}

// spent is what a piece of work cost.
type spent struct {
	// cpu is in seconds, by process.
	cpu map[string]float64
	// writes are those of towline-hub but for Leases, by verb and resource.
	writes map[string]int
}

func (r *rig) spending(work func() error) (spent, error) {
	s := spent{cpu: map[string]float64{}, writes: map[string]int{}}
	log, err := os.Open(r.path("logs/hub-audit.log"))
	if err != nil {
		return s, err
	}
	defer log.Close()
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return s, err
	}
	if err := errors.Join(r.addCPU(s.cpu, -1), work(), r.addCPU(s.cpu, 1)); err != nil {
		return s, err
	}
	added, err := io.ReadAll(log)
	for line := range strings.Lines(string(added)) {
		var e auditEvent
		// The first and the last line may be parts of one.
		if json.Unmarshal([]byte(line), &e) == nil && e.User.Username == lab.HubUser && lab.IsWrite(e.Verb) && e.Object.Resource != "leases" {
			s.writes[e.Verb+" "+path.Join(e.Object.Resource, e.Object.Subresource)]++
		}
	}
	return s, err
}

// addCPU adds each spender's CPU time so far, with a sign.
func (r *rig) addCPU(seconds map[string]float64, sign float64) error {
	const ticksPerSecond, userTicksField = 100, 13
	for _, process := range r.spenders {
		pid, err := r.read(filepath.Join("pids", process))
		if err != nil {
			return err
		}
		stat, err := os.ReadFile(filepath.Join("/proc", pid, "stat"))
		if err != nil {
			return err
		}
		var user, system float64
		if _, err := fmt.Sscan(strings.Join(strings.Fields(string(stat))[userTicksField:], " "), &user, &system); err != nil {
			return fmt.Errorf("read the CPU time of %s: %w", process, err)
		}
		seconds[process] += sign * (user + system) / ticksPerSecond
	}
	return nil
}

func (s spent) cpuNote() string {
	var parts []string
	for _, process := range slices.Sorted(maps.Keys(s.cpu)) {
		parts = append(parts, fmt.Sprintf("%s %.1f", process, s.cpu[process]))
	}
	return "CPU seconds: " + strings.Join(parts, ", ")
}

func (s spent) writesNote() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(s.writes)) {
		parts = append(parts, fmt.Sprintf("%s %d", kind, s.writes[kind]))
	}
	return "the hub's writes: " + strings.Join(parts, ", ")
}
