package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"towline.io/towline/e2e/internal/relay"
)

// socketName is used from inside the state folder, since a socket's path may have only about 100 bytes.
const socketName = "orders.sock"

// Verb is what an Order asks for.
type Verb string

// The verbs are named as the commands that send them.
const (
	Cut     Verb = "cut"
	Freeze  Verb = "freeze"
	Heal    Verb = "heal"
	Restart Verb = "restart"

	Slow      Verb = "slow"
	HalfOpen  Verb = "half-open"
	Reconnect Verb = "reconnect"
	Kill      Verb = "kill"
	Revive    Verb = "revive"
	Spoil     Verb = "spoil"
	Expire    Verb = "expire"
	Skew      Verb = "skew"
	Flap      Verb = "flap"
	Deafen    Verb = "deafen"

	ArgoCDAPI Verb = "argocd-api"
)

// Order is a request to a running lab.
type Order struct {
	Verb Verb
	// Target is a cluster, a process (for Restart, Kill and Revive), or a client of an API (for Spoil, Expire and Heal).
	Target string
	// API extends Cut to the cluster's contact with the hub's API.
	API bool
	// Percent is the share of writes that Spoil takes, and Seed picks them.
	Percent int
	Seed    uint64
	// Offset is how far Skew sets the clock ahead.
	Offset time.Duration
}

type reply struct {
	Error string
	// Traffic answers countTraffic.
	Traffic relay.Traffic
}

// Send returns once the lab in a folder has carried out an order. It changes the working directory.
func Send(ctx context.Context, path string, order Order) error {
	return send(ctx, path, order, &reply{})
}

func send(ctx context.Context, path string, order Order, r *reply) error {
	dir, err := newFolder(path)
	if err != nil {
		return err
	}
	running, err := dir.inUse()
	if err != nil {
		return err
	}
	if !running {
		return fmt.Errorf("no lab is running in %s; start one with: towline-lab up --dir %[1]s", dir)
	}
	if err := os.Chdir(dir.state()); err != nil {
		return err
	}
	conn, err := net.Dial("unix", socketName)
	if err != nil {
		return fmt.Errorf("the lab in %s takes no orders; wait for `up` to return: %w", dir, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(order); err != nil {
		return err
	}
	if err := json.NewDecoder(conn).Decode(r); err != nil {
		return fmt.Errorf("the lab did not answer; see %s: %w", dir.log(supervisorName), err)
	}
	if r.Error != "" {
		return errors.New(r.Error)
	}
	return nil
}

func (s *supervisor) takeOrders() error {
	if err := os.Chdir(s.dir.state()); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socketName)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				s.failed("the socket for orders", err)
				return
			}
			go s.answer(conn)
		}
	}()
	return nil
}

func (s *supervisor) answer(conn net.Conn) {
	defer conn.Close()
	var order Order
	err := json.NewDecoder(conn).Decode(&order)
	var r reply
	if order.Verb == countTraffic {
		r.Traffic, err = s.traffic(order.Target)
	} else if err == nil {
		err = s.obey(order)
	}
	slog.Info("order", "verb", order.Verb, "target", order.Target, "api", order.API, "error", err)
	if err != nil {
		r.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // the sender may have been interrupted
}

func (s *supervisor) obey(order Order) error {
	ctx, cancel := context.WithTimeout(s.life, 2*time.Minute)
	defer cancel()
	switch order.Verb {
	case Restart, Kill, Revive:
		return s.disturbProcesses(ctx, order)
	case Spoil, Expire:
		return s.disturbAPI(order)
	case Heal:
		if order.Target == "hub" || strings.HasPrefix(order.Target, "agent/") {
			return s.disturbAPI(order)
		}
		return s.disturbCluster(ctx, order)
	case Cut, Freeze, Slow, HalfOpen, Skew, Flap, Deafen:
		return s.disturbCluster(ctx, order)
	case ArgoCDAPI:
		return s.serveArgoCDAPI(ctx, order.Target)
	case Reconnect:
		return s.reconnectAll(ctx, order.Target)
	}
	return fmt.Errorf("this lab cannot %q; start it again with the same towline-lab", order.Verb)
}

// processesOf names the processes that a target of Restart, Kill or Revive stands for.
func (o Options) processesOf(target string) ([]string, error) {
	kind, name, _ := strings.Cut(target, "/")
	switch {
	case target == "hub":
		return o.replicaNames(), nil
	case kind == "hub" && slices.Contains(o.replicaNames(), "hub-"+name):
		return []string{"hub-" + name}, nil
	case kind == "hub":
		return nil, fmt.Errorf("there is no %s; this lab has %s", target, span(numbered("hub/%d", o.HubReplicas)))
	case target == pushTarget && o.ApplicationSets:
		return []string{argoCDControllerName("hub")}, nil
	case target == pushTarget:
		return nil, fmt.Errorf("%s needs a lab that was started with --applicationsets", target)
	case target == etcdName:
		return []string{etcdName}, nil
	case kind == "apiserver" && (name == "hub" || slices.Contains(o.spokeNames(), name)):
		return []string{apiServerName(name)}, nil
	case kind != "agent" && kind != "apiserver" || name == "":
		return nil, fmt.Errorf("%q is no process; name hub, hub/N, agent/CLUSTER, apiserver/hub, apiserver/CLUSTER, etcd or argocd/hub", target)
	case slices.Contains(o.spokeNames(), name):
		return []string{agentName(name)}, nil
	case slices.Contains(o.simulatedNames(), name):
		return nil, fmt.Errorf("%s is simulated and has no process of its own; cut and heal it to make it reconnect", name)
	}
	return nil, o.noSuchCluster(name)
}

func (o Options) noSuchCluster(name string) error {
	var spans []string
	for _, names := range [][]string{o.spokeNames(), o.simulatedNames()} {
		if len(names) > 0 {
			spans = append(spans, span(names))
		}
	}
	if len(spans) == 0 {
		spans = []string{"none"}
	}
	return fmt.Errorf("there is no cluster %q; this lab has %s", name, strings.Join(spans, " and "))
}

func span(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return names[0] + " to " + names[len(names)-1]
}
