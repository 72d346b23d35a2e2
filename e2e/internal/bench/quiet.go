package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

// settle lets the last reports of the step before reach the hub.
const settle = 5 * time.Second

// watchQuiet counts the mutating requests that the hub's API server gets, from anyone, and the link's bytes, while
// nothing changes.
func (*pair) watchQuiet(r *rig, ctx context.Context) ([]Figure, error) {
	if err := sleep(ctx, settle); err != nil {
		return nil, err
	}
	from := time.Now()
	before, beforeErr := r.traffic(ctx)
	restErr := sleep(ctx, r.Rest)
	after, afterErr := r.traffic(ctx)
	// A request is logged once it is answered.
	if err := errors.Join(beforeErr, restErr, afterErr, sleep(ctx, time.Second)); err != nil {
		return nil, err
	}
	log, err := os.ReadFile(r.path("logs/hub-audit.log"))
	if err != nil {
		return nil, err
	}
	figures, err := quietFigures(string(log), from, from.Add(r.Rest))
	carried := after.Up + after.Down - before.Up - before.Down
	idle := Figure{Name: "link.idle", Title: "Link use, a quiet day", Unit: "MB", Value: float64(carried) / 1e6 * 24 / r.Rest.Hours()}
	return append(figures, idle.atMost(2)), err
}

type auditEvent struct {
	Time   time.Time `json:"requestReceivedTimestamp"`
	Verb   string
	User   struct{ Username string }
	Object struct{ Resource, Subresource string } `json:"objectRef"`
}

func quietFigures(log string, from, until time.Time) ([]Figure, error) {
	period := until.Sub(from).String()
	others := Figure{Name: "quiet.writes", Title: "Hub writes in a quiet " + period + ", but for Leases", Unit: "writes"}
	leases := Figure{Name: "quiet.leaseWrites", Title: "Towline's Lease renewals in that time", Unit: "writes"}
	writers, recorded := map[string]int{}, false
	for line := range strings.Lines(log) {
		if !strings.HasSuffix(line, "\n") {
			break // it is still being written
		}
		var e auditEvent
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		recorded = true
		switch {
		case e.Time.Before(from) || !e.Time.Before(until) || !lab.IsWrite(e.Verb):
		case e.Object.Resource != "leases":
			others.Value++
			writers[fmt.Sprintf("%s %s by %s", e.Verb, path.Join(e.Object.Resource, e.Object.Subresource), e.User.Username)]++
		case e.User.Username == lab.HubUser:
			leases.Value++
		}
	}
	if !recorded {
		return nil, errors.New("the audit log is empty, so it proves nothing")
	}
	for _, writer := range slices.Sorted(maps.Keys(writers)) {
		others.Notes = append(others.Notes, fmt.Sprintf("%s: %d", writer, writers[writer]))
	}
	return []Figure{others.atMost(0), leases}, nil
}
