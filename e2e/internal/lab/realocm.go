package lab

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/ocm"
)

func (s *supervisor) realOCM() ocm.Real {
	return ocm.Real{Bin: s.OCMBin, CertLifetime: s.CertLifetime, Ports: &s.ports}
}

// forOCM makes an administrator of the cluster for OCM's own programs.
func (c *cluster) forOCM(user string) (ocm.RealCluster, error) {
	kubeconfig, err := c.kubeconfigFor(user, "", administrators)
	return ocm.RealCluster{Name: c.name, Config: c.config, Kubeconfig: kubeconfig, Dir: c.dir}, err
}

func (s *supervisor) startRealOCMHub(ctx context.Context) error {
	hub, err := s.hub.forOCM("ocm-hub")
	if err != nil {
		return err
	}
	controllers, err := s.realOCM().Hub(ctx, hub)
	for _, controller := range controllers {
		err = errors.Join(err, s.run(controller))
	}
	return err
}

// joinRealOCM starts OCM's own agents on a spoke. They keep to the address that they bootstrap from, spoke.hubAPI.
func (s *supervisor) joinRealOCM(ctx context.Context, spoke *spoke, labels map[string]string) error {
	bootstrap, err := s.hub.configFor(ocm.BootstrapUser)
	if err != nil {
		return err
	}
	bootstrap.Host = "https://" + spoke.hubAPI.Address()
	bootstrapPath := spoke.path("bootstrap.kubeconfig")
	cluster, adminErr := spoke.forOCM("klusterlet")
	workPath, workErr := spoke.kubeconfigFor(ocm.WorkAgentUser, "")
	if err := errors.Join(adminErr, workErr, s.hub.writeKubeconfig(bootstrapPath, bootstrap, "")); err != nil {
		return err
	}
	klusterlet, err := s.realOCM().Join(ctx, s.hub.config, cluster, labels, bootstrapPath, workPath)
	if err != nil {
		return err
	}
	if err := s.run(klusterlet.Registration); err != nil {
		return err
	}
	if err := s.await(ctx, klusterlet.Registration.Name, s.isAvailable(spoke.name)); err != nil {
		return err
	}
	s.progress("%s: OCM has registered it", spoke.name)
	return s.run(klusterlet.Work)
}

func (s *supervisor) isAvailable(name string) func(context.Context) error {
	return func(ctx context.Context) error {
		var cluster clusterv1.ManagedCluster
		if err := s.hub.client.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable) {
			return fmt.Errorf("ManagedCluster %s is not available", name)
		}
		return nil
	}
}
