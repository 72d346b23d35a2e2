package link

import (
	"testing"
	"time"
)

func TestOnlyASmallFleetRedialsQuicklyAndNotForLong(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		outage outage
		want   time.Duration
	}{
		"never connected": {outage{}, maxBackoff},
		"small fleet":     {outage{now, time.Millisecond}, briefBackoff},
		"middling fleet":  {outage{now, 3 * time.Second}, 3 * time.Second},
		"large fleet":     {outage{now, 10 * time.Second}, maxBackoff},
		"long outage":     {outage{now.Add(-briefOutage), time.Millisecond}, maxBackoff},
	} {
		if got := c.outage.maxBackoff(now); got != c.want {
			t.Errorf("%s: the backoff stops at %s, want %s", name, got, c.want)
		}
	}
}
