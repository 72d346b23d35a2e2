// Package ocm stands in for the controllers of Open Cluster Management, on a hub and on its spokes.
//
// The stand-ins keep the habits that matter to an addon, awkward ones included: decisions are rewritten one
// object at a time, certificates are requested as the klusterlet, and the work agent is not cluster-admin.
// They expect OCM's CRDs to be installed, with the addon kinds stored as v1beta1.
package ocm

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1alpha1 "open-cluster-management.io/api/cluster/v1alpha1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	agentNamespace        = "open-cluster-management-agent"
	defaultAddonNamespace = "open-cluster-management-agent-addon"
	clusterLease          = "managed-cluster-lease"
)

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(kubescheme.AddToScheme, addonv1beta1.Install, workv1.Install,
		clusterv1.Install, clusterv1alpha1.Install, clusterv1beta1.Install, clusterv1beta2.Install)
	utilruntime.Must(kinds.AddToScheme(s))
	return s
}()

// pace holds OCM's intervals. They shrink with the lifetime of certificates, so that a short-lived fleet
// goes through in minutes what a real one goes through in days.
type pace struct {
	leaseRenewal time.Duration // between renewals of a cluster's Lease
	leaseGrace   time.Duration // of silence before a cluster is Unknown
	renewalCheck time.Duration // between looks at a certificate
	addonCheck   time.Duration // between looks at an addon's Lease
	csrIssued    time.Duration // that an issued or denied request is kept
	csrPending   time.Duration // that an unanswered request is kept
	driftRepair  time.Duration // between applies of a work that has not changed
}

func paceFor(certLifetime time.Duration) pace {
	shrink := func(usual, least time.Duration) time.Duration {
		if certLifetime <= 0 {
			return usual
		}
		return min(usual, max(least, time.Duration(float64(usual)*certLifetime.Hours()/24)))
	}
	// A busy machine would miss a Lease under 5 s, so only certificates that last under a minute get one.
	lease := shrink(time.Minute, min(5*time.Second, max(time.Second, (certLifetime/12).Truncate(time.Second))))
	return pace{
		leaseRenewal: lease,
		leaseGrace:   5 * lease,
		renewalCheck: shrink(5*time.Minute, time.Second),
		addonCheck:   shrink(30*time.Second, 2*time.Second),
		csrIssued:    shrink(time.Hour, 20*time.Second),
		csrPending:   shrink(24*time.Hour, time.Minute),
		driftRepair:  shrink(5*time.Minute, 15*time.Second),
	}
}

// unthrottled leaves it to the API server to say when it has had enough.
func unthrottled(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS, cfg.RateLimiter = -1, nil
	return cfg
}

func newManager(cfg *rest.Config, log logr.Logger, caching cache.Options) (manager.Manager, error) {
	caching.DefaultTransform = cache.TransformStripManagedFields()
	mgr, err := manager.New(unthrottled(cfg), manager.Options{
		Scheme:  scheme,
		Logger:  log,
		Cache:   caching,
		Metrics: metrics.Options{BindAddress: "0"},
		// One process runs the same controllers for several spokes.
		Controller: config.Controller{SkipNameValidation: new(true), CacheSyncTimeout: 10 * time.Minute},
	})
	if err != nil {
		return nil, fmt.Errorf("set up controllers: %w", err)
	}
	return mgr, nil
}

// control finishes a controller. It retries within seconds however long an outage was, and with no overall limit.
func control(b *builder.Builder, workers int, r reconcile.Func) error {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 3*time.Second)
	return b.WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: backoff}).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			result, err := r(ctx, req)
			if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
				// The cache was behind, which is not worth a line in the log.
				return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
			}
			return result, err
		}))
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

// setCondition writes the status of o, whose conditions these are, only if c changes them.
func setCondition(ctx context.Context, hub client.Client, o client.Object, conditions *[]metav1.Condition, c metav1.Condition) error {
	if !meta.SetStatusCondition(conditions, c) {
		return nil
	}
	return hub.Status().Update(ctx, o)
}

// enqueue leads each event to the one object that key names.
func enqueue(key func(client.Object) client.ObjectKey) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: key(o)}}
	})
}

// enqueueAddons leads each event to the ManagedClusterAddOns that concerns accepts.
func enqueueAddons(hub client.Reader, concerns func(o client.Object, addon *addonv1beta1.ManagedClusterAddOn) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		var addons addonv1beta1.ManagedClusterAddOnList
		if err := hub.List(ctx, &addons, client.UnsafeDisableDeepCopy); err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "List addons")
		}
		for i := range addons.Items {
			if addon := &addons.Items[i]; concerns(o, addon) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(addon)})
			}
		}
		return requests
	})
}
