package lab

import (
	"context"
	"net/http"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
	"towline.io/towline/e2e/internal/relay"
)

const (
	// hubUser names towline-hub in the audit log, and the ClusterRoleBinding from which it has its rights.
	hubUser = "towline-hub"
	// agentImage is never pulled: the node stand-in runs the agent that is beside this executable.
	agentImage = "towline.invalid/towline-agent:lab"
)

// replica is one towline-hub process.
type replica struct {
	name, address, healthAddress string
}

// planReplicas starts the balancer, whose address is the one that the hub advertises.
func (s *supervisor) planReplicas() error {
	var addresses []string
	for _, name := range s.replicaNames() {
		port, err := s.ports.Take(2)
		if err != nil {
			return err
		}
		r := replica{name: name, address: ports.Address(port[0]), healthAddress: ports.Address(port[1])}
		s.replicas, addresses = append(s.replicas, r), append(addresses, r.address)
	}
	balancer, err := relay.Start(s.life, addresses...)
	if err != nil {
		return err
	}
	s.advertise = balancer.Address()
	return nil
}

func (s *supervisor) startReplicas(ctx context.Context) error {
	kubeconfig, err := s.hub.kubeconfigFor(hubUser, hubNamespace)
	if err != nil {
		return err
	}
	// Unlike a member of system:masters, this user can be throttled, and have its rights taken away.
	err = s.hub.create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: hubUser},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: hubUser}},
	})
	if err != nil {
		return err
	}
	for _, r := range s.replicas {
		err := s.keepRunning(process.Command{Name: r.name, Path: s.programs["towline-hub"], Env: []string{"KUBECONFIG=" + kubeconfig}, Args: []string{
			"--namespace=" + hubNamespace,
			"--listen-address=" + r.address,
			"--advertise-address=" + s.advertise,
			"--health-address=" + r.healthAddress,
			"--agent-image=" + agentImage,
			"--agent-cert-lifetime=" + s.CertLifetime.String(),
		}})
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
