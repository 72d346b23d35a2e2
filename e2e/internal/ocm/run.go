package ocm

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
)

const cleanupFinalizer = "cluster.open-cluster-management.io/api-resource-cleanup"

// HubOptions configures RunHub.
type HubOptions struct {
	Config       *rest.Config
	CertLifetime time.Duration
	Log          logr.Logger
}

// KlusterletOptions configures RunKlusterlet.
type KlusterletOptions struct {
	Name         string
	Hub, Spoke   *rest.Config
	CertLifetime time.Duration
	Log          logr.Logger
}

// SimulatedOptions configures RunSimulated.
type SimulatedOptions struct {
	Names        []string
	Hub          *rest.Config
	Dir          string
	CertLifetime time.Duration
	Log          logr.Logger
	APICut       func(cluster string) bool
}

// RunHub is not implemented yet.
func RunHub(context.Context, HubOptions) error { return errors.ErrUnsupported }

// RunKlusterlet is not implemented yet.
func RunKlusterlet(context.Context, KlusterletOptions) error { return errors.ErrUnsupported }

// RunSimulated is not implemented yet.
func RunSimulated(context.Context, SimulatedOptions) error { return errors.ErrUnsupported }
