package command

import (
	"context"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/cli/internal/output"
	"towline.io/towline/internal/version"
)

const defaultHubNamespace = "towline-system"

// session is what every command shares: the global flags, the hub and the terminal.
type session struct {
	program      string // as the user types it
	connection   *genericclioptions.ConfigFlags
	hubNamespace string

	// These are set by connect.
	hub       *hub.Client
	namespace string

	streams     genericiooptions.IOStreams
	interactive bool
	out, log    *output.Printer
	logSize     output.Size
}

func newSession(streams genericiooptions.IOStreams) *session {
	in, isFile := streams.In.(*os.File)
	connection := genericclioptions.NewConfigFlags(true)
	connection.CacheDir = nil    // nothing is cached
	connection.ClusterName = nil // --cluster names one of the fleet
	return &session{
		program:     "towline",
		connection:  connection,
		streams:     streams,
		interactive: isFile && term.IsTerminal(int(in.Fd())),
		out:         output.NewPrinter(streams.Out),
		log:         output.NewPrinter(streams.ErrOut),
		logSize:     output.SizeOf(streams.ErrOut),
	}
}

func (s *session) connect() error {
	config, err := s.connection.ToRESTConfig()
	if err == nil {
		s.namespace, _, err = s.connection.ToRawKubeConfigLoader().Namespace()
	}
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w; name the hub's with --kubeconfig and --context", err)
	}
	config.UserAgent = "towline/" + version.String()
	config.WarningHandler = rest.NewWarningWriter(s.streams.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	s.hub, err = hub.New(config, s.hubNamespace)
	return err
}

// qualify reads a name, or the namespace/name that a cluster's list shows.
func (s *session) qualify(text string) (namespace, name string, err error) {
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		return s.namespace, text, nil
	}
	if given := *s.connection.Namespace; given != "" && given != namespace {
		return "", "", fmt.Errorf("%q is not in namespace %q; give the namespace only once", text, given)
	}
	return namespace, name, nil
}

// app reads a FleetApplication.
func (s *session) app(ctx context.Context, text string) (*v1alpha1.FleetApplication, error) {
	namespace, name, err := s.qualify(text)
	if err != nil {
		return nil, err
	}
	if name, ok := strings.CutPrefix(name, v1alpha1.ApplicationPrefix); ok {
		return nil, fmt.Errorf("%q is an Argo CD Application on the hub, not a FleetApplication; use Argo CD's own CLI, as in: argocd app get %s/%s", text, namespace, name)
	}
	app := &v1alpha1.FleetApplication{}
	return app, s.hub.Get(ctx, namespace, name, app)
}

func (s *session) errUnchecked() error {
	return fmt.Errorf("cannot tell whether a hub is running, since you may not list Leases in namespace %q", s.hubNamespace)
}

func (s *session) warnUnchecked(replicas hub.Replicas) {
	if !replicas.Known {
		s.log.Linef("warning: %v", s.errUnchecked())
	}
}

// replicas reads the hub's Leases, and warns unless they show that a hub is running.
func (s *session) replicas(ctx context.Context) (hub.Replicas, error) {
	replicas, err := s.hub.Replicas(ctx)
	if err != nil {
		return replicas, err
	}
	s.warnUnchecked(replicas)
	if replicas.Down() {
		s.log.Linef("warning: %s", replicas.Absence())
	}
	return replicas, nil
}
