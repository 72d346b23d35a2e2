package addon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
)

const (
	signerWorkers = 8
	indexCluster  = "cluster"
)

// signer approves and signs the agents' certificate requests. addon-framework's controllers would take them
// one at a time, and would not return to a request that came before the hub's caches knew its cluster.
type signer struct {
	client   client.Client
	requests client.Reader
	opts     Options
	// refusals maps a request's name to the reason last logged.
	refusals sync.Map
	// granted maps the name of a request that was answered to its UID, until the cache shows it.
	granted sync.Map
}

func setupSigner(mgr ctrl.Manager, opts Options) error {
	// A cache of its own holds this signer's requests alone, and on the leader alone.
	requests, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultFieldSelector: fields.OneTermEqualSelector("spec.signerName", signerName),
		DefaultTransform:     cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	err = requests.IndexField(context.Background(), &certificatesv1.CertificateSigningRequest{}, indexCluster, func(o client.Object) []string {
		return []string{o.GetLabels()[clusterv1.ClusterNameLabelKey]}
	})
	if err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(requests.Start)); err != nil {
		return err
	}
	s := &signer{client: mgr.GetClient(), requests: requests, opts: opts}
	return ctrl.NewControllerManagedBy(mgr).Named("addon-signer").
		WatchesRawSource(source.Kind[client.Object](requests, &certificatesv1.CertificateSigningRequest{}, &handler.EnqueueRequestForObject{})).
		Watches(&clusterv1.ManagedCluster{}, s.waitingFor(client.Object.GetName), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.FleetCluster{}, s.waitingFor(client.Object.GetName),
			builder.WithPredicates(predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		Watches(&addonv1beta1.ManagedClusterAddOn{}, s.waitingFor(client.Object.GetNamespace), builder.WithPredicates(isOurs)).
		WithOptions(controller.Options{MaxConcurrentReconciles: signerWorkers}).
		Complete(s)
}

// waitingFor wakes the requests of a cluster whose standing may have changed.
func (s *signer) waitingFor(cluster func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []ctrl.Request {
		var list certificatesv1.CertificateSigningRequestList
		// This fails only before the cache has started, and starting wakes every request.
		_ = s.requests.List(ctx, &list, client.MatchingFields{indexCluster: cluster(o)})
		requests := make([]ctrl.Request, len(list.Items))
		for i := range list.Items {
			requests[i].Name = list.Items[i].Name
		}
		return requests
	})
}

// Reconcile leaves a refused request pending: the klusterlet waits for ever on one that is denied,
// while a pending one can still pass when its cluster is enrolled.
func (s *signer) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	csr := &certificatesv1.CertificateSigningRequest{}
	if err := s.requests.Get(ctx, req.NamespacedName, csr); err != nil {
		s.forget(req.Name)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if finished(csr) {
		s.forget(req.Name)
		return s.cleanUp(ctx, csr, time.Now())
	}
	if uid, ok := s.granted.Load(req.Name); ok && uid == csr.UID {
		return ctrl.Result{}, nil // woken by its own approval
	}
	standing, err := s.observe(ctx, csr.Labels[clusterv1.ClusterNameLabelKey])
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("observe the cluster: %w", err)
	}
	// Someone else's approval does not excuse a request from the check.
	request, refusal := check(csr, standing)
	if refusal != nil {
		s.logRefusal(ctx, csr, refusal)
		return ctrl.Result{}, nil
	}
	// With any unit but the one that it asked for, the klusterlet would ask again at once.
	cert, err := s.opts.PKI.Issue(standing.cluster, request.Subject.OrganizationalUnit[0], request.PublicKey, lifetime(csr, s.opts.CertLifetime))
	if err != nil {
		return ctrl.Result{}, err
	}
	if err := s.grant(ctx, csr, cert); apierrors.IsConflict(err) { // the newer version wakes it again
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s.granted.Store(csr.Name, csr.UID)
	return ctrl.Result{}, s.dropFinished(ctx, standing.cluster, csr)
}

func (s *signer) forget(request string) {
	s.refusals.Delete(request)
	s.granted.Delete(request)
}

func (s *signer) observe(ctx context.Context, cluster string) (standing, error) {
	var managed clusterv1.ManagedCluster
	if err := s.client.Get(ctx, client.ObjectKey{Name: cluster}, &managed); err != nil {
		return standing{cluster: cluster}, client.IgnoreNotFound(err)
	}
	var addon addonv1beta1.ManagedClusterAddOn
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: cluster, Name: Name}, &addon); client.IgnoreNotFound(err) != nil {
		return standing{}, err
	}
	var fleet v1alpha1.FleetCluster
	if err := s.client.Get(ctx, client.ObjectKey{Name: cluster}, &fleet); client.IgnoreNotFound(err) != nil {
		return standing{}, err
	}
	return standing{
		cluster:  cluster,
		accepted: managed.Spec.HubAcceptsClient && managed.DeletionTimestamp == nil,
		hasAddon: addon.Name != "" && addon.DeletionTimestamp == nil,
		enrolled: fleet.Labels[v1alpha1.LabelEnrollment] != "",
		revoked:  fleet.Spec.Revoked,
	}, nil
}

func (s *signer) grant(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, cert []byte) error {
	if !hasCondition(csr, certificatesv1.CertificateApproved) {
		csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
			Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue,
			Reason: "TowlineApproved", Message: "An enrolled cluster's klusterlet asked for its own agent's certificate.",
		})
		if err := s.client.SubResource("approval").Update(ctx, csr); err != nil {
			return fmt.Errorf("approve: %w", err)
		}
	}
	csr.Status.Certificate = cert
	if err := s.client.Status().Update(ctx, csr); err != nil {
		return fmt.Errorf("store the certificate: %w", err)
	}
	return nil
}

func (s *signer) logRefusal(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, refusal error) {
	if last, _ := s.refusals.Swap(csr.Name, refusal.Error()); last != refusal.Error() {
		certificateRefusals.Inc()
		ctrl.LoggerFrom(ctx).Info("Refused a certificate request", "csr", csr.Name, "requester", csr.Spec.Username,
			"cluster", csr.Labels[clusterv1.ClusterNameLabelKey], "reason", refusal.Error())
	}
}

// lifetime lets a request ask for less than the limit, never more.
func lifetime(csr *certificatesv1.CertificateSigningRequest, limit time.Duration) time.Duration {
	if seconds := csr.Spec.ExpirationSeconds; seconds != nil {
		return min(limit, time.Duration(*seconds)*time.Second)
	}
	return limit
}

func finished(csr *certificatesv1.CertificateSigningRequest) bool {
	return len(csr.Status.Certificate) > 0 ||
		hasCondition(csr, certificatesv1.CertificateDenied) || hasCondition(csr, certificatesv1.CertificateFailed)
}

func hasCondition(csr *certificatesv1.CertificateSigningRequest, kind certificatesv1.RequestConditionType) bool {
	return slices.ContainsFunc(csr.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool { return c.Type == kind })
}
