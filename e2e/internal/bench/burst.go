package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

const (
	cutFor = 20 * time.Second
	// cutRounds is how often each app is edited during the cut.
	cutRounds = 3
)

// timeBurst times one burst by the floor's route and then by the subject's.
func (p *pair) timeBurst(r *rig, f Figure, burst func(via *route, names []string) (time.Duration, error)) (Figure, error) {
	names := appNames(1, r.Apps+1)
	took := map[*route]time.Duration{}
	for _, via := range []*route{p.floor, p.subject} {
		spent, err := r.spending(func() (err error) {
			took[via], err = burst(via, names)
			return err
		})
		if err != nil {
			return f, err
		}
		if via == p.floor {
			f.Notes = append(f.Notes, "the floor's "+spent.cpuNote())
		} else {
			f.Notes = append(f.Notes, spent.cpuNote(), spent.writesNote())
		}
	}
	f.Unit, f.Value = "s", took[p.subject].Seconds()
	return f.beside(took[p.floor].Seconds()), nil
}

func (p *pair) settleAll(ctx context.Context, r *rig) error {
	names := appNames(1, r.Apps+1)
	return errors.Join(p.settle(ctx, p.floor, names), p.settle(ctx, p.subject, names))
}

// warm makes and deletes a burst of other Applications, or the floor alone would pay for a cold API server.
func (p *pair) warm(ctx context.Context, r *rig) error {
	names := appNames(maxApps, maxApps+r.Apps)
	if _, err := p.floor.arrived.time(ctx, names, exists, each(ctx, names, p.floor.create)); err != nil {
		return err
	}
	return errors.Join(each(ctx, names, p.floor.source.remove)(), sleep(ctx, calm))
}

func (p *pair) timeNewApps(r *rig, ctx context.Context) ([]Figure, error) {
	if err := p.warm(ctx, r); err != nil {
		return nil, fmt.Errorf("warm the spoke's API server: %w", err)
	}
	f := Figure{Name: "burst.new", Title: fmt.Sprintf("%d new apps, hub to spoke", r.Apps)}
	f, err := p.timeBurst(r, f, func(via *route, names []string) (time.Duration, error) {
		return via.arrived.time(ctx, names, exists, each(ctx, names, via.create))
	})
	if err != nil {
		return nil, err
	}
	return p.result(f.within(3)), p.settleAll(ctx, r)
}

func (p *pair) timeStatusBurst(r *rig, ctx context.Context) ([]Figure, error) {
	f := Figure{Name: "burst.status", Title: fmt.Sprintf("%d status changes, spoke to hub", r.Apps)}
	f, err := p.timeBurst(r, f, func(via *route, names []string) (time.Duration, error) {
		return via.reported.time(ctx, names, shows(degraded), each(ctx, names, via.setHealth(degraded)))
	})
	if err != nil {
		return nil, err
	}
	return p.result(f.within(3)), nil
}

// timeCut times from the link's return until the spoke has the last edit of every app. Its floor is those last edits.
func (p *pair) timeCut(r *rig, ctx context.Context) ([]Figure, error) {
	round := func(n int) string { return fmt.Sprint("cut-", n) }
	var lasted time.Duration
	f := Figure{Name: "cut.return", Title: fmt.Sprintf("%d edits during a cut, from the link's return", cutRounds*r.Apps)}
	f, err := p.timeBurst(r, f, func(via *route, names []string) (time.Duration, error) {
		last := round(cutRounds)
		if via == p.floor {
			return via.arrived.time(ctx, names, edited(last), each(ctx, names, via.edit(last)))
		}
		if err := lab.Send(ctx, r.dir, lab.Order{Verb: lab.Cut, Target: realSpoke, API: p.viaOCM}); err != nil {
			return 0, err
		}
		began := time.Now()
		for n := range cutRounds {
			if err := each(ctx, names, via.edit(round(n+1)))(); err != nil {
				return 0, err
			}
		}
		if err := sleep(ctx, cutFor-time.Since(began)); err != nil {
			return 0, err
		}
		lasted = time.Since(began)
		return via.arrived.time(ctx, names, edited(last), func() error {
			return lab.Send(ctx, r.dir, lab.Order{Verb: lab.Heal, Target: realSpoke})
		})
	})
	if err != nil {
		return nil, err
	}
	f.Notes = append(f.Notes, fmt.Sprintf("the cut lasted %.0f s, and the costs include it", lasted.Seconds()))
	return p.result(f.atMost(5)), p.settleAll(ctx, r)
}

// scaleApps grows one cluster to a tenth of the most apps that it may have, and then to the most. Each size's floor
// is the smaller one's cost, and its time and writes count from the empty cluster.
func (p *pair) scaleApps(r *rig, ctx context.Context) ([]Figure, error) {
	type cost struct{ seconds, writes, agent, hub float64 }
	var total cost
	grow := func(names []string) (cost, error) {
		spent, err := r.spending(func() error {
			took, err := p.towline.arrived.time(ctx, names, exists, each(ctx, names, p.towline.create))
			if total.seconds += took.Seconds(); err != nil {
				return err
			}
			return p.settle(ctx, p.towline, names)
		})
		if err != nil {
			return total, err
		}
		for _, count := range spent.writes {
			total.writes += float64(count)
		}
		if total.agent, err = r.memory("agent-"+realSpoke, "VmRSS"); err != nil {
			return total, err
		}
		total.hub, err = r.memory("hub-1", "VmRSS")
		return total, err
	}
	few, err := grow(appNames(1, maxApps/10))
	if err != nil {
		return nil, err
	}
	many, err := grow(appNames(maxApps/10, maxApps))
	figure := func(name, title, unit string, many, few float64) Figure {
		title = fmt.Sprintf("%d apps beside %d: %s", maxApps, maxApps/10, title)
		return Figure{Name: "apps." + name, Title: title, Unit: unit, Value: many}.beside(few).within(12)
	}
	return []Figure{
		figure("time", "time to the spoke", "s", many.seconds, few.seconds),
		figure("writes", "hub's writes until healthy", "writes", many.writes, few.writes),
		figure("agentMemory", "agent's memory", "MiB", many.agent, few.agent),
		figure("hubMemory", "hub's memory", "MiB", many.hub, few.hub),
	}, err
}
