package slowlink

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRateAndDelay(t *testing.T) {
	for _, c := range []struct {
		bytes int
		slow  bool
		want  time.Duration
	}{{8, true, 301 * time.Millisecond}, {80_000, true, 10300 * time.Millisecond}, {80_000, false, 0}} {
		synctest.Test(t, func(t *testing.T) {
			var got strings.Builder
			sent, began := strings.Repeat("abcdefg", c.bytes)[:c.bytes], time.Now()
			Copy(&got, strings.NewReader(sent), func() bool { return c.slow })
			if took := time.Since(began); took != c.want || got.String() != sent {
				t.Errorf("%+v: %d bytes arrived in %s", c, got.Len(), took)
			}
		})
	}
}
