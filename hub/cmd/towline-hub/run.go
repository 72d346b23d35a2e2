package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/addon"
	"towline.io/towline/hub/internal/address"
	"towline.io/towline/hub/internal/application"
	"towline.io/towline/hub/internal/delivery"
	"towline.io/towline/hub/internal/enrollment"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/forecast"
	"towline.io/towline/hub/internal/generators"
	"towline.io/towline/hub/internal/inspection"
	"towline.io/towline/hub/internal/inventory"
	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/hub/internal/metrics"
	"towline.io/towline/hub/internal/notify"
	"towline.io/towline/hub/internal/pin"
	"towline.io/towline/hub/internal/pki"
	"towline.io/towline/hub/internal/project"
	"towline.io/towline/hub/internal/replica"
	"towline.io/towline/hub/internal/scheme"
	"towline.io/towline/hub/internal/settings"
	"towline.io/towline/hub/internal/stream"
	"towline.io/towline/hub/internal/supply"
	"towline.io/towline/hub/internal/tenancy"
	"towline.io/towline/hub/internal/why"
	"towline.io/towline/internal/exposure"
	"towline.io/towline/internal/version"
)

// shutdownTimeout leaves room for the streams to drain, and is within the grace period of the chart's Pods.
const shutdownTimeout = 30 * time.Second

func run(ctx context.Context, o options, logger *slog.Logger) error {
	log.SetLogger(logr.FromSlogHandler(logger.Handler()))
	logger.Info("Starting", "version", version.String())

	mgr, err := newManager(o)
	if err != nil {
		return err
	}
	if err := assemble(ctx, mgr, o); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(o options) (manager.Manager, error) {
	cfg, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("find the hub's API server: %w", err)
	}
	if err := preflight(cfg, requirements(o)); err != nil {
		return nil, err
	}
	own := cache.ByObject{Namespaces: map[string]cache.Config{o.namespace: {}}}
	return manager.New(cfg, manager.Options{
		Scheme: scheme.New(),
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: own, &coordinationv1.Lease{}: own,
				&v1alpha1.FleetRollout{}: own, &v1alpha1.FleetEnrollment{}: own,
				&v1alpha1.FleetInspection{}:         {Transform: inspection.Trim},
				&addonv1beta1.ManagedClusterAddOn{}: {Field: fields.OneTermEqualSelector("metadata.name", addon.Name)},
			},
		},
		LeaderElection:                true,
		LeaderElectionID:              "towline-hub-leader",
		LeaderElectionNamespace:       o.namespace,
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(shutdownTimeout),
		HealthProbeBindAddress:        o.healthAddress,
		PprofBindAddress:              o.pprofAddress,
		Metrics:                       metricsserver.Options{BindAddress: cmp.Or(o.metricsAddress, "0")},
	})
}

