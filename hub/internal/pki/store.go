// Package pki keeps the hub's certificate authorities, and makes the certificates of both ends of the stream.
package pki

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"towline.io/towline/api/v1alpha1"
)

const secretName = "towline-ca"

// Options configure a Store.
type Options struct {
	// Namespace is Towline's.
	Namespace string
	// Address returns the host:port that agents dial.
	Address func() string
	// Clock is the real one by default.
	Clock clock.PassiveClock
}

// Store is one replica's copy of the CAs.
type Store struct {
	secret  client.ObjectKey
	reader  client.Reader
	writer  client.Writer
	address func() string
	clock   clock.PassiveClock

	mu       sync.Mutex
	held     *snapshot // the last that parsed
	problem  error     // why there are none yet
	serving  serving
	watchers []func(before, after *snapshot)
}

// Setup returns a Store that follows the CAs' Secret, on every replica, once mgr runs.
func Setup(mgr ctrl.Manager, opts Options) (*Store, error) {
	s := newStore(mgr.GetAPIReader(), mgr.GetClient(), opts)
	ours := predicate.NewPredicateFuncs(func(o client.Object) bool { return client.ObjectKeyFromObject(o) == s.secret })
	atStart := source.Func(func(_ context.Context, q workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		q.Add(ctrl.Request{NamespacedName: s.secret})
		return nil
	})
	err := ctrl.NewControllerManagedBy(mgr).Named("pki").
		For(&corev1.Secret{}, builder.WithPredicates(ours)).
		WatchesRawSource(atStart).
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		Complete(reconcile.Func(func(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, s.sync(ctx)
		}))
	return s, err
}

func newStore(reader client.Reader, writer client.Writer, opts Options) *Store {
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	secret := client.ObjectKey{Namespace: opts.Namespace, Name: secretName}
	return &Store{
		secret: secret, reader: reader, writer: writer, address: opts.Address, clock: opts.Clock,
		problem: fmt.Errorf("the CAs have not been read from Secret %s yet", secret),
	}
}

// ServerCA is the PEM bundle by which agents know the hub.
func (s *Store) ServerCA() ([]byte, error) {
	held, err := s.current()
	if err != nil {
		return nil, err
	}
	return slices.Clone(held.agentBundle), nil
}

// Expiries says when the two CAs that sign expire, and the administrator's serving certificate if there is one.
func (s *Store) Expiries() map[string]time.Time {
	held, err := s.current()
	if err != nil {
		return nil
	}
	expiries := map[string]time.Time{clientCA: held.client.signer().NotAfter, serverCA: held.server.signer().NotAfter}
	if held.custom != nil {
		expiries["serving"] = held.custom.expiry()
	}
	return expiries
}

// OnChange has f called after each later change of ServerCA or Unit, the first load included.
func (s *Store) OnChange(f func()) {
	s.onLoad(func(before, after *snapshot) {
		if before == nil || !bytes.Equal(before.agentBundle, after.agentBundle) || !before.client.signer().Equal(after.client.signer()) {
			f()
		}
	})
}

func (s *Store) onLoad(f func(before, after *snapshot)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers = append(s.watchers, f)
}

func (s *Store) current() (*snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		return nil, s.problem
	}
	return s.held, nil
}

func (s *Store) sync(ctx context.Context) error {
	loaded, err := s.load(ctx)

	s.mu.Lock()
	before := s.held
	var notify []func(before, after *snapshot)
	if err != nil {
		s.problem = err
	} else if before == nil || before.digest != loaded.digest {
		s.held, notify = loaded, s.watchers
	}
	s.mu.Unlock()

	for _, f := range notify {
		f(before, loaded)
	}
	return err
}

func (s *Store) load(ctx context.Context) (*snapshot, error) {
	var secret corev1.Secret
	err := s.reader.Get(ctx, s.secret, &secret)
	if apierrors.IsNotFound(err) {
		if err := s.create(ctx); client.IgnoreAlreadyExists(err) != nil {
			return nil, fmt.Errorf("create Secret %s: %w", s.secret, err)
		}
		err = s.reader.Get(ctx, s.secret, &secret) // another replica may have won
	}
	if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", s.secret, err)
	}
	loaded, err := parseSnapshot(secret.Data)
	if err != nil {
		// Every cluster trusts what was here, so replacing it is the administrator's decision.
		return nil, reconcile.TerminalError(fmt.Errorf("the CAs in Secret %s are damaged (%w): restore it from a backup, or delete it", s.secret, err))
	}
	return loaded, nil
}

// create writes back the CAs that this replica holds, if any, since new ones would lock out the fleet.
func (s *Store) create(ctx context.Context) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.secret.Namespace, Name: s.secret.Name, Labels: map[string]string{v1alpha1.LabelBackup: "towline"},
	}}
	if held, _ := s.current(); held != nil {
		secret.Data = maps.Clone(held.data)
		return s.writer.Create(ctx, secret)
	}
	var err error
	if secret.Data, err = generate(s.clock.Now()); err != nil {
		return err
	}
	return s.writer.Create(ctx, secret)
}
