// Package check sends the requests that prove an app works, beyond Argo CD's health.
//
// A team writes the checks and reads the results, but the requests come from the agent. So a check chooses as little
// as it can of where they go, and a result holds no text that a server chose.
package check

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/google/uuid"

	pb "towline.io/towline/proto/towline/v1"
)

// Options are the administrator's.
type Options struct {
	// Tunnel is the host:port of a CONNECT proxy that carries HTTP checks. Empty is a direct connection.
	Tunnel string
	// PrometheusURL is empty if there is none to ask.
	PrometheusURL string
	// These are optional, and read for every query, since the kubelet rotates them.
	PrometheusTokenFile, PrometheusCAFile string
}

// AddFlags binds the options to the flags that the hub renders from a FleetEnrollment.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Tunnel, "check-tunnel", "", "`host:port` of a CONNECT proxy in the cluster, through which HTTP checks reach Services")
	flags.StringVar(&o.PrometheusURL, "prometheus-url", "", "`URL` at which Prometheus checks are queried")
	flags.StringVar(&o.PrometheusTokenFile, "prometheus-token-file", "", "`file` with a bearer token for Prometheus")
	flags.StringVar(&o.PrometheusCAFile, "prometheus-ca-file", "", "PEM `file` of the only CAs that may sign Prometheus's certificate")
}

// Result is how one run of a check ended.
type Result struct {
	Passed bool
	// Message names the check, and says what happened, how long it took and under which request id.
	Message string
	// Outcome is the same for two runs that ended alike: it has no latency, request id or measured value.
	Outcome string
}

// Runner runs checks. It is safe for concurrent use.
type Runner struct {
	opts     Options
	services dialFunc
	// timeout bounds a run, and pause is the wait before its first retry.
	timeout, pause time.Duration
}

// New returns a Runner. A wrong option fails the checks that need it, and never stops delivery.
func New(opts Options) *Runner {
	// A Pod can be ready a few seconds before its Service leads to it.
	r := &Runner{opts: opts, timeout: 10 * time.Second, pause: time.Second}
	r.services = newDirect(net.DefaultResolver).dial
	if opts.Tunnel != "" {
		r.services = tunnel(opts.Tunnel)
	}
	return r
}

// Run runs a check once, for an Application with this destination namespace. Whatever goes wrong is a failure.
func (r *Runner) Run(ctx context.Context, namespace string, check *pb.Check) Result {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	call := &call{id: uuid.NewString(), timeout: r.timeout, pause: r.pause}
	var (
		success string
		err     error
	)
	switch kind := check.GetKind().(type) {
	case *pb.Check_Http:
		success, err = r.get(ctx, call, namespace, kind.Http)
	case *pb.Check_Prometheus:
		success, err = r.query(ctx, call, kind.Prometheus)
	default:
		err = errors.New("this agent does not know its kind; upgrade the agent")
	}

	what, steady := success, success
	if err != nil {
		what, steady = err.Error(), err.Error()
	}
	if outside, ok := errors.AsType[outOfBounds](err); ok {
		steady = outside.bound
	}
	name := fmt.Sprintf("check %q: ", check.GetName())
	return Result{Passed: err == nil, Message: name + what + call.receipt(), Outcome: name + steady}
}

// withoutURL drops the URL that net/url and net/http put in their errors, since it may hold a credential.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
