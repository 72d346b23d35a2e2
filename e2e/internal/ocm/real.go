package ocm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
)

const (
	// BootstrapUser is who a real klusterlet is to the hub until it has a certificate of its own.
	BootstrapUser = "ocm-bootstrap"

	hubNamespace = "open-cluster-management-hub"
)

// Real describes OCM's own programs, v1.3 or later, as processes in place of the stand-ins.
//
// The hub's controller manager must sign client certificates with a CA that its API server trusts. OCM's webhooks
// cannot be kept to loopback and do not run, so a taint has no timeAdded. Of the intervals only the cluster's
// Lease can be set: a certificate that lasts under 25 minutes may expire before it is renewed.
type Real struct {
	// Bin is the folder that has the Programs.
	Bin          string
	CertLifetime time.Duration
	Ports        *ports.Pool
}

// Programs names what Real runs.
func Programs() []string { return []string{"addon", "placement", "registration", "work"} }

// RealCluster is an API server that real programs run against.
type RealCluster struct {
	Name string
	// Config and Kubeconfig are an administrator's.
	Config     *rest.Config
	Kubeconfig string
	// Dir takes the programs' files.
	Dir string
}

// Hub prepares the hub, and returns its controllers.
func (r Real) Hub(ctx context.Context, hub RealCluster) ([]process.Command, error) {
	bootstrap := grant("open-cluster-management:bootstrap", user(BootstrapUser),
		allow(certificatesv1.GroupName, "certificatesigningrequests", "create get list watch"),
		allow(clusterv1.GroupName, "managedclusters", "get list watch create update"))
	if err := createOn(ctx, hub.Config, append(bootstrap, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: hubNamespace}})...); err != nil {
		return nil, err
	}
	return r.commands(hub, hubNamespace,
		[]string{"registration", "controller", "--feature-gates=ManagedClusterAutoApproval=true", "--auto-approved-csr-users=" + BootstrapUser},
		[]string{"placement", "controller"},
		[]string{"addon", "manager"})
}

// RealKlusterlet is a spoke's two agents. Work cannot start until the cluster is available, since it reads
// the credentials that Registration writes on joining.
type RealKlusterlet struct{ Registration, Work process.Command }

// Join adds an accepted cluster to the hub, prepares the spoke, and returns its agents. The kubeconfigs are those of
// BootstrapUser on the hub, at the address that the agents will keep to, and of WorkAgentUser on the spoke.
func (r Real) Join(ctx context.Context, hub *rest.Config, spoke RealCluster, labels map[string]string, bootstrapKubeconfig, workKubeconfig string) (RealKlusterlet, error) {
	pace := paceFor(r.CertLifetime)
	cluster := acceptedCluster(spoke.Name, labels)
	cluster.Spec.LeaseDurationSeconds = int32(pace.leaseRenewal.Seconds())
	if err := createOn(ctx, hub, cluster); err != nil {
		return RealKlusterlet{}, err
	}
	if err := createOn(ctx, spoke.Config, spokeFixtures()...); err != nil {
		return RealKlusterlet{}, err
	}
	identity := filepath.Join(spoke.Dir, "klusterlet")
	name, id := "--spoke-cluster-name="+spoke.Name, "--agent-id="+agentID
	agents, err := r.commands(spoke, agentNamespace,
		[]string{
			"registration", "agent", name, id, "--bootstrap-kubeconfig=" + bootstrapKubeconfig, "--hub-kubeconfig-dir=" + identity,
			"--cluster-healthcheck-period=" + pace.leaseRenewal.String(),
		},
		[]string{
			"work", "agent", name, id, "--spoke-kubeconfig=" + workKubeconfig,
			"--workload-source-driver=kube", "--workload-source-config=" + filepath.Join(identity, "kubeconfig"),
		})
	if err != nil {
		return RealKlusterlet{}, err
	}
	return RealKlusterlet{agents[0], agents[1]}, os.MkdirAll(identity, 0o700)
}

// commands completes command lines that each start with a program's name.
func (r Real) commands(on RealCluster, namespace string, lines ...[]string) ([]process.Command, error) {
	listen, err := r.Ports.Take(len(lines))
	if err != nil {
		return nil, err
	}
	commands := make([]process.Command, len(lines))
	for i, line := range lines {
		commands[i] = process.Command{
			Name: fmt.Sprintf("ocm-%s-%s", line[0], on.Name),
			Path: filepath.Join(r.Bin, line[0]),
			Args: append(line[1:],
				"--kubeconfig="+on.Kubeconfig, "--namespace="+namespace, "--disable-leader-election", "--listen="+ports.Address(listen[i])),
			Env: []string{"TMPDIR=" + on.Dir}, // each leaves a serving key there
		}
	}
	return commands, nil
}

func createOn(ctx context.Context, cfg *rest.Config, objects ...client.Object) error {
	c, err := client.New(unthrottled(cfg), client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	return create(ctx, c, objects...)
}
