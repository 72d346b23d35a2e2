package labtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

// HubUser is the user of the hub's replicas.
const HubUser = lab.HubUser

// Request is a request to the hub's API server.
type Request struct {
	Time time.Time `json:"requestReceivedTimestamp"`
	Verb string
	// User is HubUser for the hub's replicas, and "admin" for a test.
	User   struct{ Username string }
	Object struct{ Resource, Subresource, Namespace, Name string } `json:"objectRef"`
	Status struct {
		Code    int
		Message string
	} `json:"responseStatus"`
}

// HubWrites returns the mutating requests that the hub's API server has received since a time and has answered.
func (l *Lab) HubWrites(t testing.TB, since time.Time) []Request {
	t.Helper()
	requests, err := parseAudit(l.Log(t, "hub-audit"))
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(requests, func(r Request) bool { return r.Time.Before(since) || !lab.IsWrite(r.Verb) })
}

func parseAudit(log string) ([]Request, error) {
	var requests []Request
	for line := range strings.Lines(log) {
		if !strings.HasSuffix(line, "\n") {
			break // it is still being written
		}
		var r Request
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			return nil, fmt.Errorf("read the audit log: %w", err)
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// excuses are the periods in which a test expected the hub to be forbidden.
type excuses struct {
	mu      sync.Mutex
	periods [][2]time.Time
}

// ExpectForbidden lets the hub be forbidden until end is called. At any other time that fails the run.
func (l *Lab) ExpectForbidden() (end func()) {
	from := time.Now()
	return func() {
		l.excuses.mu.Lock()
		defer l.excuses.mu.Unlock()
		l.excuses.periods = append(l.excuses.periods, [2]time.Time{from, time.Now()})
	}
}

func (e *excuses) cover(at time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.periods, func(p [2]time.Time) bool { return !at.Before(p[0]) && !at.After(p[1]) })
}

// checkHubRights finds the rights that the chart lacks, also where the hub retried or carried on and no test noticed.
func (l *Lab) checkHubRights() error {
	log, err := os.ReadFile(filepath.Join(l.Dir, "logs", "hub-audit.log"))
	if errors.Is(err, os.ErrNotExist) && l.Hub == nil {
		return nil // the lab never came up
	}
	if err != nil {
		return err
	}
	requests, err := parseAudit(string(log))
	if err != nil {
		return err
	}
	forbidden := map[string]bool{}
	for _, r := range requests {
		// Nobody may create anything in a namespace that is being deleted.
		if r.User.Username == HubUser && r.Status.Code == http.StatusForbidden &&
			!strings.Contains(r.Status.Message, "because it is being terminated") && !l.excuses.cover(r.Time) {
			forbidden[r.Status.Message] = true
		}
	}
	if len(forbidden) > 0 {
		return fmt.Errorf("the hub was forbidden; see manifests/chart/templates/rbac-hub.yaml:\n%s",
			strings.Join(slices.Sorted(maps.Keys(forbidden)), "\n"))
	}
	return nil
}
