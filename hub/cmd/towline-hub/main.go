// Command towline-hub turns PlacementDecisions into work for each cluster's agent, and gathers what they report.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"towline.io/towline/internal/version"
)

type options struct {
	namespace        string
	listenAddress    string
	advertiseAddress string
	healthAddress    string
	agentImage       string
	certLifetime     time.Duration
}

func main() {
	var o options
	cmd := &cobra.Command{
		Use:          "towline-hub",
		Short:        "Deliver Argo CD Applications to the clusters that Placements select",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			return run(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.namespace, "namespace", "towline-system", "Towline's own namespace")
	flags.StringVar(&o.listenAddress, "listen-address", ":8443", "where to serve agents")
	flags.StringVar(&o.advertiseAddress, "advertise-address", "", "the host:port that agents dial")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "where to serve /healthz and /readyz")
	flags.StringVar(&o.agentImage, "agent-image", "", "the agent's image")
	flags.DurationVar(&o.certLifetime, "agent-cert-lifetime", 24*time.Hour, "how long an agent's certificate lasts")
	if cmd.ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}

func (o options) validate() error {
	if _, _, err := net.SplitHostPort(o.advertiseAddress); err != nil {
		return fmt.Errorf("--advertise-address must be the host:port that agents dial: %w", err)
	}
	if o.agentImage == "" {
		return errors.New("--agent-image is required")
	}
	if o.certLifetime < time.Minute {
		return errors.New("--agent-cert-lifetime must be at least 1m")
	}
	return nil
}
