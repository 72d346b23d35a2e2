package lab

import (
	"context"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"

	"towline.io/towline/e2e/internal/ocm"
)

// startOCMHub starts OCM's hub controllers. The hub has its CRDs by now.
func (s *supervisor) startOCMHub(ctx context.Context) error {
	if s.OCMBin != "" {
		return s.startRealOCMHub(ctx)
	}
	config, err := s.hub.configFor("ocm-hub", administrators)
	if err != nil {
		return err
	}
	return s.standIn("ocm-hub", func(ctx context.Context, log logr.Logger) error {
		return ocm.RunHub(ctx, ocm.HubOptions{Config: config, CertLifetime: s.CertLifetime, Log: log})
	})
}

// joinSpoke registers a spoke with the hub and starts its klusterlet, which reaches the hub through spoke.hubAPI.
func (s *supervisor) joinSpoke(ctx context.Context, spoke *spoke) error {
	labels := map[string]string{"name": spoke.name}
	if s.OCMBin != "" {
		return s.joinRealOCM(ctx, spoke, labels)
	}
	if err := ocm.Join(ctx, s.hub.config, spoke.name, labels); err != nil {
		return err
	}
	user, groups := ocm.KlusterletIdentity(spoke.name)
	hub, err := s.hub.configFor(user, groups...)
	if err != nil {
		return err
	}
	hub.Host = "https://" + spoke.hubAPI.Address()
	return s.standIn("klusterlet-"+spoke.name, func(ctx context.Context, log logr.Logger) error {
		return ocm.RunKlusterlet(ctx, ocm.KlusterletOptions{Name: spoke.name, Hub: hub, Spoke: spoke.config, CertLifetime: s.CertLifetime, Log: log})
	})
}

// joinSimulated registers the simulated spokes, and keeps their certificates under dir.
func (s *supervisor) joinSimulated(ctx context.Context, names []string, dir string) error {
	inFull := len(names)
	if s.large() && s.OCMBin == "" {
		inFull = enrolledInFull
	}
	group, joining := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, name := range names[:inFull] {
		group.Go(func() error {
			return ocm.JoinSimulated(joining, s.hub.config, name, map[string]string{"name": name, "simulated": "true"})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	err := s.standIn("klusterlet-"+simulatorName, func(ctx context.Context, log logr.Logger) error {
		return ocm.RunSimulated(ctx, ocm.SimulatedOptions{
			Names: names, Hub: s.hub.config, Dir: dir, CertLifetime: s.CertLifetime, Log: log, APICut: s.simulated.isAPICut,
		})
	})
	if err != nil || inFull == len(names) {
		return err
	}
	return s.copySimulated(ctx, names[0], names[inFull:], dir)
}
