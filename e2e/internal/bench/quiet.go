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

// countQuietWrites counts the mutating requests that the hub's API server gets, from anyone, while nothing changes.
func (r *rig) countQuietWrites(ctx context.Context) ([]Figure, error) {
	if err := r.awaitReady(ctx); err != nil {
		return nil, err
	}
	from := time.Now().Add(settle)
	until := from.Add(r.Rest)
	select {
	case <-time.After(time.Until(until) + time.Second): // a request is logged once it is answered
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	log, err := os.ReadFile(r.path("logs/hub-audit.log"))
	if err != nil {
		return nil, err
	}
	return quietFigures(string(log), from, until)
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