// assemble adds the hub's parts to the manager, in the order that data flows through them.
func assemble(ctx context.Context, mgr manager.Manager, o options) error {
	self, err := replica.NewName()
	if err != nil {
		return err
	}
	roster, err := replica.NewRoster(ctx, mgr, o.namespace, self)
	if err != nil {
		return err
	}
	view, err := fleet.NewView(ctx, mgr.GetCache(), roster.Alive)
	if err != nil {
		return err
	}
	ledgers, err := ledger.NewStore(ctx, mgr, o.namespace)
	if err != nil {
		return err
	}
	projects, err := project.Setup(mgr, o.argoCDNamespace)
	if err != nil {
		return err
	}
	secrets, err := pin.SetupSecrets(mgr, o.argoCDNamespace)
	if err != nil {
		return err
	}
	supplies, err := supply.Setup(ctx, mgr, supply.Options{Fleet: view, Projects: projects, Secrets: secrets})
	if err != nil {
		return err
	}
	advertised, err := findAddress(mgr, o)
	if err != nil {
		return err
	}
	authority, err := pki.Setup(mgr, pki.Options{Namespace: o.namespace, Address: advertised.Get})
	if err != nil {
		return err
	}
	local, err := inventory.Setup(ctx, mgr, inventory.Options{Replica: self, Fleet: view})
	if err != nil {
		return err
	}
	statuses, err := inventory.SetupStatuses(ctx, mgr, inventory.StatusOptions{Options: local.Options, Ledgers: ledgers, Holds: delivery.Holds})
	if err != nil {
		return err
	}
	configured, err := settings.Setup(ctx, mgr, settings.Options{Namespace: o.namespace, Fleet: view})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", o.listenAddress)
	if err != nil {
		return fmt.Errorf("listen for agents: %w", err)
	}
	spokes := inspection.NewSpokes()
	server, err := stream.Setup(ctx, mgr, stream.Options{
		Listener: listener, TLS: authority.ServerTLS(), ClusterOf: pki.ClusterOf, Replica: self, Fleet: view, Ledgers: ledgers,
		Topics: []stream.Topic{supplies, configured, local, statuses, spokes}, Inspect: spokes.Serve,
	})
	if err != nil {
		return err
	}
	pins, err := setupPins(mgr, o, projects, secrets)
	if err != nil {
		return err
	}
	rules, err := tenancy.New(ctx, mgr.GetCache(), projects, view)
	if err != nil {
		return err
	}
	if o.generators {
		if err := generators.Setup(mgr, generators.Options{ArgoCDNamespace: o.argoCDNamespace, Fleet: view}); err != nil {
			return err
		}
	}
	chain := &why.Answerer{Client: mgr.GetClient(), Fleet: view}
	answerers := map[v1alpha1.Question]inspection.Answerer{
		v1alpha1.QuestionWhy:  chain.Answer,
		v1alpha1.QuestionPlan: forecast.Forecaster{Client: mgr.GetClient(), Fleet: view, Ledgers: ledgers, Pins: pins, Tenancy: rules}.Answer,
	}
	notifier := notify.New(mgr.GetClient(), mgr.GetEventRecorder("towline-hub"), o.namespace)
	return errors.Join(
		authority.SetupRotation(mgr, pki.Rotation{Replica: self, CertLifetime: o.certLifetime, ServingSecret: o.servingCertSecret}),
		enrollment.Setup(mgr, enrollment.Options{Namespace: o.namespace, Fleet: view, ReplicasChanged: roster.Subscribe}),
		addon.Setup(mgr, addon.Options{
			Namespace: o.namespace, Address: advertised.Get, AddressChanged: advertised.OnChange,
			Image: o.agentImage, CertLifetime: o.certLifetime, PKI: authority, Fleet: view, AwaitCalm: server.AwaitCalm,
		}),
		application.Setup(mgr, application.Options{
			Namespace: o.namespace, Fleet: view, Ledgers: ledgers, ReplicasChanged: roster.Subscribe, Pins: pins, Tenancy: rules, Notify: notifier.Notify, Plans: chain,
		}),
		delivery.Setup(ctx, mgr, delivery.Options{
			Namespace: o.namespace, ArgoCDNamespace: o.argoCDNamespace, Fleet: view, Ledgers: ledgers, Tenancy: rules,
		}),
		inspection.Setup(mgr, inspection.Options{Namespace: o.namespace, Fleet: view, Replica: self, Ledgers: ledgers, Spokes: spokes, Answerers: answerers}),
		metrics.Setup(mgr, metrics.Options{Fleet: view, Ledgers: ledgers, Expiries: authority.Expiries, CertLifetime: o.certLifetime, LongestWait: server.LongestWait}),
		mgr.Add(notifier),
		mgr.Add(&stream.Sweeper{Client: mgr.GetClient(), Fleet: view, Ledgers: ledgers, Roster: roster, Server: server}),
		addProbes(mgr, map[string]healthz.Checker{"address": advertised.Ready, "certificates": authority.Ready, "streams": server.Ready}),
	)
}

func addProbes(mgr manager.Manager, readiness map[string]healthz.Checker) error {
	err := mgr.AddHealthzCheck("ping", healthz.Ping)
	for name, check := range readiness {
		err = errors.Join(err, mgr.AddReadyzCheck(name, check))
	}
	return err
}

// setupPins returns nil if pinning is off.
func setupPins(mgr manager.Manager, o options, projects *project.Store, secrets *pin.Secrets) (pins application.Pins, err error) {
	if o.pinning {
		return pin.Setup(mgr, pin.Options{ArgoCDNamespace: o.argoCDNamespace, Projects: projects, Secrets: secrets, Interval: o.pinningInterval})
	}
	slog.Warn("Pinning is off: a push to a branch reaches every cluster at once, whatever an app's waves say")
	return pins, nil
}

func findAddress(mgr manager.Manager, o options) (*address.Address, error) {
	switch {
	case o.advertiseRoute != "":
		return address.Follow(mgr, exposure.Route, o.namespace, o.advertiseRoute)
	case o.advertiseService != "":
		return address.Follow(mgr, exposure.Service, o.namespace, o.advertiseService)
	}
	return address.Fixed(o.advertiseAddress), nil
}
