package labtest

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

// Write is a mutating request to the hub's API server.
type Write struct {
	Time time.Time `json:"requestReceivedTimestamp"`
	Verb string
	// User is "towline-hub" for the hub's replicas, and "admin" for a test.
	User   struct{ Username string }
	Object struct{ Resource, Subresource, Namespace, Name string } `json:"objectRef"`
	Status struct{ Code int }                                      `json:"responseStatus"`
}

// HubWrites returns the mutating requests that the hub's API server has received since a time and has answered.
func (l *Lab) HubWrites(t testing.TB, since time.Time) []Write {
	t.Helper()
	var writes []Write
	for line := range strings.Lines(l.Log(t, "hub-audit")) {
		if !strings.HasSuffix(line, "\n") {
			break // it is still being written
		}
		var w Write
		if err := json.Unmarshal([]byte(line), &w); err != nil {
			t.Fatalf("read the audit log: %v", err)
		}
		if !w.Time.Before(since) {
			writes = append(writes, w)
		}
	}
	return writes
}
