package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"towline.io/towline/e2e/internal/apiproxy"
	"towline.io/towline/e2e/internal/relay"
)

func (s *supervisor) disturbCluster(ctx context.Context, order Order) error {
	if spoke := s.spoke(order.Target); spoke != nil {
		return spoke.disturb(order)
	}
	if !slices.Contains(s.simulatedNames(), order.Target) {
		return s.noSuchCluster(order.Target)
	}
	switch order.Verb {
	case Heal:
		s.simulated.apiCut.Delete(order.Target)
		return os.RemoveAll(s.dir.state(simulatorName, "faults", order.Target))
	case HalfOpen:
		return s.simulateOnce(ctx, order.Target, HalfOpen)
	case Skew:
		return s.tellSimulator(order.Target, fmt.Sprint(Skew, " ", order.Offset))
	}
	if order.API {
		s.simulated.apiCut.Store(order.Target, true)
	}
	return s.tellSimulator(order.Target, string(order.Verb))
}

func (sp *spoke) disturb(order Order) error {
	if order.Verb == HalfOpen {
		sp.link.Abandon()
		return nil
	}
	state, known := map[Verb]relay.State{Cut: relay.Cut, Freeze: relay.Frozen, Slow: relay.Slow, Heal: relay.Open}[order.Verb]
	if !known {
		return fmt.Errorf("%s runs the real agent; %s takes a simulated cluster", sp.name, order.Verb)
	}
	sp.link.Set(state)
	if order.API || order.Verb == Heal {
		sp.hubAPI.Set(state)
	}
	return nil
}

func (s *supervisor) reconnectAll(ctx context.Context, target string) error {
	if target != "all" {
		return fmt.Errorf("%s takes only all; cut and heal %s to make it reconnect", Reconnect, target)
	}
	for _, spoke := range s.spokes {
		spoke.link.HangUp()
	}
	if len(s.simulatedNames()) == 0 {
		return nil
	}
	return s.simulateOnce(ctx, target, Reconnect)
}

// tellSimulator writes a file among towline-sim's faults, which it never sees half done.
func (s *supervisor) tellSimulator(name, fault string) error {
	draft, err := os.CreateTemp(s.dir.state(simulatorName), "fault-")
	if err != nil {
		return err
	}
	_, err = draft.WriteString(fault)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), s.dir.state(simulatorName, "faults", name))
}

// simulateOnce asks for a fault that does not last. towline-sim removes the file when it has happened.
func (s *supervisor) simulateOnce(ctx context.Context, target string, verb Verb) error {
	name := target + "." + string(verb)
	if err := s.tellSimulator(name, ""); err != nil {
		return err
	}
	return s.await(ctx, simulatorName, func(context.Context) error {
		if _, err := os.Stat(s.dir.state(simulatorName, "faults", name)); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it has not carried out %s", name)
		}
		return nil
	})
}

func (s *supervisor) disturbProcesses(ctx context.Context, order Order) error {
	names, err := s.processesOf(order.Target)
	if err != nil {
		return err
	}
	if order.Target == pushTarget && order.Verb == Revive {
		if err := s.startPushing(ctx); err != nil {
			return err
		}
	}
	switch order.Verb {
	case Kill:
		return s.processes.Kill(names...)
	case Revive:
		err = s.processes.Revive(ctx, names...)
	default:
		err = s.processes.Replace(ctx, names...)
	}
	if err != nil {
		return err
	}
	return s.awaitServers(ctx, names[0])
}

// awaitServers waits for the API servers that a process is, or stores the data of, unless they lack one that is killed.
func (s *supervisor) awaitServers(ctx context.Context, process string) error {
	if s.processes.Killed(etcdName) {
		return nil
	}
	clusters := []*cluster{s.hub}
	for _, spoke := range s.spokes {
		clusters = append(clusters, spoke.cluster)
	}
	for _, c := range clusters {
		if name := apiServerName(c.name); (process == name || process == etcdName) && !s.processes.Killed(name) {
			if err := s.awaitAPIServer(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *supervisor) disturbAPI(order Order) error {
	c := s.hub
	if name, isAgent := strings.CutPrefix(order.Target, "agent/"); isAgent && s.spoke(name) != nil {
		c = s.spoke(name).cluster
	} else if order.Target != "hub" {
		return fmt.Errorf("%q uses no API server; name hub, or agent/CLUSTER for a real spoke", order.Target)
	}
	switch {
	case c.proxy == nil:
		return fmt.Errorf("%s %s needs a lab that was started with --faults", order.Verb, order.Target)
	case order.Verb == Expire:
		c.proxy.Expire()
	case order.Verb == Heal:
		c.proxy.Spoil(0, 0)
	case order.Percent < 1 || order.Percent > 100:
		return fmt.Errorf("--percent is %d; give a number from 1 to 100", order.Percent)
	default:
		c.proxy.Spoil(order.Percent, order.Seed)
	}
	return nil
}

func (s *supervisor) startProxy(c *cluster) (*apiproxy.Proxy, error) {
	serving, err := tls.LoadX509KeyPair(c.path("serving.crt"), c.path("serving.key"))
	if err != nil {
		return nil, err
	}
	log, err := s.processes.OpenLog("api-proxy-" + c.name)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.config))
	if err != nil {
		return nil, err
	}
	return apiproxy.Start(s.life, c.config.Host, transport, serving, slog.New(slog.NewTextHandler(log, nil)))
}

// towlineHost is the URL at which Towline's own program reaches the cluster's API.
func (c *cluster) towlineHost() string {
	if c.proxy != nil {
		return c.proxy.URL()
	}
	return c.config.Host
}
