package gitops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
)

// state is what one look at the cluster found.
type state struct {
	// unread holds, by layer, why it could not be read. Such a layer is not known to be missing.
	unread map[string]error

	hasOLM        bool
	subscriptions []subscription // to either of Argo CD's operators, in any namespace
	plan          *installPlan
	csv           *clusterServiceVersion

	hasInstanceKind bool
	instances       []instance
	controllers     []workload
	targets         []object // the namespaces to deploy to

	// Read only if a Subscription is wanted and there is none.
	groups      []operatorGroup
	otherArgoCD bool
}

// subscription returns the cluster's Subscription, if it has exactly one.
func (s *state) subscription() *subscription {
	if len(s.subscriptions) != 1 {
		return nil
	}
	return &s.subscriptions[0]
}

// ownsInstance is true if the instance is one that the agent made.
func (s *state) ownsInstance() bool { return len(s.instances) == 1 && s.instances[0].ours() }

func (r resources) observe(ctx context.Context, o Options) *state {
	s := &state{unread: map[string]error{}}
	note := func(layer string, err error) {
		if err != nil {
			s.unread[layer] = err
		}
	}
	var err error
	s.instances, s.hasInstanceKind, err = list(ctx, r.instances, o.Namespace, metav1.ListOptions{})
	note(layerInstance, err)
	note(layerController, r.readControllers(ctx, o, s))
	if o.readsOperator() {
		note(layerSubscription, r.readSubscriptions(ctx, o, s))
	}
	if sub := s.subscription(); sub != nil {
		s.plan, err = get(ctx, r.plans, sub.Metadata.Namespace, sub.Status.InstallPlanRef.Name)
		note(layerPlan, err)
		s.csv, err = get(ctx, r.csvs, sub.Metadata.Namespace, cmp.Or(sub.Status.InstalledCSV, sub.Status.CurrentCSV))
		note(layerCSV, err)
	}
	if s.ownsInstance() {
		note(layerAccess, r.readTargets(ctx, o, s))
	}
	return s
}

func (r resources) readControllers(ctx context.Context, o Options, s *state) (err error) {
	options := metav1.ListOptions{LabelSelector: controllerSelector}
	if s.controllers, err = r.statefulSets.List(ctx, o.Namespace, options); err == nil && len(s.controllers) == 0 {
		s.controllers, err = r.deployments.List(ctx, o.Namespace, options) // with dynamic cluster distribution
	}
	return err
}

func (r resources) readSubscriptions(ctx context.Context, o Options, s *state) error {
	all, served, err := list(ctx, r.subscriptions, metav1.NamespaceAll, metav1.ListOptions{})
	s.hasOLM, s.subscriptions = served, slices.DeleteFunc(all, func(sub subscription) bool {
		return sub.Spec.Package != gitOpsPackage && sub.Spec.Package != communityPackage
	})
	if err != nil || !served || len(s.subscriptions) > 0 || !o.installs() {
		return err
	}
	one := metav1.ListOptions{Limit: 1}
	groups, groupsErr := r.groups.List(ctx, operatorNamespace, metav1.ListOptions{})
	anywhere, hasInstanceKind, instancesErr := list(ctx, r.instances, metav1.NamespaceAll, one)
	_, hasApplicationKind, applicationsErr := list(ctx, r.applications, o.Namespace, one)
	// Both CRDs and no instance are what an uninstalled operator leaves behind.
	s.groups, s.otherArgoCD = groups, len(anywhere)+len(s.controllers) > 0 || hasApplicationKind && !hasInstanceKind
	return errors.Join(groupsErr, instancesErr, applicationsErr)
}

func (r resources) readTargets(ctx context.Context, o Options, s *state) error {
	var failures []error
	for _, name := range o.deployTo {
		namespace, err := r.namespaces.Get(ctx, "", name)
		if err != nil {
			failures = append(failures, fmt.Errorf("namespace %s: %w", name, err))
			continue
		}
		s.targets = append(s.targets, *namespace)
	}
	return errors.Join(failures...)
}

// list also says whether the cluster has the kind.
func list[T any](ctx context.Context, resource kube.Resource[T], namespace string, options metav1.ListOptions) (items []T, served bool, err error) {
	items, err = resource.List(ctx, namespace, options)
	if apierrors.IsNotFound(err) {
		return nil, false, nil
	}
	return items, err == nil, err
}

// get returns nil for an object that is not named or not there.
func get[T any](ctx context.Context, resource kube.Resource[T], namespace, name string) (*T, error) {
	if name == "" {
		return nil, nil
	}
	object, err := resource.Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
