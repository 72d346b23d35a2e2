package bench

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/lab"
)

const (
	fleetApps = 10
	// fleetPatience allows for 10,000 clusters on a machine that is busy with other things.
	fleetPatience = 15 * time.Minute
	// growthAllowed is how much more ten times the clusters may cost.
	growthAllowed = 12
	// leastRest takes in the collection that Go forces every two minutes, whose cost grows with the fleet.
	leastRest = 130 * time.Second
	// wavesSize is the fleet that waves are timed on.
	wavesSize = 100
)

// ackTargets are in milliseconds, by the number of clusters.
var ackTargets = map[int]float64{100: 1000, 3500: 5000}

// fleet is the measurements on one lab of simulated spokes.
type fleet struct {
	size int
	// tenth is the fleet of a tenth the size, if one was measured before.
	tenth *fleet

	apps    *view
	changes int
	// scaling has the figures that are compared between sizes.
	scaling []Figure
	// floored has the figures that wait for the floor, which can only be taken last.
	floored []func(floor float64) Figure
}

func fleetSuites(o Options) (suites []suite) {
	sizes := slices.Compact(slices.Sorted(slices.Values(o.Clusters)))
	if len(sizes) == 0 {
		return []suite{{name: "fleet"}}
	}
	bySize := map[int]*fleet{}
	for _, size := range sizes {
		f := &fleet{size: size}
		if bySize[size] = f; size%10 == 0 {
			f.tenth = bySize[size/10]
		}
		largest := size == slices.Max(sizes)
		steps := []step{{"ship the apps", f.ship}}
		if largest {
			steps = append(steps, step{"watch it rest", f.rest})
		}
		steps = append(steps, step{"time a change", f.timeChange})
		if size == wavesSize {
			steps = append(steps, step{"time three waves", f.timeWaves})
		}
		steps = append(steps, step{"read memory", f.readMemory})
		if largest {
			steps = append(steps, step{"kill the hub", f.killHub})
		}
		suites = append(suites, suite{
			name: "fleet",
			// The product's own lifetime, so that no renewal falls into a measurement.
			lab:   lab.Options{Simulated: size, HubReplicas: 1, CertLifetime: 30 * 24 * time.Hour, Receipts: true},
			steps: append(steps, step{"take the floor", f.takeFloor}, step{"compare sizes", f.compare}),
		})
	}
	return suites
}

func (o Options) validateFleet() error {
	for _, size := range o.Clusters {
		if size < 1 || size > lab.MaxSimulated {
			return fmt.Errorf("--clusters has %d; give numbers from 1 to %d", size, lab.MaxSimulated)
		}
	}
	return nil
}

func (f *fleet) figure(name, title, unit string, value float64, notes ...string) Figure {
	return Figure{Name: fmt.Sprintf("fleet.%d.%s", f.size, name), Title: fmt.Sprintf("%d clusters: %s", f.size, title), Unit: unit, Value: value, Notes: notes}
}

// scales marks a figure as one that may grow with the fleet, and no faster.
func (f *fleet) scales(figure Figure) Figure {
	f.scaling = append(f.scaling, figure)
	return figure
}

// compare gives each figure that scales as a multiple of that of a fleet a tenth the size.
func (f *fleet) compare(*rig, context.Context) (figures []Figure, _ error) {
	if f.tenth == nil {
		return nil, nil
	}
	for i, large := range f.scaling {
		figures = append(figures, Figure{
			Name: large.Name + ".growth", Title: large.Title + ", over that of " + strconv.Itoa(f.tenth.size),
			Unit: "times", Value: large.Value / f.tenth.scaling[i].Value,
		}.atMost(growthAllowed))
	}
	return figures, nil
}

func (f *fleet) readMemory(r *rig, _ context.Context) ([]Figure, error) {
	peak, err := r.memory("hub-1", "VmHWM")
	return []Figure{f.scales(f.figure("hub.peakMemory", "hub's resident memory, peak", "MiB", peak).atMost(1536))}, err
}

// rest watches a fleet in which nothing changes.
func (f *fleet) rest(r *rig, ctx context.Context) ([]Figure, error) {
	if err := sleep(ctx, settle); err != nil {
		return nil, err
	}
	from, period := time.Now(), max(r.Rest, leastRest)
	cost, err := r.spending(func() error { return sleep(ctx, period) })
	if err != nil {
		return nil, err
	}
	memory, err := r.memory("hub-1", "VmRSS")
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Second) // a request is logged once it is answered
	log, err := os.ReadFile(r.path("logs/hub-audit.log"))
	if err != nil {
		return nil, err
	}
	quiet, err := quietFigures(string(log), from, from.Add(period))
	if err != nil {
		return nil, err
	}
	return []Figure{
		f.figure("rest.memory", "hub's resident memory at rest", "MiB", memory).atMost(1536),
		f.figure("rest.cpu", "hub's CPU at rest", "% of a core", 100*cost.cpu["hub-1"]/period.Seconds()).atMost(10),
		f.figure("rest.writes", "writes in a quiet "+period.String()+", but for Leases", "writes", quiet[0].Value, quiet[0].Notes...).atMost(0),
	}, nil
}

// awaitLeader returns once the hub counts every cluster as fresh, and is done with the pass over them that a new leader
// makes. A hub that never calms down is measured all the same, with a note.
func (f *fleet) awaitLeader(ctx context.Context, r *rig) (notes []string, _ error) {
	const busy = 0.15 // of a core
	err := wait.PollUntilContextTimeout(ctx, time.Second, fleetPatience, true, func(ctx context.Context) (bool, error) {
		var enrollments v1alpha1.FleetEnrollmentList
		err := r.hub.List(ctx, &enrollments)
		return slices.ContainsFunc(enrollments.Items, func(e v1alpha1.FleetEnrollment) bool { return int(e.Status.Fresh) == f.size }), err
	})
	if err != nil {
		return nil, fmt.Errorf("wait for the enrollment to count %d fresh clusters: %w", f.size, err)
	}
	longest := 30*time.Second + time.Duration(f.size)*15*time.Millisecond
	for began := time.Now(); ; {
		cost, err := r.spending(func() error { return sleep(ctx, time.Second) })
		if err != nil || cost.cpu["hub-1"] < busy {
			return nil, err
		}
		if time.Since(began) > longest {
			return []string{fmt.Sprintf("the hub still used %.0f%% of a core after a wait of %s", 100*cost.cpu["hub-1"], longest)}, nil
		}
	}
}

// awaitAll returns once a view shows each name in a state that is met. It looks more seldom the more there are.
func awaitAll(ctx context.Context, v *view, names []string, met func(state) bool) error {
	var done int
	interval := 2*time.Millisecond + time.Duration(len(names))*10*time.Microsecond
	err := wait.PollUntilContextTimeout(ctx, interval, fleetPatience, true, func(context.Context) (bool, error) {
		done = len(v.passing(names, met))
		return done == len(names), nil
	})
	if err != nil {
		return fmt.Errorf("only %d of %d arrived: %w", done, len(names), err)
	}
	return nil
}

func (s spent) totalWrites() (total float64) {
	for _, n := range s.writes {
		total += float64(n)
	}
	return total
}
