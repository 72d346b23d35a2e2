package lab

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"

	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
)

const etcdName = "etcd"

func apiServerName(cluster string) string { return "kube-apiserver-" + cluster }

func (s *supervisor) etcdURL() string { return "http://" + ports.Address(s.etcdPorts[0]) }

// startEtcd starts the store that all clusters share, each under its own prefix.
func (s *supervisor) startEtcd(ctx context.Context) error {
	peer := "http://" + ports.Address(s.etcdPorts[1])
	err := s.keep(process.Command{Name: etcdName, Path: s.programs["etcd"], Env: s.fleetEnv(), Args: []string{
		"--data-dir=" + s.dir.state("etcd"),
		"--listen-client-urls=" + s.etcdURL(),
		"--advertise-client-urls=" + s.etcdURL(),
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=default=" + peer,
		"--unsafe-no-fsync", // the data never outlives the lab
		"--quota-backend-bytes=" + strconv.FormatInt(8<<30, 10),
		"--watch-progress-notify-interval=5s",
		"--log-level=warn",
	}})
	if err != nil {
		return err
	}
	return s.awaitEtcd(ctx)
}

func (s *supervisor) awaitEtcd(ctx context.Context) error {
	return s.await(ctx, etcdName, answers(http.DefaultClient, s.etcdURL()+"/health"))
}

func (s *supervisor) startAPIServer(ctx context.Context, c *cluster, flags ...string) error {
	err := s.keep(process.Command{Name: apiServerName(c.name), Path: s.programs["kube-apiserver"], Env: s.fleetEnv(), Args: append([]string{
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(c.port),
		"--endpoint-reconciler-type=none",
		"--etcd-servers=" + s.etcdURL(),
		"--etcd-prefix=/" + c.name,
		"--tls-cert-file=" + c.path("serving.crt"),
		"--tls-private-key-file=" + c.path("serving.key"),
		"--client-ca-file=" + c.path("ca.crt"),
		// Nothing holds a certificate from this CA, but without one OCM's own programs fill their logs with errors.
		"--requestheader-client-ca-file=" + c.path("front-proxy.crt"),
		"--requestheader-username-headers=X-Remote-User",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("tokens.crt"),
		"--service-account-signing-key-file=" + c.path("tokens.key"),
		"--service-cluster-ip-range=10.96.0.0/16",
	}, flags...)})
	if err != nil {
		return err
	}
	return s.awaitAPIServer(ctx, c)
}

func (s *supervisor) awaitAPIServer(ctx context.Context, c *cluster) error {
	httpClient, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return err
	}
	return s.await(ctx, apiServerName(c.name), answers(httpClient, c.config.Host+"/readyz"))
}

// startControllerManager belongs after the CRDs: the garbage collector looks for new kinds only every 30 s.
func (s *supervisor) startControllerManager(c *cluster, controllers ...string) error {
	kubeconfig, err := c.kubeconfigFor("kube-controller-manager", "", administrators)
	if err != nil {
		return err
	}
	controllers = append(controllers, "garbage-collector-controller", "namespace-controller", "clusterrole-aggregation-controller")
	if c != s.hub || !s.large() { // the hub runs no Pod, and each cluster's namespace would cost a write
		controllers = append(controllers, "serviceaccount-controller")
	}
	return s.run(process.Command{Name: "kube-controller-manager-" + c.name, Path: s.programs["kube-controller-manager"], Args: []string{
		"--kubeconfig=" + kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
		"--cluster-signing-cert-file=" + c.path("ca.crt"),
		"--cluster-signing-key-file=" + c.path("ca.key"),
		"--controllers=" + strings.Join(controllers, ","),
	}})
}
