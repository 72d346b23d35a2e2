package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"towline.io/towline/cli/internal/migrate"
	"towline.io/towline/cli/internal/output"
)

// shownWaits is how many of a migration's waits are spelled out at a time.
const shownWaits = 5

type migration struct {
	*session
	options     migrate.Options
	yes, dryRun bool
	timeout     time.Duration
	noted       []string
}

func (s *session) migrate() *cobra.Command {
	c := &migration{session: s}
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Take Applications over from RHACM's pull or push model, or give them back",
		Long: `Take Applications over from RHACM's ManifestWorks, from its agent mode and from push mode,
and leave every workload running.

It writes a FleetEnrollment for each GitOpsCluster, moves the Applications, and lists the
push credentials that can then be revoked. It can be stopped at any point: run it again to
go on, or with --back to return.`,
		Example: s.examples("migrate --cluster edge-1 --dry-run"),
		Args:    cobra.NoArgs,
		RunE:    s.connected(c.run),
	}
	s.clustersFlag(cmd, &c.options.Clusters, "Move")
	cmd.Flags().BoolVar(&c.options.Back, "back", false, "Give the Applications back to what delivered them before")
	cmd.Flags().BoolVar(&c.options.RemoveAddon, "remove-addon", false, "Also delete agent mode's GitOpsCluster and addons, which uninstalls the Argo CD that they brought")
	dryRunFlag(cmd, &c.dryRun)
	yesFlag(cmd, &c.yes)
	timeoutFlag(cmd, &c.timeout, 10*time.Minute)
	cmd.MarkFlagsMutuallyExclusive("remove-addon", "back")
	cmd.MarkFlagsMutuallyExclusive("remove-addon", "cluster")
	return cmd
}

func (c *migration) run(ctx context.Context, _ string) error {
	c.options.Namespace = c.hubNamespace
	plan, err := c.next(ctx)
	if err != nil {
		return err
	}
	for _, track := range plan.Tracks {
		c.out.Linef("%s", track.Subject)
		for _, step := range track.Steps {
			c.out.Linef("  %s", step.Says)
		}
	}
	c.note(plan)
	switch {
	case len(plan.Tracks) == 0:
		c.out.Linef("There is nothing to move.")
	case c.dryRun:
		c.out.Linef("This was a dry run; nothing was changed.")
	default:
		if err := c.ask(plan); err != nil {
			return err
		}
		if plan, err = c.carryOut(ctx); err != nil {
			return fmt.Errorf("%w\nGo on with: %s", err, c.again())
		}
		c.note(plan)
		if plan.AgentsLeft {
			c.out.Linef("The Applications have moved, but RHACM's agents still deliver them too; the note says how to end that.")
		} else {
			c.out.Linef("Done. The workloads keep running.")
		}
	}
	return c.conclude(plan)
}

// next plans only while a hub runs, since the clusters' status is otherwise stale.
func (c *migration) next(ctx context.Context) (migrate.Plan, error) {
	replicas, err := c.hub.Replicas(ctx)
	switch {
	case err != nil:
		return migrate.Plan{}, err
	case !replicas.Known:
		return migrate.Plan{}, c.errUnchecked()
	case replicas.Down():
		return migrate.Plan{}, errors.New(replicas.Absence())
	}
	state, err := migrate.Observe(ctx, c.hub.Dynamic, c.options)
	if err != nil {
		return migrate.Plan{}, err
	}
	// Too early a time would let a cluster's old report prove that its agent has stopped. The workstation's clock
	// may be slow, and the server's is known only to the second.
	c.options.Now = slices.MaxFunc([]time.Time{time.Now(), c.hub.Now()}, time.Time.Compare)
	return migrate.Next(state, c.options)
}

// note prints each note once.
func (c *migration) note(plan migrate.Plan) {
	for _, note := range plan.Notes {
		if !slices.Contains(c.noted, note) {
			c.noted = append(c.noted, note)
			c.log.Linef("note: %s", note)
		}
	}
}

