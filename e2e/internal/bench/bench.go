// Package bench measures Towline in a lab, from outside: through the API servers, the audit log and /proc.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"towline.io/towline/e2e/internal/lab"
)

const maxApps = 1000

// Options size the measurements.
type Options struct {
	// Suites names the suites to run. None means all.
	Suites []string
	// OCMBin is a folder of OCM's programs. With it, the same work is also sent through ManifestWorks.
	OCMBin string
	Apps   int
	Edits  int
	// Rest is how long the writes of a quiet lab are counted.
	Rest time.Duration
	// Clusters are the sizes of the simulated fleets.
	Clusters []int
}

func (o Options) validate() (err error) {
	if o.Apps < 1 || o.Apps >= maxApps { // the sample is one more
		err = fmt.Errorf("--apps is %d; give a number from 1 to %d", o.Apps, maxApps-1)
	}
	if o.Edits < 1 {
		err = errors.Join(err, fmt.Errorf("--edits is %d; give at least 1", o.Edits))
	}
	if o.Rest <= 0 {
		err = errors.Join(err, fmt.Errorf("--rest is %s; give a positive duration, such as 70s", o.Rest))
	}
	for _, name := range o.Suites {
		if !slices.Contains(SuiteNames(), name) {
			err = errors.Join(err, fmt.Errorf("--suites has %q; give some of %s", name, strings.Join(SuiteNames(), ", ")))
		}
	}
	return errors.Join(err, o.validateFleet())
}

// A suite is steps that share a lab. Each starts from what the one before it left.
type suite struct {
	// name is what --suites calls it. Suites may share one.
	name  string
	lab   lab.Options
	steps []step
}

type step struct {
	title string
	run   func(*rig, context.Context) ([]Figure, error)
}

func suites(o Options) []suite {
	return slices.Concat(
		pairSuites(o),
		fleetSuites(o),
	)
}

// SuiteNames returns what Options.Suites may hold.
func SuiteNames() (names []string) {
	for _, suite := range suites(Options{}) {
		names = append(names, suite.name)
	}
	return slices.Compact(names)
}

// WithLab starts a lab, calls work with its folder, and stops it.
type WithLab func(ctx context.Context, o lab.Options, work func(dir string) error) error

// Run takes every measurement. If one fails, the report has those before it.
func Run(ctx context.Context, o Options, withLab WithLab, progress io.Writer) (*Report, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	report, err := newReport(o)
	if err != nil {
		return nil, err
	}
	if o.OCMBin != "" {
		// An order to a lab changes the working directory.
		if o.OCMBin, err = filepath.Abs(o.OCMBin); err != nil {
			return nil, err
		}
	}
	for _, suite := range suites(o) {
		if len(o.Suites) > 0 && !slices.Contains(o.Suites, suite.name) {
			continue
		}
		err := withLab(ctx, suite.lab, func(dir string) error {
			ctx, stop := context.WithCancel(ctx) // a step may leave watches for the next
			defer stop()
			r, err := newRig(dir, o, suite.lab)
			if err != nil {
				return err
			}
			for _, step := range suite.steps {
				fmt.Fprintln(progress, "bench:", suite.name+":", step.title)
				figures, err := step.run(r, ctx)
				if err != nil {
					return fmt.Errorf("%s: %w", step.title, err)
				}
				for _, f := range figures {
					fmt.Fprintln(progress, "bench:  ", f.summary())
				}
				report.add(figures)
			}
			return os.Chdir(dir) // out of the folder that the next lab replaces
		})
		if err != nil {
			return report, err
		}
	}
	return report, nil
}
