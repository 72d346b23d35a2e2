package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

func TestPercentileIsByNearestRank(t *testing.T) {
	for _, c := range []struct{ samples, percent, want int }{{1, 50, 1}, {1, 99, 1}, {3, 50, 2}, {200, 50, 100}, {200, 99, 198}, {20, 99, 20}} {
		var samples []time.Duration
		for n := c.samples; n > 0; n-- {
			samples = append(samples, time.Duration(n)*time.Millisecond)
		}
		if got := percentile(samples, c.percent); got != float64(c.want) {
			t.Errorf("p%d of 1 to %d is %v, want %d", c.percent, c.samples, got, c.want)
		}
	}
}

func TestQuietFiguresCountOnlyThePeriod(t *testing.T) {
	from := time.Date(2026, 1, 1, 0, 0, 10, 0, time.UTC)
	event := func(second int, user, resource string) string {
		return fmt.Sprintf(`{"requestReceivedTimestamp":"2026-01-01T00:00:%02d.000000Z","verb":"update","user":{"username":%q},"objectRef":{"resource":%q}}`+"\n",
			second, user, resource)
	}
	log := event(9, lab.HubUser, "fleetrollouts") + event(10, lab.HubUser, "leases") + event(11, "other", "leases") +
		event(12, "other", "secrets") + event(20, lab.HubUser, "fleetrollouts") + `{"half":`
	figures, err := quietFigures(log, from, from.Add(10*time.Second))
	if err != nil {
		t.Fatal(err)
	}
	if f := figures[0]; f.Value != 1 || *f.Met || !slices.Equal(f.Notes, []string{"update secrets by other: 1"}) {
		t.Errorf("writes are %+v, want the one Secret, as a miss", f)
	}
	if f := figures[1]; f.Value != 1 {
		t.Errorf("Lease renewals are %v, want 1", f.Value)
	}
	if _, err := quietFigures("", from, from.Add(time.Second)); err == nil {
		t.Error("an empty audit log passed for a quiet lab")
	}
}

func TestTableMarksAMissedTarget(t *testing.T) {
	report := Report{Figures: []Figure{Figure{Title: "Edit", Unit: "ms", Value: 80.04}.beside(8).atMost(75)}}
	var out strings.Builder
	if err := report.WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	if want := "Edit 80 ms 8 ms 10x - 75 ms: MISSED"; !strings.HasSuffix(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Errorf("want a row %q in:\n%s", want, &out)
	}
}

func TestAPeerJoinsTowlinesFigure(t *testing.T) {
	var report Report
	report.add(new(pair).result(Figure{Name: "edit", Value: 40}.beside(10).within(5), Figure{Name: "other"}))
	report.add((&pair{viaOCM: true}).result(Figure{Name: "edit", Value: 200}.beside(11).within(5)))
	if f := report.Figures[0]; len(report.Figures) != 2 || f.Value != 40 || *f.Floor != 10 || !*f.Met || *f.Peer != 200 {
		t.Errorf("figures are %+v, want Towline's two, the first with a peer of 200", report.Figures)
	}
}

func TestATimeEndsWithTheLastOfItsObjects(t *testing.T) {
	v := &view{states: map[string]state{}}
	event := func(name, health string) string {
		return fmt.Sprintf(`{"object":{"metadata":{"name":%q},"status":{"health":{"status":%q}}}}`, name, health)
	}
	_, err := v.time(t.Context(), []string{"a", "b"}, shows(degraded), func() error {
		_ = readEvents[watchedApplication](strings.NewReader(event("a", degraded)+event("b", healthy)+event("c", degraded)), v)
		if v.awaited == nil {
			t.Error("the time ended before b was degraded")
		}
		_ = readEvents[watchedApplication](strings.NewReader(event("b", degraded)), v)
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAFailedRunKeepsItsReport(t *testing.T) {
	broken := errors.New("no lab")
	report, err := Run(t.Context(), Options{Apps: 1, Edits: 1, Rest: time.Second}, func(context.Context, lab.Options, func(string) error) error { return broken }, nil)
	if report == nil || !errors.Is(err, broken) {
		t.Errorf("got %v, %v; want a report and the lab's error", report, err)
	}
}

func TestBadOptionsAreNamedBeforeALabStarts(t *testing.T) {
	_, err := Run(t.Context(), Options{Suites: []string{"none"}}, nil, nil)
	for _, flag := range []string{"--apps", "--edits", "--rest", "--suites"} {
		if err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("error is %v, want it to name %s", err, flag)
		}
	}
}
