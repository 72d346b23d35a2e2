package bench

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	// warmUp changes are not timed: they pay for connections and the API servers' caches.
	warmUp = 3
	// pause is the mean gap between writes. It varies, so that they cannot fall in step with a timer.
	pause = 100 * time.Millisecond
	// peerStatusChanges is few, since each waits for the work agent's next poll.
	peerStatusChanges = 5
)

// inTurns times single changes by the subject's route and the floor's, in turns so that they meet the same load.
func (p *pair) inTurns(count int, name, title string, change func(via *route, n int) (time.Duration, error)) ([]Figure, error) {
	samples := map[*route][]time.Duration{}
	for n := range warmUp + count {
		for _, via := range []*route{p.subject, p.floor} {
			time.Sleep(pause/2 + rand.N(pause))
			took, err := change(via, n)
			if err != nil {
				return nil, fmt.Errorf("change %d in %s: %w", n, via.source.path, err)
			}
			if n >= warmUp {
				samples[via] = append(samples[via], took)
			}
		}
	}
	figure := func(rank string, percent int) Figure {
		return Figure{Name: name + "." + rank, Title: title + ", " + rank, Unit: "ms", Value: percentile(samples[p.subject], percent)}.
			beside(percentile(samples[p.floor], percent))
	}
	return p.result(figure("median", 50).within(5), figure("p90", 90)), nil
}

// timeEdits times an edit on the hub until a watch on the spoke's API sees it, and counts what it costs the link.
func (p *pair) timeEdits(r *rig, ctx context.Context) ([]Figure, error) {
	app := appNames(1, 2)
	before, err := r.traffic(ctx)
	if err != nil {
		return nil, err
	}
	figures, err := p.inTurns(r.Edits, "edit", "One edit, hub to spoke", func(via *route, n int) (time.Duration, error) {
		value := strconv.Itoa(n)
		took, err := via.arrived.time(ctx, app, edited(value), each(ctx, app, via.edit(value)))
		if err != nil {
			return 0, err
		}
		return took, p.settle(ctx, via, app)
	})
	if err != nil || p.viaOCM {
		return figures, err
	}
	after, err := r.traffic(ctx)
	size, sizeErr := gzippedSize(p.floor.object(app[0]))
	edits := float64(warmUp + r.Edits)
	order := Figure{Name: "link.edit", Title: "Link use, one edit", Unit: "B", Value: float64(after.Down-before.Down) / edits}
	reports := Figure{Name: "link.reports", Title: "Link use, its reports", Unit: "B", Value: float64(after.Up-before.Up) / edits}
	return append(figures, order.beside(size), reports), errors.Join(err, sizeErr)
}

func gzippedSize(text []byte) (float64, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(text)
	err = errors.Join(err, w.Close())
	return float64(packed.Len()), err
}

// timeStatusChanges times a change of health on the spoke until a watch on the hub's API sees it.
func (p *pair) timeStatusChanges(r *rig, ctx context.Context) ([]Figure, error) {
	app, count := appNames(1, 2), r.Edits
	if p.viaOCM {
		count = min(count, peerStatusChanges)
	}
	figures, err := p.inTurns(count, "status", "One status change, spoke to hub", func(via *route, n int) (time.Duration, error) {
		health := []string{degraded, healthy}[n%2]
		return via.reported.time(ctx, app, shows(health), each(ctx, app, via.setHealth(health)))
	})
	return figures, errors.Join(err, p.settle(ctx, p.subject, app), p.settle(ctx, p.floor, app))
}

// percentile is by nearest rank, so it is always one of the samples. It is in milliseconds.
func percentile(samples []time.Duration, percent int) float64 {
	rank := (len(samples)*percent + 99) / 100
	return float64(slices.Sorted(slices.Values(samples))[rank-1]) / float64(time.Millisecond)
}
