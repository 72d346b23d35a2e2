package bench

import (
	"slices"
	"testing"
	"time"
)

func TestReceiptsCountFromAMomentOn(t *testing.T) {
	delays, err := receiptsSince("5 sim-1 order a/b\n12 sim-1 supply demo\n17 sim-2 order a/b\n2", time.Unix(0, 10))
	if want := []time.Duration{2, 7}; err != nil || !slices.Equal(delays, want) {
		t.Errorf("got %v, %v; want %v", delays, err, want)
	}
	if _, err := receiptsSince("garbled\n", time.Time{}); err == nil {
		t.Error("a garbled log passed for one in which nothing was sent")
	}
}

func TestGrowthPastTwelveTimesIsAMiss(t *testing.T) {
	small := &fleet{size: 100}
	large := &fleet{size: 1000, tenth: small}
	for _, grown := range []float64{24, 25} {
		small.scales(Figure{Value: 2})
		large.scales(Figure{Value: grown})
	}
	figures, err := large.compare(nil, t.Context())
	if err != nil || len(figures) != 2 || !*figures[0].Met || *figures[1].Met {
		t.Errorf("got %+v, %v; want 12 times met and 12.5 missed", figures, err)
	}
}
