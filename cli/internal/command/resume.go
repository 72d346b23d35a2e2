package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

func (s *session) resume() *cobra.Command {
	return &cobra.Command{
		Use:   "resume APP",
		Short: "Let a restored hub overwrite what its clusters hold",
		Long: `Let a restored hub overwrite what its clusters hold.

A hub that was restored from a backup may be behind its clusters. It then leaves them alone
and marks the app Stalled, with the reason HubBehind. Check that the app's spec on this hub
is what they should run, since resuming replaces what they have.`,
		Args:              oneName,
		ValidArgsFunction: s.completeApps(),
		RunE:              s.connected(s.runResume),
	}
}

func (s *session) runResume(ctx context.Context, name string) error {
	app, err := s.app(ctx, name)
	if err != nil {
		return err
	}
	if !hubBehind(app) || app.Status.Epoch == "" {
		return fmt.Errorf("%s/%s is not stalled with the reason %s, so there is nothing to resume; see: %s",
			app.Namespace, app.Name, v1alpha1.ReasonHubBehind, s.suggestFor("status", app))
	}
	if _, err := s.replicas(ctx); err != nil {
		return err
	}
	if err := s.hub.Annotate(ctx, app, v1alpha1.AnnotationTakeOver, app.Status.Epoch); err != nil {
		return err
	}
	s.out.Linef("Resumed %s/%s: this hub's spec will replace what the clusters hold.", app.Namespace, app.Name)
	s.out.Linef("Follow it with: %s", s.suggestFor("status", app, "--watch"))
	return nil
}

func hubBehind(app *v1alpha1.FleetApplication) bool {
	stalled := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionStalled)
	return stalled != nil && stalled.Status == metav1.ConditionTrue && stalled.Reason == v1alpha1.ReasonHubBehind
}
