package lab

import (
	"context"
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/ports"
	"towline.io/towline/e2e/internal/process"
)

// argoCDServices are the parts of Argo CD that all clusters share.
type argoCDServices struct {
	redisPort, repoServerPort, repoServerMetricsPort int
	ready                                            chan struct{}
	// push starts the hub's application controller.
	push sync.Once
}

func (s *supervisor) planArgoCD() error {
	port, err := s.ports.Take(3)
	if err != nil {
		return err
	}
	s.argoCD = argoCDServices{
		redisPort: port[0], repoServerPort: port[1], repoServerMetricsPort: port[2],
		ready: make(chan struct{}),
	}
	return os.MkdirAll(s.dir.state("argocd", "tmp"), 0o700)
}

// argoCDCommand runs Argo CD's one binary in a role, with the folders that its image would have.
func (s *supervisor) argoCDCommand(name, role string, env []string, args ...string) process.Command {
	data := s.dir.state("argocd")
	return process.Command{
		Name: name,
		Path: s.programs["argocd"],
		Args: append(args, "--logformat=text"),
		Env: append(env,
			"ARGOCD_BINARY_NAME="+role,
			"ARGOCD_FAKE_IN_CLUSTER=true",
			"ARGOCD_GPG_ENABLED=false",
			"ARGOCD_TLS_DATA_PATH="+data,
			"ARGOCD_SSH_DATA_PATH="+data,
			"ARGOCD_GPG_DATA_PATH="+data,
			"ARGOCD_GNUPGHOME="+data,
			"ARGOCD_PLUGINSOCKFILEPATH="+data,
			"TMPDIR="+filepath.Join(data, "tmp"),
			// For helm, kustomize, and argocd as Git's credential helper.
			"PATH="+filepath.Dir(s.programs["argocd"])+string(os.PathListSeparator)+os.Getenv("PATH"),
		),
	}
}

func (s *supervisor) redisFlag() string { return "--redis=" + ports.Address(s.argoCD.redisPort) }

// hubRedisDB is the last database. The repo-server has the first, and each spoke that of its number.
func (s *supervisor) hubRedisDB() int { return s.Spokes + 1 }

func (s *supervisor) startArgoCDServices(ctx context.Context) error {
	if !s.needsArgoCD() {
		return nil
	}
	err := s.run(process.Command{Name: "redis", Path: s.programs["redis-server"], Args: []string{
		"--bind", "127.0.0.1",
		"--port", strconv.Itoa(s.argoCD.redisPort),
		"--databases", strconv.Itoa(s.hubRedisDB() + 1),
		"--dir", s.dir.state("argocd"),
		"--save", "",
	}})
	if err != nil {
		return err
	}
	if err := s.await(ctx, "redis", listens(ports.Address(s.argoCD.redisPort))); err != nil {
		return err
	}
	const name = "argocd-repo-server"
	err = s.run(s.argoCDCommand(name, name, []string{"ARGOCD_ASK_PASS_SOCK=" + s.dir.askPassSocket()},
		"--address=127.0.0.1",
		"--port="+strconv.Itoa(s.argoCD.repoServerPort),
		"--metrics-address=127.0.0.1",
		"--metrics-port="+strconv.Itoa(s.argoCD.repoServerMetricsPort),
		"--disable-tls",
		s.redisFlag(),
		"--revision-cache-expiration=1s",
	))
	if err != nil {
		return err
	}
	if err := s.await(ctx, name, listens(ports.Address(s.argoCD.repoServerPort))); err != nil {
		return err
	}
	close(s.argoCD.ready)
	return nil
}

func argoCDControllerName(cluster string) string { return "argocd-controller-" + cluster }

func argoCDSettings() []client.Object {
	settings := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: argoCDNamespace, Name: name, Labels: map[string]string{"app.kubernetes.io/part-of": "argocd"}}
	}
	return []client.Object{
		&corev1.ConfigMap{ObjectMeta: settings("argocd-cm")},
		&corev1.Secret{ObjectMeta: settings("argocd-secret"), StringData: map[string]string{"server.secretkey": rand.Text()}},
	}
}

func (s *supervisor) startArgoCDController(ctx context.Context, c *cluster, redisDB int, start func(process.Command) error) error {
	if err := c.create(ctx, argoCDSettings()...); err != nil {
		return err
	}
	const role = "argocd-application-controller"
	kubeconfig, err := c.kubeconfigFor(role, argoCDNamespace, administrators)
	if err != nil {
		return err
	}
	metricsPort, err := s.ports.Take(1)
	if err != nil {
		return err
	}
	if err := after(ctx, s.argoCD.ready); err != nil {
		return err
	}
	name := argoCDControllerName(c.name)
	err = start(s.argoCDCommand(name, role, []string{"KUBECONFIG=" + kubeconfig, "ARGOCD_SYNC_WAVE_DELAY=0"},
		"--namespace="+argoCDNamespace,
		"--repo-server="+ports.Address(s.argoCD.repoServerPort),
		"--repo-server-plaintext",
		s.redisFlag(),
		"--redisdb="+strconv.Itoa(redisDB),
		"--metrics-port="+strconv.Itoa(metricsPort[0]),
		"--persist-resource-health",
		"--app-resync=5",
		"--app-resync-jitter=0",
	))
	if err != nil {
		return err
	}
	return s.await(ctx, name, answers(http.DefaultClient, "http://"+ports.Address(metricsPort[0])+"/healthz"))
}
