// Command towline-agent runs on a managed cluster. It dials the hub, keeps the cluster's Argo CD Applications
// as ordered, and reports how they stand.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"towline.io/towline/agent/internal/check"
	"towline.io/towline/agent/internal/evidence"
	"towline.io/towline/agent/internal/gitops"
	"towline.io/towline/agent/internal/inspect"
	"towline.io/towline/agent/internal/inventory"
	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/presence"
	"towline.io/towline/agent/internal/proxy"
	"towline.io/towline/agent/internal/settings"
	"towline.io/towline/agent/internal/spoke"
	"towline.io/towline/agent/internal/standing"
	"towline.io/towline/agent/internal/supply"
	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/logging"
	"towline.io/towline/internal/version"
)

type options struct {
	hub, caFile, certDir, proxyDir, namespace, healthAddress string

	argoCD gitops.Options
	checks check.Options
	log    logging.Options
}

func main() {
	var o options
	flag.StringVar(&o.hub, "hub", "", "the hub's `host:port`")
	flag.StringVar(&o.caFile, "hub-ca-file", "", "PEM `file` of the CAs that may sign the hub's certificate")
	flag.StringVar(&o.certDir, "cert-dir", "", "`directory` with this cluster's tls.crt and tls.key")
	flag.StringVar(&o.proxyDir, "proxy-dir", "", "`directory` with the url, and optionally the ca.crt, of a proxy to dial the hub through")
	flag.StringVar(&o.namespace, "namespace", "open-cluster-management-agent-addon", "the agent's own namespace")
	flag.StringVar(&o.healthAddress, "health-address", ":8081", "where to serve /healthz, /readyz and /metrics")
	o.argoCD.AddFlags(flag.CommandLine)
	o.checks.AddFlags(flag.CommandLine)
	o.log.AddFlags(flag.CommandLine)
	flag.Parse()
	log, err := o.log.Install()
	if err = cmp.Or(o.validate(), err); err != nil {
		fmt.Fprintln(os.Stderr, "towline-agent:", err)
		os.Exit(1)
	}
	if err := run(o, log); err != nil {
		logging.Stopped(err)
		os.Exit(1)
	}
}

func (o options) validate() error {
	if o.hub == "" || o.caFile == "" || o.certDir == "" {
		return errors.New("--hub, --hub-ca-file and --cert-dir are required")
	}
	if _, _, err := net.SplitHostPort(o.hub); err != nil {
		return fmt.Errorf("--hub must be host:port: %w", err)
	}
	return nil
}

func run(o options, log *slog.Logger) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return fmt.Errorf("find the cluster: %w", err)
	}
	if err := kube.DoubtEarlyRefusals(config); err != nil {
		return err
	}
	clients, err := kube.New(config, o.namespace, o.argoCD.Namespace)
	if err != nil {
		return err
	}
	log.Info("starting", "version", version.String(), "hub", o.hub)

	outbox := link.NewOutbox()
	cluster, status := spoke.New(clients, check.New(o.checks), outbox, log), presence.New(clients, log)
	supplies, err := supply.New(config, supply.Options{Namespace: o.namespace, ArgoCDNamespace: o.argoCD.Namespace}, cluster, outbox, log)
	if err != nil {
		return err
	}
	cluster.SetSupplier(supplies)
	local := inventory.New(clients, cluster.Listed(), outbox.Wake, log)
	cluster.OnLocal(local.Observe)
	outbox.Attach(local)
	configured := settings.New(clients, o.argoCD.Namespace, outbox.SetSettings, log)
	cluster.OnStanding(func(s standing.Standing) { status.Show(s.Data()); configured.Stand(s) })
	client := &link.Client{
		Hub: o.hub, CertDir: o.certDir, CAFile: o.caFile, Image: os.Getenv("TOWLINE_IMAGE"),
		Cluster: cluster, Settle: cluster.Settle, Supply: supplies.Supply, Outbox: outbox, Log: log, Want: local.Want,
		Configure: configured.Configure, Heard: func() { status.Heard(); cluster.Heard() },
	}
	answerers[v1alpha1.QuestionEvidence] = evidence.Answerer(o.argoCD, check.New(o.checks))
	client.Answer = inspect.Inspector{Kube: clients, ArgoCDNamespace: o.argoCD.Namespace, Owner: spoke.Owner, Answerers: answerers}.Answer
	if o.proxyDir != "" {
		client.Dial = proxy.Dialer{Dir: o.proxyDir}.Dial
	}
	argoCD := gitops.New(clients, o.argoCD, outbox.SetInstallation, log)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return serveHealth(ctx, o.healthAddress, cluster.Ready(), metricsHandler(client, status))
	})
	group.Go(func() error { cluster.Run(ctx); return nil })
	group.Go(func() error { status.Run(ctx); return nil })
	group.Go(func() error { supplies.Run(ctx); return nil })
	group.Go(func() error { local.Run(ctx); return nil })
	group.Go(func() error { configured.Run(ctx); return nil })
	group.Go(func() error { argoCD.Run(ctx); return nil })
	select {
	case <-cluster.Ready():
		<-supplies.Ready()
		client.Run(ctx)
	case <-ctx.Done():
	}
	return group.Wait()
}

// serveHealth does not look at the link: an agent without a hub is still doing its job.
func serveHealth(ctx context.Context, address string, ready <-chan struct{}, metrics http.Handler) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-ready:
		default:
			http.Error(w, "starting", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve health: %w", err)
	}
	return nil
}
