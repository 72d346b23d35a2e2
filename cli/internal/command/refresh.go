package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/view"
	"towline.io/towline/internal/wire"
)

type refresh struct {
	*dispatch
	sourcesOnly bool
}

func (s *session) refresh() *cobra.Command {
	c := &refresh{dispatch: s.dispatch(v1alpha1.VerbRefresh)}
	cmd := c.define(&cobra.Command{
		Use:   "refresh APP",
		Short: "Have the hub look for new commits now, and Argo CD compare the app again",
		Long: `Have the hub resolve the app's sources now, and then have Argo CD on its clusters compare
it again. If a source cannot be resolved, it fails and no cluster is asked.

After a push, --sources-only is enough. It waits for no cluster, and replaces no command.`,
		Example: "  git push && " + s.program + " refresh orders -n shop --sources-only && " + s.program + " status orders -n shop --watch",
	}, c.run)
	cmd.Flags().BoolVar(&c.command.Hard, "hard", false, "Bypass Argo CD's cache of manifests")
	cmd.Flags().BoolVar(&c.sourcesOnly, "sources-only", false, "Only have the hub resolve the sources")
	for _, flag := range []string{"hard", "cluster", "selector", "local", "expires", "output"} {
		cmd.MarkFlagsMutuallyExclusive("sources-only", flag)
	}
	return cmd
}

func (c *refresh) run(ctx context.Context, app *v1alpha1.FleetApplication) (err error) {
	if err := c.hub.Annotate(ctx, app.DeepCopy(), v1alpha1.AnnotationRefresh, rand.Text()); err != nil {
		return err
	}
	if !c.wait {
		c.log.Linef("Asked the hub to resolve the sources of %s.", view.ID(app))
	} else if app, err = c.resolve(ctx, app); err != nil {
		return err
	}
	if c.sourcesOnly {
		return nil
	}
	return c.toApp(ctx, app)
}

// resolve waits for the hub's answer, and says what came of it.
func (c *refresh) resolve(ctx context.Context, before *v1alpha1.FleetApplication) (*v1alpha1.FleetApplication, error) {
	app, err := c.await(ctx, before)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the hub has not resolved the sources of %s after %s, and no cluster was asked. The request stands; see: %s",
			view.ID(before), c.timeout, c.suggestFor("status", before))
	} else if err != nil {
		return nil, err
	}
	s := *c.session
	if c.format.Structured() {
		s.out = s.log
	}
	switch newest, r := view.NewestRevision(app), app.Status.Rollout; {
	case view.IsPinningOff(app) && !c.sourcesOnly: // each Argo CD resolves for itself
	case view.PinWarning(app) != "":
		return nil, fmt.Errorf("the sources of %s are not pinned: %s", view.ID(app), view.PinWarning(app))
	case newest > view.NewestRevision(before):
		s.out.Linef("Refreshed %s: %s is new.", view.ID(app), view.DescribeRevision(app, newest))
		s.sayNext(app)
	case view.IsInFlight(r):
		s.out.Linef("Refreshed %s: %s is still rolling out, and anything newer waits for it.", view.ID(app), view.DescribeRevision(app, r.Revision))
	default:
		s.out.Linef("Refreshed %s: there is no new revision.", view.ID(app))
	}
	return app, nil
}

// await takes the answer to a later refresh for its own, since that one replaces it.
func (c *refresh) await(ctx context.Context, before *v1alpha1.FleetApplication) (app *v1alpha1.FleetApplication, err error) {
	err = c.hub.Follow(ctx, client.ObjectKeyFromObject(before), hub.Follower[v1alpha1.FleetApplication]{
		See: func(object *v1alpha1.FleetApplication, _ hub.Replicas) (bool, error) {
			if app = object; app == nil || app.UID != before.UID || app.DeletionTimestamp != nil {
				return true, fmt.Errorf("%s was deleted before it was refreshed", view.ID(before))
			}
			asked := wire.Clip(app.Annotations[v1alpha1.AnnotationRefresh], view.MaxRefreshBytes)
			if asked == "" {
				return true, fmt.Errorf("something removed the annotation %s from %s; run the command again", v1alpha1.AnnotationRefresh, view.ID(app))
			}
			return app.Status.Refreshed == asked, nil
		},
		Lost: c.lost,
	})
	return app, err
}
