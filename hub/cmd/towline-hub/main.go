// Command towline-hub turns PlacementDecisions into work for each cluster's agent, and gathers what they report.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"towline.io/towline/internal/logging"
	"towline.io/towline/internal/version"
)

type options struct {
	namespace         string
	listenAddress     string
	advertiseAddress  string
	advertiseRoute    string
	advertiseService  string
	healthAddress     string
	metricsAddress    string
	pprofAddress      string
	agentImage        string
	servingCertSecret string
	certLifetime      time.Duration
	argoCDNamespace   string
	generators        bool
	pinning           bool
	pinningInterval   time.Duration
	log               logging.Options
}

func main() {
	if newCommand(&options{}).ExecuteContext(signals.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}

func newCommand(o *options) *cobra.Command {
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
			logger, err := o.log.Install()
			if err != nil {
				return err
			}
			if err = run(cmd.Context(), *o, logger); err != nil {
				logging.Stopped(err)
				cmd.SilenceErrors = true
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.namespace, "namespace", "towline-system", "Towline's own namespace")
	flags.StringVar(&o.listenAddress, "listen-address", ":8443", "where to serve agents")
	flags.StringVar(&o.advertiseAddress, "advertise-address", "", "the host:port that agents dial")
	flags.StringVar(&o.advertiseRoute, "advertise-route", "", "read that address from this Route, in Towline's namespace")
	flags.StringVar(&o.advertiseService, "advertise-service", "", "read that address from this LoadBalancer Service, in Towline's namespace")
	flags.StringVar(&o.healthAddress, "health-address", ":8081", "where to serve /healthz and /readyz")
	flags.StringVar(&o.metricsAddress, "metrics-address", "", "where to serve /metrics, over plain HTTP (default: nowhere)")
	flags.StringVar(&o.pprofAddress, "pprof-address", "", "where to serve Go's profiles under /debug/pprof/, with no authentication (default: nowhere)")
	flags.StringVar(&o.agentImage, "agent-image", "", "the agent's image")
	flags.StringVar(&o.servingCertSecret, "serving-cert-secret", "",
		"a kubernetes.io/tls Secret in Towline's namespace, with ca.crt, to serve in place of the hub's own certificate")
	flags.DurationVar(&o.certLifetime, "agent-cert-lifetime", 30*24*time.Hour, "how long an agent's certificate lasts")
	flags.StringVar(&o.argoCDNamespace, "argocd-namespace", "openshift-gitops", "the hub's Argo CD namespace, with its AppProjects and repository Secrets")
	flags.BoolVar(&o.generators, "generators", true, "keep the cluster Secrets and ConfigMaps that ApplicationSet generators read")
	flags.BoolVar(&o.pinning, "pinning", true, "resolve branches, tags and ranges on the hub, so that a push goes through an app's waves")
	flags.DurationVar(&o.pinningInterval, "pinning-interval", time.Minute, "how often to poll each repository")
	shared := flag.NewFlagSet("", flag.ContinueOnError)
	o.log.AddFlags(shared)
	flags.AddGoFlagSet(shared)
	return cmd
}

func (o options) validate() error {
	sources := slices.DeleteFunc([]string{o.advertiseAddress, o.advertiseRoute, o.advertiseService}, func(s string) bool { return s == "" })
	if len(sources) != 1 {
		return errors.New("give exactly one of --advertise-address, --advertise-route and --advertise-service")
	}
	if o.advertiseAddress != "" && !isHostPort(o.advertiseAddress) {
		return fmt.Errorf("--advertise-address must be the host:port that agents dial, not %q", o.advertiseAddress)
	}
	if o.agentImage == "" {
		return errors.New("--agent-image is required")
	}
	if o.certLifetime < time.Minute {
		return errors.New("--agent-cert-lifetime must be at least 1m")
	}
	if len(validation.IsDNS1123Label(o.argoCDNamespace)) > 0 {
		return fmt.Errorf("--argocd-namespace must name a namespace, not %q", o.argoCDNamespace)
	}
	if o.pinning && o.pinningInterval < time.Second {
		return errors.New("--pinning-interval must be at least 1s")
	}
	return nil
}

func isHostPort(s string) bool {
	host, port, err := net.SplitHostPort(s)
	if err != nil || host == "" {
		return false
	}
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}
