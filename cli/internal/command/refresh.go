package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/internal/wire"
)

type refresh struct {
	*session
	timeout time.Duration
}

func (s *session) refresh() *cobra.Command {
	c := &refresh{session: s}
	cmd := s.steering(&cobra.Command{
		Use:   "refresh APP",
		Short: "Have the hub look for new commits, versions and digests now",
		Long: `Have the hub resolve the app's sources now, and wait until it has.

The exit code is 1 if a source cannot be resolved, or if pinning is off.`,
		Example: "  git push && " + s.program + " refresh orders -n shop && " + s.program + " status orders -n shop --watch",
	}, c.run)
	cmd.Flags().DurationVar(&c.timeout, "timeout", 2*time.Minute, "How long to wait; 0 means no limit")
	return cmd
}

func (c *refresh) run(ctx context.Context, before *v1alpha1.FleetApplication) error {
	if c.timeout < 0 {
		return errNegativeTimeout
	}
	if err := c.ask(ctx, before, v1alpha1.AnnotationRefresh, rand.Text()); err != nil {
		return err
	}
	app, err := c.await(ctx, before)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the hub has not resolved the sources of %s after %s. The request stands; see: %s",
			id(before), c.timeout, c.suggestFor("status", before))
	} else if err != nil {
		return err
	}
	if warning := pinWarning(app); warning != "" {
		return fmt.Errorf("the sources of %s are not pinned: %s", id(app), warning)
	}
	switch newest, r := newestRevision(app), app.Status.Rollout; {
	case newest > newestRevision(before):
		c.out.Linef("Refreshed %s: %s is new.", id(app), describeRevision(app, newest))
		c.sayNext(app)
	case isInFlight(r):
		c.out.Linef("Refreshed %s: %s is still rolling out, and anything newer waits for it.", id(app), describeRevision(app, r.Revision))
	default:
		c.out.Linef("Refreshed %s: there is no new revision.", id(app))
	}
	return nil
}

// await takes the answer to a later refresh for its own, since that one replaces it.
func (c *refresh) await(ctx context.Context, before *v1alpha1.FleetApplication) (app *v1alpha1.FleetApplication, err error) {
	ctx, cancel := withTimeout(ctx, c.timeout)
	defer cancel()
	err = c.hub.Follow(ctx, client.ObjectKeyFromObject(before), hub.Follower{
		See: func(object *v1alpha1.FleetApplication, _ hub.Replicas) (bool, error) {
			if app = object; app == nil || app.UID != before.UID || app.DeletionTimestamp != nil {
				return true, fmt.Errorf("%s was deleted before it was refreshed", id(before))
			}
			asked := wire.Clip(app.Annotations[v1alpha1.AnnotationRefresh], maxRefreshBytes)
			if asked == "" {
				return true, fmt.Errorf("something removed the annotation %s from %s; run the command again", v1alpha1.AnnotationRefresh, id(app))
			}
			return app.Status.Refreshed == asked, nil
		},
		Lost: c.lost,
	})
	return app, err
}
