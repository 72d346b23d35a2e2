package lab

import (
	"context"
	"log/slog"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
	"towline.io/towline/e2e/internal/relay"
)

// replica is one towline-hub process.
type replica struct {
	name, address, healthAddress, metricsAddress, pprofAddress string
}

// planReplicas starts the balancer, whose address is the one that the hub advertises.
func (s *supervisor) planReplicas() error {
	var addresses []string
	for _, name := range s.replicaNames() {
		port, err := s.ports.Take(4)
		if err != nil {
			return err
		}
		r := replica{name: name, address: ports.Address(port[0]), healthAddress: ports.Address(port[1]), metricsAddress: ports.Address(port[2])}
		r.pprofAddress = ports.Address(port[3])
		s.replicas, addresses = append(s.replicas, r), append(addresses, r.address)
	}
	balancer, err := relay.Start(s.life, addresses...)
	if err != nil {
		return err
	}
	s.advertise = balancer.Address()
	return nil
}

// startTowline takes the two steps of an installation, and runs the hub's replicas in the kubelet's place.
func (s *supervisor) startTowline(ctx context.Context) error {
	if err := s.installChart(ctx); err != nil {
		return err
	}
	err := s.hub.create(ctx, &v1alpha1.FleetEnrollment{
		ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: enrollmentName},
		Spec: v1alpha1.FleetEnrollmentSpec{
			PlacementRef: v1alpha1.PlacementRef{Name: enrollmentName},
			ArgoCD:       v1alpha1.ArgoCD{Namespace: argoCDNamespace},
		},
	})
	if err != nil {
		return err
	}
	return s.startReplicas(ctx)
}

func (s *supervisor) startReplicas(ctx context.Context) error {
	kubeconfig, err := s.hubKubeconfig(ctx)
	if err != nil {
		return err
	}
	installed, err := s.hubCommand(ctx)
	if err != nil {
		return err
	}
	for _, r := range s.replicas {
		last := installed
		err := s.keepRunning(func() process.Command {
			if current, err := s.hubCommand(s.life); err != nil {
				slog.Info("keeping the last arguments", "name", r.name, "error", err)
			} else {
				last = current
			}
			return process.Command{
				Name: r.name, Path: s.programs["towline-hub"], Env: slices.Concat(last.Env, []string{"KUBECONFIG=" + kubeconfig}),
				Args: slices.Concat(last.Args, []string{
					"--listen-address=" + r.address, "--health-address=" + r.healthAddress, "--metrics-address=" + r.metricsAddress,
					"--pprof-address=" + r.pprofAddress,
				}),
			}
		})
		if err != nil {
			return err
		}
	}
	for _, r := range s.replicas {
		if err := s.await(ctx, r.name, answers(http.DefaultClient, "http://"+r.healthAddress+"/readyz")); err != nil {
			return err
		}
	}
	s.progress("hub: Towline is ready")
	return nil
}
