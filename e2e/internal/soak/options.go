// Package soak runs seeded faults against a lab under steady change, and checks Towline's promises throughout.
//
// What the spokes did is never taken from Towline's own status: real ones are watched through their API servers, and
// simulated ones keep a journal.
package soak

import (
	"errors"
	"fmt"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

// Simulated spokes with a part of their own. The next ones, up to nearSimulated, take most of the faults.
const (
	// bystander is never a fault's target, so it shows whether the others delay it.
	bystander = "sim-00001"
	canary    = "sim-00002"
	// absentee is cut off for longer than its certificate lasts.
	absentee = "sim-00003"

	nearSimulated = 8
	minSimulated  = 10
	minDuration   = 30 * time.Second
	maxDuration   = 7 * 24 * time.Hour
)

// Options decide the whole schedule.
type Options struct {
	Duration                       time.Duration
	Seed                           uint64
	Spokes, Simulated, HubReplicas int
}

// Validate refuses a soak that could not make its checks. The lab has its own upper limits.
func (o Options) Validate() (err error) {
	if o.Duration < minDuration || o.Duration > maxDuration {
		err = fmt.Errorf("--duration is %s; give from %s to %s", o.Duration, minDuration, maxDuration)
	}
	if o.Spokes < 1 {
		err = errors.Join(err, fmt.Errorf("--spokes is %d; give at least 1", o.Spokes))
	}
	if o.Simulated < minSimulated {
		err = errors.Join(err, fmt.Errorf("--simulated is %d; give at least %d", o.Simulated, minSimulated))
	}
	return errors.Join(err, o.Lab().Validate())
}

// Lab describes the lab that Run needs.
func (o Options) Lab() lab.Options {
	return lab.Options{Spokes: o.Spokes, Simulated: o.Simulated, HubReplicas: o.HubReplicas, CertLifetime: o.certLifetime(), Faults: true}
}

// Command is what repeats the schedule.
func (o Options) Command() string {
	return fmt.Sprintf("bin/towline-lab soak --seed %d --duration %s --spokes %d --simulated %d --hub-replicas %d",
		o.Seed, o.Duration, o.Spokes, o.Simulated, o.HubReplicas)
}

// certLifetime has certificates rotate several times, but not so often that renewals are most of the load.
func (o Options) certLifetime() time.Duration {
	return max(time.Minute, min(o.Duration/3, time.Hour), time.Duration(o.Simulated)*300*time.Millisecond).Truncate(time.Second)
}

func (o Options) real() []string      { return numbered("spoke-%d", o.Spokes) }
func (o Options) simulated() []string { return numbered("sim-%05d", o.Simulated) }
func (o Options) all() []string       { return append(o.real(), o.simulated()...) }
func (o Options) near() []string      { return append(o.real(), numbered("sim-%05d", nearSimulated)...) }

// lastSpoke is the real spoke that is silent when the faults end.
func (o Options) lastSpoke() string { return o.real()[o.Spokes-1] }

func numbered(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i+1)
	}
	return names
}
