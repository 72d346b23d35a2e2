package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"towline.io/towline/api/v1alpha1"
)

func (s *supervisor) start() error {
	ctx, cancel := context.WithTimeout(s.life, s.patience())
	defer cancel()
	if err := s.plan(ctx); err != nil {
		return err
	}
	s.progress("starting a hub, %d real and %d simulated spokes in %s", s.Spokes, s.Simulated, s.dir)
	if err := s.startEtcd(ctx); err != nil {
		return err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	hubReady := make(chan struct{})
	group.Go(func() error { return s.startArgoCDServices(groupCtx) })
	group.Go(func() error {
		if err := s.startHubCluster(groupCtx); err != nil {
			return err
		}
		close(hubReady)
		group.Go(func() error { return s.startSimulated(groupCtx) })
		group.Go(func() error { return s.startHubArgoCD(groupCtx) })
		return s.startTowline(groupCtx)
	})
	for _, spoke := range s.spokes {
		group.Go(func() error { return s.startSpoke(groupCtx, spoke, hubReady) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := s.awaitFleet(ctx); err != nil {
		return err
	}
	return s.takeOrders()
}

// plan settles every address and credential, so that the parts can then start in any order.
func (s *supervisor) plan(ctx context.Context) (err error) {
	if s.programs, err = findPrograms(s.Options); err != nil {
		return err
	}
	if s.etcdPorts, err = s.ports.Take(2); err != nil {
		return err
	}
	if s.hub, err = s.planCluster("hub"); err != nil {
		return err
	}
	if err := errors.Join(s.planReplicas(), s.planArgoCD(), s.serveRepo(ctx)); err != nil {
		return err
	}
	for _, name := range s.spokeNames() {
		spoke, err := s.planSpoke(name)
		if err != nil {
			return err
		}
		s.spokes = append(s.spokes, spoke)
	}
	return nil
}

// awaitFleet returns once every cluster is connected and fresh.
func (s *supervisor) awaitFleet(ctx context.Context) error {
	names := slices.Concat(s.spokeNames(), s.simulatedNames())
	waiting, shown := names, 0
	err := s.await(ctx, s.replicas[0].name, func(ctx context.Context) error {
		var clusters v1alpha1.FleetClusterList
		if err := s.hub.client.List(ctx, &clusters); err != nil {
			return err
		}
		waiting = notFresh(names, clusters.Items)
		if fresh := len(names) - len(waiting); fresh > shown {
			s.progress("%d of %d clusters connected", fresh, len(names))
			shown = fresh
		}
		if len(waiting) > 0 {
			return fmt.Errorf("%d clusters are not connected and fresh, among them %s", len(waiting), waiting[0])
		}
		return nil
	})
	if err != nil && len(waiting) > 0 {
		if s.spoke(waiting[0]) == nil {
			return s.dir.explain(err, simulatorName)
		}
		return s.dir.explain(err, agentName(waiting[0]))
	}
	return err
}

func notFresh(names []string, clusters []v1alpha1.FleetCluster) []string {
	fresh := map[string]bool{}
	for _, c := range clusters {
		fresh[c.Name] = meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionConnected) &&
			meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionFresh)
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return fresh[name] })
}

// answers checks that a URL gives status 200.
func answers(c *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := c.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	}
}

// listens checks that an address takes connections.
func listens(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
