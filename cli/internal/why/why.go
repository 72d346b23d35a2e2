// Package why asks the hub what keeps an app from a cluster.
package why

import (
	"context"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/internal/answer"
)

// Ask returns the chain from an app to a cluster, up to the first link that does not hold.
func Ask(ctx context.Context, c *hub.Client, namespace, app, cluster string) (why answer.Why, err error) {
	err = c.Ask(ctx, namespace, v1alpha1.FleetInspectionSpec{Question: v1alpha1.QuestionWhy, Application: app, Cluster: cluster}, &why)
	return why, err
}
