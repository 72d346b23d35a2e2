// Package window says whether an AppProject's sync windows hold an automated sync, as Argo CD decides it.
// Argo CD itself leaves no trace of a sync that it did not start.
package window

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the agent's image has no zone files

	"github.com/gobwas/glob"
	"github.com/robfig/cron/v3"

	"towline.io/towline/agent/internal/argo"
)

// maxSteps bounds the search for an opening: a week, for a schedule that fires every minute.
const maxSteps = 7 * 24 * 60

// Subject is what windows select an Application by.
type Subject struct {
	Name        string `json:"-"`
	Project     string `json:"project"`
	Destination struct {
		Name      string `json:"name"`
		Server    string `json:"server"`
		Namespace string `json:"namespace"`
	} `json:"destination"`
}

// SubjectOf reads an Application.
func SubjectOf(app *argo.Application) Subject {
	s := Subject{Name: app.Name}
	_ = json.Unmarshal(app.Spec, &s) // the API server has checked it
	s.Project = cmp.Or(s.Project, "default")
	return s
}

// Hold is what the windows say at one time. The zero value holds nothing.
type Hold struct {
	// Reason is empty if a sync may run.
	Reason string
	// Until is zero if no opening is in sight.
	Until time.Time
}

// Evaluate applies a project's windows to an Application.
func Evaluate(windows []argo.SyncWindow, s Subject, now time.Time) Hold {
	var schedules []schedule
	for _, w := range windows {
		if !s.matches(w) {
			continue
		}
		parsed, err := parse(w)
		if err != nil {
			return Hold{Reason: fmt.Sprintf("an invalid sync window of project %s holds every sync: %v", s.Project, err)}
		}
		schedules = append(schedules, parsed)
	}
	open, at := permits(schedules, now)
	if open {
		return Hold{}
	}
	held := "a sync window of project " + s.Project + " holds the sync"
	for step := 0; step < maxSteps && !at.IsZero(); step++ {
		open, next := permits(schedules, at)
		if open {
			return Hold{Reason: held + " until " + at.UTC().Format("2006-01-02 15:04 MST"), Until: at}
		}
		at = next
	}
	return Hold{Reason: held + ", with no opening in sight"}
}

func (s Subject) matches(w argo.SyncWindow) bool {
	var results []bool
	selects := func(patterns []string, values ...string) {
		if len(patterns) > 0 {
			results = append(results, slices.ContainsFunc(patterns, func(pattern string) bool {
				g, err := glob.Compile(pattern)
				return err == nil && slices.ContainsFunc(values, g.Match)
			}))
		}
	}
	selects(w.Applications, s.Name)
	selects(w.Clusters, cmp.Or(s.Destination.Name, s.Destination.Server))
	selects(w.Namespaces, s.Destination.Namespace)
	return slices.Contains(results, true) && (!w.AndOperator || !slices.Contains(results, false))
}

type schedule struct {
	kind     string
	starts   cron.Schedule
	duration time.Duration
	zone     *time.Location
}

func parse(w argo.SyncWindow) (s schedule, err error) {
	if !strings.Contains(w.Schedule, " ") { // the parser panics on a lone TZ=
		return s, fmt.Errorf("schedule %q needs five fields", w.Schedule)
	}
	if s.starts, err = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow).Parse(w.Schedule); err != nil {
		return s, fmt.Errorf("schedule %q: %w", w.Schedule, err)
	}
	if s.duration, err = time.ParseDuration(w.Duration); err != nil {
		return s, err
	}
	if s.zone, err = time.LoadLocation(w.TimeZone); err != nil {
		s.zone = time.UTC // as in Argo CD
	}
	s.kind = w.Kind
	return s, nil
}

// permits also returns the next time at which the answer may differ, or zero if there is none.
func permits(schedules []schedule, now time.Time) (open bool, next time.Time) {
	var denied, allowed, needsAllow bool
	for _, s := range schedules {
		active, change := s.at(now)
		denied = denied || active && s.kind == "deny"
		allowed = allowed || active && s.kind == "allow"
		needsAllow = needsAllow || s.kind == "allow"
		next = earlier(next, change)
	}
	return !denied && (allowed || !needsAllow), next
}

// at follows Argo CD in reading the whole window at the zone's present offset, and in taking a schedule that never
// fires as always active.
func (s schedule) at(now time.Time) (active bool, change time.Time) {
	local := now.In(s.zone)
	_, seconds := local.Zone()
	offset := time.Duration(seconds) * time.Second
	start := s.starts.Next(now.UTC().Add(offset - s.duration))
	if start.IsZero() {
		return true, time.Time{}
	}
	change = start.Add(-offset)
	if active = !change.After(now); active {
		change = change.Add(s.duration)
	}
	_, clocksChange := local.ZoneBounds()
	return active, earlier(change, clocksChange)
}

// earlier takes zero for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
