package pki

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/wire"
)

// Annotations on the CAs' Secret.
const (
	// annotationRotate, with any value, asks for new CAs. The hub removes it when it makes them.
	annotationRotate        = "towline.io/rotate-ca"
	annotationCAStatus      = "towline.io/ca-status"
	annotationServingStatus = "towline.io/serving-status"
)

const (
	// Agents are polled, in the cache, because a watch would wake this for every report.
	waitingPoll = 2 * time.Second
	idlePoll    = time.Minute
	// recently covers an agent that is between two streams.
	recently = wire.StaleAfter
)

// Rotation configures the replacing of the CAs and of the serving certificate.
type Rotation struct {
	// Replica names this process's Lease.
	Replica string
	// CertLifetime is the longest that an agent's certificate lasts.
	CertLifetime time.Duration
	// ServingSecret, if set, names the administrator's own serving certificate, in Towline's namespace.
	ServingSecret string
}

// rotator moves the Secret from one state to the next. It keeps nothing in memory, so any leader can take over.
type rotator struct {
	Rotation
	store  *Store
	client client.Client
}

// SetupRotation has the leader replace the CAs when they are due or when asked, and has every replica say what it has loaded.
func (s *Store) SetupRotation(mgr ctrl.Manager, opts Rotation) error {
	inputs := predicate.NewPredicateFuncs(func(o client.Object) bool {
		return o.GetNamespace() == s.secret.Namespace && (o.GetName() == secretName || o.GetName() == opts.ServingSecret)
	})
	wake := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: s.secret}}
	})
	return errors.Join(s.setupReceipt(mgr, opts.Replica), ctrl.NewControllerManagedBy(mgr).Named("pki-rotation").
		Watches(&corev1.Secret{}, wake, builder.WithPredicates(inputs)).
		Complete(&rotator{Rotation: opts, store: s, client: mgr.GetClient()}))
}

func (r *rotator) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var secret corev1.Secret
	if err := r.client.Get(ctx, req.NamespacedName, &secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	held, damage := parseSnapshot(secret.Data)
	if damage != nil {
		return ctrl.Result{}, nil //nolint:nilerr // the Store reports it, and a repair wakes this again
	}
	w, err := r.observe(ctx, &secret, held.digest)
	if err != nil {
		return ctrl.Result{}, err
	}
	next, err := advance(held.state, w)
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("make new CAs: %w", err)
	}
	if err := r.record(ctx, &secret, held, next, w); err != nil && !apierrors.IsConflict(err) { // the newer version wakes it again
		return ctrl.Result{}, fmt.Errorf("update Secret %s: %w", req, err)
	}
	recheck := idlePoll
	if next.waiting {
		recheck = waitingPoll
	}
	return ctrl.Result{RequeueAfter: recheck}, nil
}

func (r *rotator) observe(ctx context.Context, secret *corev1.Secret, digest string) (w world, err error) {
	w = world{now: r.store.clock.Now(), certLifetime: r.CertLifetime}
	_, w.forced = secret.Annotations[annotationRotate]

	// A Lease that has lapsed counts until it is deleted, which takes seconds: its replica may only be slow.
	var leases coordinationv1.LeaseList
	if err := r.client.List(ctx, &leases, client.InNamespace(secret.Namespace), client.MatchingLabels{v1alpha1.LabelReplica: "true"}); err != nil {
		return w, fmt.Errorf("list the replicas: %w", err)
	}
	for _, lease := range leases.Items {
		if lease.Annotations[annotationDigest] != digest {
			w.lagging = append(w.lagging, lease.Name)
		}
	}
	if w.agents, w.absent, err = r.agents(ctx, w.now); err != nil || r.ServingSecret == "" {
		return w, err
	}
	var offer corev1.Secret
	if w.refusal = r.client.Get(ctx, client.ObjectKey{Namespace: secret.Namespace, Name: r.ServingSecret}, &offer); w.refusal == nil {
		w.offer, w.refusal = readOffer(offer.Data, r.store.address(), w.now)
	}
	return w, nil
}

func (r *rotator) agents(ctx context.Context, now time.Time) (present, absent []agent, err error) {
	var clusters v1alpha1.FleetClusterList
	if err := r.client.List(ctx, &clusters, client.HasLabels{v1alpha1.LabelEnrollment}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("list the FleetClusters: %w", err)
	}
	for i := range clusters.Items {
		c := &clusters.Items[i]
		connected := meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionConnected)
		a := agent{cluster: c.Name, trusts: c.Status.Agent.TrustedCAs, expiry: c.Status.Agent.CertificateExpiry.Time}
		switch {
		case c.Spec.Revoked:
		case connected || now.Sub(c.Status.Link.LastContact.Time) < recently:
			present = append(present, a)
		default:
			absent = append(absent, a)
		}
	}
	return present, absent, nil
}

// record writes the step, and the answer to a request for it, in one compare-and-swap.
func (r *rotator) record(ctx context.Context, secret *corev1.Secret, held *snapshot, next step, w world) error {
	before, beforeErr := held.encode()
	after, afterErr := next.encode()
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	updated := secret.DeepCopy()
	if !equality.Semantic.DeepEqual(before, after) {
		maps.DeleteFunc(updated.Data, func(key string, _ []byte) bool { return before[key] != nil })
		maps.Copy(updated.Data, after)
	}
	if next.began {
		delete(updated.Annotations, annotationRotate)
	}
	// Replicas lag at every start, which is worth a write only if it holds up a change.
	if len(w.lagging) == 0 {
		report(ctx, updated, annotationCAStatus, next.caStatus)
		report(ctx, updated, annotationServingStatus, next.servingStatus)
	} else if next.Phase == trusting || w.forced && next.Phase == steady {
		report(ctx, updated, annotationCAStatus, "Trusting: waiting for replica "+slices.Min(w.lagging)+" to load this Secret")
	}
	if equality.Semantic.DeepEqual(secret, updated) {
		return nil
	}
	return r.client.Update(ctx, updated)
}

// report sets or removes an annotation, and logs it if it is news.
func report(ctx context.Context, secret *corev1.Secret, key, status string) {
	status = wire.Clip(status, wire.MaxTextBytes)
	switch {
	case secret.Annotations[key] == status:
	case status == "":
		delete(secret.Annotations, key)
	default:
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, key, status)
		ctrl.LoggerFrom(ctx).Info("Certificate status", strings.TrimPrefix(key, "towline.io/"), status)
	}
}
