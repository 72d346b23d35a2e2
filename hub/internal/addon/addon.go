// Package addon gives each enrolled cluster the agent's manifests and a client certificate, as an OCM addon.
package addon

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/pki"
)

// Name is the name of the ClusterManagementAddOn and of every ManagedClusterAddOn.
const Name = "towline"

const signerName = "towline.io/agent"

// Options configure the addon.
type Options struct {
	// Namespace is Towline's.
	Namespace string
	// Address returns the host:port that agents dial.
	Address func() string
	// AddressChanged, if set, subscribes to changes of the address.
	AddressChanged func(func())
	// Image is the agent's. A new one goes to canaries first.
	Image string
	// CertLifetime is how long an agent's certificate lasts.
	CertLifetime time.Duration
	// PKI issues it.
	PKI *pki.Store
	// Fleet is the view of the manager's cache.
	Fleet *fleet.View
	// AwaitCalm, if set, holds back a new leader's pass over every cluster's manifests while more urgent work waits.
	AwaitCalm func(context.Context)
}

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

var isOurs = predicate.NewPredicateFuncs(func(o client.Object) bool { return o.GetName() == Name })

// Setup runs the addon while mgr leads.
func Setup(mgr ctrl.Manager, opts Options) error {
	if opts.Image == "" {
		return errors.New("the agent's image is not set")
	}
	if opts.CertLifetime <= 0 {
		return fmt.Errorf("the agent's certificate lifetime must be positive, not %s", opts.CertLifetime)
	}
	return errors.Join(setupDefinition(mgr), setupUpgrader(mgr, opts), setupFramework(mgr, opts), setupSigner(mgr, opts))
}

// setupDefinition keeps the ClusterManagementAddOn. Its install strategy stays Manual: with any other,
// OCM uninstalls the agent at the first gap in a PlacementDecision.
func setupDefinition(mgr ctrl.Manager) error {
	atStart := source.Func(func(_ context.Context, q queue) error {
		q.Add(ctrl.Request{NamespacedName: client.ObjectKey{Name: Name}})
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).Named("addon-definition").
		For(&addonv1beta1.ClusterManagementAddOn{}, builder.WithPredicates(isOurs)).
		WatchesRawSource(atStart).
		Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			definition := &addonv1beta1.ClusterManagementAddOn{ObjectMeta: metav1.ObjectMeta{Name: Name}}
			_, err := controllerutil.CreateOrPatch(ctx, mgr.GetClient(), definition, func() error {
				definition.Spec.AddOnMeta = addonv1beta1.AddOnMeta{
					DisplayName: "Towline",
					Description: "Delivers Argo CD Applications to the clusters that a Placement selects.",
				}
				definition.Spec.InstallStrategy = addonv1beta1.InstallStrategy{Type: addonv1beta1.AddonInstallStrategyManual}
				return nil
			})
			return ctrl.Result{}, client.IgnoreAlreadyExists(err)
		}))
}
