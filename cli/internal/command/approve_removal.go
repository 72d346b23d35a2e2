package command

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/cli/internal/steer"
)

type approveRemoval struct {
	*session
	id         string
	insist     bool
	yes        bool
	enrollment bool
}

func (s *session) approveRemoval() *cobra.Command {
	c := &approveRemoval{session: s}
	cmd := &cobra.Command{
		Use:   "approve-removal APP",
		Short: "Let a held removal go ahead",
		Long: `Let a held removal go ahead.

The approval is for exactly the set of clusters that is held now. If the set changes, the
hub holds it again. To approve only a set that you have reviewed, pass its ID from "status".

For Argo CD's objects on the hub, APP is applicationset:NAME, or namespace:NAMESPACE for the
Applications there that are in no set. That takes rights on FleetRollouts in the hub's namespace.`,
		Example: s.examples("approve-removal orders -n shop --id 3fa9c1d20b7e", "approve-removal --enrollment production", "approve-removal openshift-gitops/applicationset:orders"),
		Args:    oneName,
		ValidArgsFunction: s.complete(func() (client.ObjectList, string) {
			if c.enrollment {
				return &v1alpha1.FleetEnrollmentList{}, c.enrollmentNamespace()
			}
			return &v1alpha1.FleetApplicationList{}, s.namespace
		}),
		PreRun: func(cmd *cobra.Command, _ []string) { c.insist = cmd.Flags().Changed("id") }, // an empty ID must not mean any
		RunE:   s.connected(c.run),
	}
	cmd.Flags().StringVar(&c.id, "id", "", "Approve only if the held set has this ID")
	yesFlag(cmd, &c.yes)
	cmd.Flags().BoolVar(&c.enrollment, "enrollment", false, "The name is a FleetEnrollment's, in the hub's namespace")
	return cmd
}

func (c *approveRemoval) enrollmentNamespace() string {
	return cmp.Or(*c.connection.Namespace, c.hubNamespace)
}

func (c *approveRemoval) run(ctx context.Context, name string) error {
	if c.enrollment {
		e := &v1alpha1.FleetEnrollment{}
		if err := c.hub.Get(ctx, c.enrollmentNamespace(), name, e); err != nil {
			return err
		}
		return c.approve(ctx, e)
	}
	if strings.Contains(name, ":") {
		return c.approveDelivered(ctx, name)
	}
	app, err := c.app(ctx, name)
	if err != nil {
		return err
	}
	return c.approve(ctx, app)
}

// approveDelivered approves on the ledger, since the ApplicationSet or Application may be gone.
func (c *approveRemoval) approveDelivered(ctx context.Context, qualified string) error {
	namespace, name, err := c.qualify(qualified)
	if err != nil {
		return err
	}
	var ledgers v1alpha1.FleetRolloutList
	if err := c.hub.List(ctx, &ledgers, client.InNamespace(c.hubNamespace)); err != nil {
		return err
	}
	var others []string
	for _, l := range ledgers.Items {
		held, of := l.Spec.HeldRemoval, l.Spec.Application
		if held == nil {
			continue
		}
		subject := of.Namespace + "/" + strings.ToLower(of.Kind) + ":" + of.Name
		if subject == namespace+"/"+name {
			return c.approve(ctx, &l)
		}
		others = append(others, subject)
	}
	return fmt.Errorf("%s/%s has no held removal, so there is nothing to approve; held are: %s", namespace, name, cmp.Or(strings.Join(others, ", "), "none"))
}

func (c *approveRemoval) approve(ctx context.Context, object client.Object) error {
	name, held := client.ObjectKeyFromObject(object), steer.Held(object)
	if held == nil {
		return fmt.Errorf("%s has no held removal, so there is nothing to approve", name)
	}
	if held.Why != "" {
		c.out.Linef("%s", held.Why)
	}
	c.out.Linef("Removal held for %s", describeHeld(&held.HeldRemoval))
	if c.insist && c.id != held.ID {
		return fmt.Errorf("the held set is %s, not %q, so nothing was approved; review it, then pass --id %[1]s", held.ID, c.id)
	}
	if _, err := c.replicas(ctx); err != nil {
		return err
	}
	if c.interactive && !c.yes && !c.insist {
		if err := c.confirm(fmt.Sprintf("If you approve, %s. Approve?", held.Effect)); err != nil {
			return err
		}
	}
	if err := c.hub.Annotate(ctx, object, v1alpha1.AnnotationApproveRemoval, held.ID); err != nil {
		return err
	}
	c.out.Linef("Approved set %s of %s: %s.", held.ID, name, held.Effect)
	return nil
}

func describeHeld(held *v1alpha1.HeldRemoval) string {
	text := fmt.Sprintf("%s (set %s): %s", output.Count(held.Count, "cluster"), held.ID, strings.Join(held.Clusters, ", "))
	if more := int(held.Count) - len(held.Clusters); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
