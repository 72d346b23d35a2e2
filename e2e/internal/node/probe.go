package node

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"towline.io/towline/e2e/internal/ports"
)

// unreadyPeriod replaces a probe's own period until it passes, so that a lab is up as soon as its programs are.
const unreadyPeriod = 100 * time.Millisecond

// assignAddresses gives each of the container's ports that has none a free address on loopback.
func (w *worker) assignAddresses(c *corev1.Container) error {
	w.node.mu.Lock()
	defer w.node.mu.Unlock()
	if w.addresses == nil {
		w.addresses = map[int32]string{}
	}
	wanted := []int32{probePort(c)}
	for _, port := range c.Ports {
		wanted = append(wanted, port.ContainerPort)
	}
	for _, port := range wanted {
		if port == 0 || w.addresses[port] != "" {
			continue
		}
		free, err := w.node.ports.Take(1)
		if err != nil {
			return err
		}
		w.addresses[port] = ports.Address(free[0])
	}
	return nil
}

// probePort returns the port of the container's HTTP readiness probe, or 0.
func probePort(c *corev1.Container) int32 {
	if c.ReadinessProbe == nil || c.ReadinessProbe.HTTPGet == nil {
		return 0
	}
	want := c.ReadinessProbe.HTTPGet.Port
	for _, port := range c.Ports {
		if port.Name != "" && port.Name == want.StrVal {
			return port.ContainerPort
		}
	}
	return want.IntVal
}

// A probe decides whether a process is ready. The zero value always passes.
type probe struct {
	spec *corev1.Probe
	url  string
}

func newProbe(c *corev1.Container, addresses map[int32]string) (probe, error) {
	spec, address := c.ReadinessProbe, addresses[probePort(c)]
	if spec == nil {
		return probe{}, nil
	}
	if address == "" || spec.HTTPGet.Scheme != corev1.URISchemeHTTP {
		return probe{}, errors.New("the lab's node runs only readiness probes that use plain HTTP on a port of the container")
	}
	return probe{spec: spec, url: "http://" + address + "/" + strings.TrimPrefix(spec.HTTPGet.Path, "/")}, nil
}

// follow reports each change of readiness until ctx ends.
func (p probe) follow(ctx context.Context, report func(ready bool)) {
	if p.spec == nil {
		report(true)
		return
	}
	var ready bool
	var failures int32
	for {
		if failures++; p.passes(ctx) {
			failures = 0
		}
		if next := failures == 0 || ready && failures < p.spec.FailureThreshold; next != ready {
			ready = next
			report(ready)
		}
		period := unreadyPeriod
		if ready {
			period = time.Duration(p.spec.PeriodSeconds) * time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
	}
}

func (p probe) passes(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.spec.TimeoutSeconds)*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return false
	}
	// RoundTrip follows no redirect; a kubelet counts one as a pass.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusBadRequest
}
