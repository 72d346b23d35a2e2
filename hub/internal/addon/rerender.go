package addon

import (
	"context"
	"slices"

	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
)

// setupRerender calls trigger for each cluster when an input of Manifests changes that the framework does not watch.
func setupRerender(mgr ctrl.Manager, opts Options, trigger func(ctx context.Context, cluster string)) error {
	clusters := func(matches func(cluster, enrollment string) bool) (requests []ctrl.Request) {
		for _, name := range opts.Fleet.Names() {
			if enrollment := opts.Fleet.Cluster(name).Enrollment(); enrollment != "" && matches(name, enrollment) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Name: name}})
			}
		}
		return requests
	}
	all := func(context.Context, client.Object) []ctrl.Request {
		return clusters(func(_, _ string) bool { return true })
	}
	members := func(_ context.Context, o client.Object) []ctrl.Request {
		return clusters(func(_, enrollment string) bool { return enrollment == o.GetName() })
	}
	agent := newAgentAddon(mgr, opts)
	users := func(ctx context.Context, config client.Object) []ctrl.Request {
		return clusters(func(cluster, _ string) bool {
			var addon addonv1beta1.ManagedClusterAddOn
			if mgr.GetClient().Get(ctx, client.ObjectKey{Namespace: cluster, Name: Name}, &addon) != nil {
				return false // it is rendered when it appears
			}
			keys, err := agent.configsOf(ctx, &addon)
			return err == nil && slices.Contains(keys, client.ObjectKeyFromObject(config))
		})
	}
	hubChanges := source.Func(func(ctx context.Context, q queue) error {
		changed := func() {
			for _, request := range all(ctx, nil) {
				q.Add(request)
			}
		}
		opts.PKI.OnChange(changed)
		if opts.AddressChanged != nil {
			opts.AddressChanged(changed)
		}
		return nil
	})
	edited := predicate.GenerationChangedPredicate{}
	return ctrl.NewControllerManagedBy(mgr).Named("addon-rerender").
		For(&v1alpha1.FleetCluster{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.FleetEnrollment{}, handler.EnqueueRequestsFromMapFunc(members), builder.WithPredicates(predicate.Or(edited, imagesChanged(opts.Image), settingsEnded))).
		Watches(&addonv1beta1.ClusterManagementAddOn{}, handler.EnqueueRequestsFromMapFunc(all), builder.WithPredicates(isOurs, edited)).
		Watches(&addonv1beta1.AddOnDeploymentConfig{}, handler.EnqueueRequestsFromMapFunc(users), builder.WithPredicates(edited)).
		WatchesRawSource(hubChanges).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			trigger(ctx, req.Name)
			return ctrl.Result{}, nil
		}))
}

var settingsEnded predicate.Predicate = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.(*v1alpha1.FleetEnrollment).KeepsSettings() && !e.ObjectNew.(*v1alpha1.FleetEnrollment).KeepsSettings()
}}

func imagesChanged(image string) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		a, _ := upgradeOf(e.ObjectOld.(*v1alpha1.FleetEnrollment), image)
		b, _ := upgradeOf(e.ObjectNew.(*v1alpha1.FleetEnrollment), image)
		return a.Stable != b.Stable || a.Target != b.Target || !slices.Equal(a.Canaries, b.Canaries)
	}}
}
