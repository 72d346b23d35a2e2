package lab

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"

	"towline.io/towline/e2e/internal/node"
	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
	"towline.io/towline/e2e/internal/relay"
)

// spoke is a real cluster, with its two ways to the hub.
type spoke struct {
	*cluster
	number int
	// link carries the agent's gRPC, and hubAPI the klusterlet's requests.
	link, hubAPI *relay.Relay
	// api starts Argo CD's API server.
	api sync.Once
}

func agentName(cluster string) string { return "agent-" + cluster }

func (s *supervisor) spoke(name string) *spoke {
	if i := slices.IndexFunc(s.spokes, func(sp *spoke) bool { return sp.name == name }); i >= 0 {
		return s.spokes[i]
	}
	return nil
}

func (s *supervisor) planSpoke(name string) (*spoke, error) {
	c, clusterErr := s.planCluster(name)
	link, linkErr := relay.Start(s.life, s.advertise)
	hubAPI, hubAPIErr := relay.Start(s.life, ports.Address(s.hub.port))
	return &spoke{cluster: c, number: len(s.spokes) + 1, link: link, hubAPI: hubAPI}, errors.Join(clusterErr, linkErr, hubAPIErr)
}

func (s *supervisor) startSpoke(ctx context.Context, spoke *spoke, hubReady <-chan struct{}) error {
	if err := s.startSpokeCluster(ctx, spoke); err != nil {
		return err
	}
	s.progress("%s: Kubernetes is ready", spoke.name)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := s.startArgoCDController(ctx, spoke.cluster, spoke.number, s.run); err != nil {
			return err
		}
		s.progress("%s: Argo CD is ready", spoke.name)
		return nil
	})
	group.Go(func() error {
		if err := after(ctx, hubReady); err != nil {
			return err
		}
		return s.joinSpoke(ctx, spoke)
	})
	group.Go(func() error { return s.startNode(spoke) })
	return group.Wait()
}

func (s *supervisor) startSpokeCluster(ctx context.Context, spoke *spoke) error {
	if err := s.startAPIServer(ctx, spoke.cluster); err != nil {
		return err
	}
	ocm, ocmErr := cachedCRDs("ocm", "*_appliedmanifestworks.crd.yaml", "*_clusterclaims.crd.yaml")
	argoCD, argoCDErr := cachedCRDs("argocd", "application-crd.yaml", "appproject-crd.yaml")
	if err := errors.Join(ocmErr, argoCDErr); err != nil {
		return err
	}
	if err := s.installCRDs(ctx, spoke.cluster, slices.Concat(ocm, argoCD)); err != nil {
		return err
	}
	if err := spoke.create(ctx, namespace(argoCDNamespace), namespace(agentNamespace)); err != nil {
		return err
	}
	return s.startControllerManager(spoke.cluster, "deployment-controller", "replicaset-controller", "job-controller")
}

// startNode runs the stand-in for the spoke's kubelet, which starts the agent once its Deployment arrives.
func (s *supervisor) startNode(spoke *spoke) error {
	services, err := net.Listen("tcp", ports.Address(0))
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.dir.path(spoke.name+".proxy"), []byte("http://"+services.Addr().String()+"\n"), 0o600); err != nil {
		return errors.Join(err, services.Close())
	}
	return s.standIn("node-"+spoke.name, func(ctx context.Context, log logr.Logger) error {
		return node.New(node.Options{
			Config:      spoke.config,
			ProgramHost: spoke.towlineHost(),
			Dir:         spoke.path("node"),
			Programs:    map[string]string{"/towline-agent": s.programs["towline-agent"]},
			Rewrite: func(arg string) string {
				if arg == "--hub="+s.advertise {
					return "--hub=" + spoke.link.Address()
				}
				return arg
			},
			Start: func(p node.Process) (node.Running, error) {
				// Added here, since an enrollment has one address for all its clusters, and a user's own would have none.
				args := append(p.Args, "--check-tunnel="+services.Addr().String())
				return s.runRestartable(process.Command{Name: agentName(spoke.name), Path: p.Path, Args: args, Env: p.Env})
			},
			Services: services,
			Log:      log,
		}).Run(ctx)
	})
}

func after(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