func (c *migration) ask(plan migrate.Plan) error {
	for _, refusal := range plan.Refusals {
		c.log.Linef("warning: cannot move %s", refusal)
	}
	return c.requireConsent(c.yes, "Take these steps?")
}

// carryOut returns the plan that has no step left.
func (c *migration) carryOut(ctx context.Context) (migrate.Plan, error) {
	ctx, cancel := withTimeout(ctx, c.timeout)
	defer cancel()
	var left []string
	for {
		began := time.Now()
		plan, err := c.next(ctx)
		pause := pauseAfter(began)
		if err == nil && len(plan.Tracks) == 0 {
			return plan, nil
		} else if err == nil {
			left = nextSteps(plan)
			var wrote bool
			if wrote, err = c.advance(ctx, plan); wrote {
				pause = 0
			} else if err == nil {
				c.log.Progress(left...)
			}
		}
		if err != nil && ctx.Err() == nil {
			return plan, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("not done after %s", c.timeout)
			for _, line := range left {
				err = fmt.Errorf("%w\n%s", err, output.Clean(line))
			}
			return plan, err
		} else if ctx.Err() != nil {
			return plan, ctx.Err()
		}
	}
}

// advance makes the writes that are due. One that meets a change is planned again from the next read.
func (c *migration) advance(ctx context.Context, plan migrate.Plan) (wrote bool, err error) {
	type attempt struct {
		migrate.Track
		err error
	}
	var attempts []attempt
	for _, track := range plan.Due() {
		attempts = append(attempts, attempt{Track: track})
	}
	_ = each(attempts, func(a *attempt) error {
		a.err = a.Steps[0].Write.Apply(ctx, c.hub.Dynamic)
		return nil
	})
	for _, a := range attempts {
		switch {
		case a.err == nil:
			wrote = true
			c.log.Linef("%s: %s", a.Subject, a.Steps[0].Says)
		case !errors.Is(a.err, migrate.ErrChanged):
			err = cmp.Or(err, fmt.Errorf("%s: %s: %w", a.Subject, a.Steps[0].Says, a.err))
		}
	}
	return wrote, err
}

func nextSteps(plan migrate.Plan) (lines []string) {
	for _, track := range plan.Tracks[:min(len(plan.Tracks), shownWaits)] {
		lines = append(lines, track.Subject+": "+track.Steps[0].Says)
	}
	if more := len(plan.Tracks) - shownWaits; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

func (c *migration) conclude(plan migrate.Plan) error {
	if len(plan.Revocable) > 0 {
		if len(plan.Tracks) > 0 {
			c.out.Linef("After those steps, no Application would need these push credentials:")
		} else {
			c.out.Linef("No Application needs these push credentials any more:")
		}
		table := output.Table{Columns: []string{"CLUSTER", "KIND", "NAME"}}
		for _, credential := range plan.Revocable {
			table.Add(credential.Cluster, credential.Kind, credential.Name)
		}
		c.out.Table(table, "")
		c.log.Linef("note: an ApplicationSet still generates Applications that are pushed, until its template asks Towline to deliver them; change that first")
		c.log.Linef("note: going back needs them. Revoke a Secret by removing its key config: an ApplicationSet deletes the Applications of a cluster that has no Secret")
	}
	var refusals []error
	for _, refusal := range plan.Refusals {
		refusals = append(refusals, errors.New("cannot move "+output.Clean(refusal)))
	}
	return errors.Join(refusals...)
}

func (c *migration) again() string {
	words := []string{"migrate"}
	for _, cluster := range c.options.Clusters {
		words = append(words, "--cluster", cluster)
	}
	if c.options.Back {
		words = append(words, "--back")
	}
	if c.options.RemoveAddon {
		words = append(words, "--remove-addon")
	}
	return c.suggest(words...)
}
