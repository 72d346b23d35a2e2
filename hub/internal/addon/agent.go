package addon

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"open-cluster-management.io/addon-framework/pkg/agent"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/pki"
)

// agentAddon describes the agent to addon-framework.
type agentAddon struct {
	reader client.Reader
	opts   Options
}

func (a *agentAddon) GetAgentAddonOptions() agent.AgentAddonOptions {
	return agent.AgentAddonOptions{
		AddonName:    Name,
		HealthProber: &agent.HealthProber{Type: agent.HealthProberTypeLease},
		// With no approve or sign function, the framework leaves requests to the signer.
		Registration: &agent.RegistrationOption{Configurations: registration},
	}
}

func registration(_ context.Context, cluster *clusterv1.ManagedCluster, _ *addonv1beta1.ManagedClusterAddOn) ([]agent.RegistrationConfig, error) {
	subject := pki.Subject(cluster.Name)
	return []agent.RegistrationConfig{
		&agent.CustomSignerRegistration{SignerName: signerName, User: subject.CommonName, Groups: subject.Organization},
	}, nil
}

// Manifests fails when an input is missing, and the framework then leaves the ManifestWork as it is.
// A default in its place could point a running agent at another Argo CD.
func (a *agentAddon) Manifests(ctx context.Context, cluster *clusterv1.ManagedCluster, addon *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	enrollment, err := a.enrollmentOf(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	hubCA, err := a.opts.PKI.ServerCA()
	if err != nil {
		return nil, err
	}
	in := installation{
		namespace:       addon.Status.Namespace, // where the klusterlet puts the certificate
		argoCDNamespace: enrollment.Spec.ArgoCD.Namespace,
		image:           a.opts.Image,
		hub:             a.opts.Address(),
		hubCA:           hubCA,
	}
	switch {
	case in.namespace == "":
		return nil, errors.New("the addon has no install namespace yet")
	case in.hub == "":
		return nil, errors.New("the hub does not know its address yet")
	}
	return in.manifests(), nil
}

func (a *agentAddon) enrollmentOf(ctx context.Context, cluster string) (*v1alpha1.FleetEnrollment, error) {
	name, err := enrollmentName(ctx, a.reader, cluster)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("cluster %s is not enrolled: select it with a FleetEnrollment in namespace %s", cluster, a.opts.Namespace)
	}
	var enrollment v1alpha1.FleetEnrollment
	if err := a.reader.Get(ctx, client.ObjectKey{Namespace: a.opts.Namespace, Name: name}, &enrollment); err != nil {
		return nil, fmt.Errorf("read the enrolment of cluster %s in namespace %s: %w", cluster, a.opts.Namespace, err)
	}
	return &enrollment, nil
}

// enrollmentName is empty for a cluster that is not enrolled.
func enrollmentName(ctx context.Context, reader client.Reader, cluster string) (string, error) {
	var fc v1alpha1.FleetCluster
	if err := reader.Get(ctx, client.ObjectKey{Name: cluster}, &fc); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("read FleetCluster %s: %w", cluster, err)
	}
	return fc.Labels[v1alpha1.LabelEnrollment], nil
}

// setupRerender calls trigger for each cluster when an input of Manifests changes that the framework does not watch.
func setupRerender(mgr ctrl.Manager, opts Options, trigger func(ctx context.Context, cluster string)) error {
	clusters := func(ctx context.Context, selector client.ListOption) []ctrl.Request {
		var list v1alpha1.FleetClusterList
		if err := mgr.GetClient().List(ctx, &list, selector, client.UnsafeDisableDeepCopy); err != nil {
			mgr.GetLogger().Error(err, "Could not list the clusters to render again; the periodic resync will reach them")
		}
		requests := make([]ctrl.Request, len(list.Items))
		for i := range list.Items {
			requests[i].Name = list.Items[i].Name
		}
		return requests
	}
	members := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, enrollment client.Object) []ctrl.Request {
		return clusters(ctx, client.MatchingLabels{v1alpha1.LabelEnrollment: enrollment.GetName()})
	})
	caChanges := source.Func(func(ctx context.Context, q queue) error {
		opts.PKI.OnChange(func() {
			for _, request := range clusters(ctx, client.HasLabels{v1alpha1.LabelEnrollment}) {
				q.Add(request)
			}
		})
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).Named("addon-rerender").
		For(&v1alpha1.FleetCluster{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&v1alpha1.FleetEnrollment{}, members, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(caChanges).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			trigger(ctx, req.Name)
			return ctrl.Result{}, nil
		}))
}
