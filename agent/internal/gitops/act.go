package gitops

import (
	"context"
	"errors"
	"fmt"
)

func (r resources) act(ctx context.Context, o Options, s *state, next step) error {
	switch next {
	case subscribe:
		return r.subscribe(ctx, o, s)
	case approve:
		patch := &installPlan{object: s.plan.unchanged()}
		patch.Spec.Approved = true
		return r.plans.Merge(ctx, s.plan.Metadata.Namespace, s.plan.Metadata.Name, patch)
	case createInstance:
		return r.instances.Create(ctx, o.Namespace, &instance{object: newObject("argoproj.io/v1beta1", "ArgoCD", instanceName)})
	case labelNamespaces:
		var failures []error
		for _, target := range unclaimed(o, s) {
			patch := target.unchanged()
			patch.Metadata.Labels = map[string]string{labelManagedBy: o.Namespace}
			failures = append(failures, r.namespaces.Merge(ctx, "", target.Metadata.Name, &patch))
		}
		return errors.Join(failures...)
	}
	return nil
}

func (r resources) subscribe(ctx context.Context, o Options, s *state) error {
	if len(s.groups) == 0 {
		group := &operatorGroup{object: newObject("operators.coreos.com/v1", "OperatorGroup", gitOpsPackage)}
		if err := r.groups.Create(ctx, operatorNamespace, group); err != nil {
			return fmt.Errorf("create the OperatorGroup: %w", err)
		}
	}
	sub := &subscription{object: newObject("operators.coreos.com/v1alpha1", "Subscription", gitOpsPackage)}
	sub.Spec.Package, sub.Spec.Channel = gitOpsPackage, o.channel
	sub.Spec.Approval, sub.Spec.StartingCSV = o.approval, o.approvedCSV
	sub.Spec.Source, sub.Spec.SourceNamespace = o.source, o.sourceNamespace
	// Set even when empty: left out, it would make any instance in the default namespace cluster-scoped.
	scoped := variable{Name: envClusterScoped}
	if o.clusterScoped {
		scoped.Value = o.Namespace
	}
	sub.Spec.Config.Env = []variable{{Name: envNoDefaultInstance, Value: "true"}, scoped}
	return r.subscriptions.Create(ctx, operatorNamespace, sub)
}
