package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/testr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/toolcache"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server) }

// cluster is a running Node under the real workload controllers, and a namespace.
type cluster struct {
	client.Client
	t         *testing.T
	node      *Node
	namespace string
	started   chan *process
	stop      func()
}

func newCluster(t *testing.T) *cluster {
	api, err := client.New(server.Config, client.Options{})
	must(t, err)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	must(t, api.Create(t.Context(), namespace))
	c := &cluster{Client: client.NewNamespacedClient(api, namespace.Name), t: t, namespace: namespace.Name, started: make(chan *process, 100)}
	services, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	c.node = New(Options{
		Services: services,
		Config:   server.Config,
		Dir:      t.TempDir(),
		Programs: map[string]string{"/" + c.namespace: "/host/agent"},
		Start:    c.start,
		Log:      testr.New(t),
	})
	startControllers(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- c.node.Run(ctx) }()
	c.stop = sync.OnceFunc(func() {
		cancel()
		must(t, <-done)
	})
	t.Cleanup(c.stop)
	return c
}

func startControllers(t *testing.T) {
	path, err := toolcache.Bin("kube-controller-manager")
	must(t, err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(kubeconfig, server.Env.KubeConfig, 0o600))
	cmd := exec.CommandContext(t.Context(), path, "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=deployment-controller,replicaset-controller,job-controller")
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *cluster) create(objects ...client.Object) {
	c.t.Helper()
	for _, object := range objects {
		must(c.t, c.Create(c.t.Context(), object))
	}
}

// await reads an object until it is as wanted.
func (c *cluster) await(object client.Object, want func() bool) {
	c.t.Helper()
	apitest.Eventually(c.t, func() error {
		if err := c.Get(c.t.Context(), client.ObjectKeyFromObject(object), object); err != nil || want() {
			return err
		}
		return fmt.Errorf("not as wanted: %v", object)
	})
}

// awaitPod waits until an app has one Pod, whose container is as wanted.
func (c *cluster) awaitPod(app string, want func(corev1.ContainerStatus) bool) *corev1.Pod {
	c.t.Helper()
	var pods corev1.PodList
	apitest.Eventually(c.t, func() error {
		if err := c.List(c.t.Context(), &pods, client.MatchingLabels{"app": app}); err != nil {
			return err
		}
		if len(pods.Items) != 1 || len(pods.Items[0].Status.ContainerStatuses) != 1 || !want(pods.Items[0].Status.ContainerStatuses[0]) {
			return fmt.Errorf("the Pods of %s are not as wanted: %v", app, pods.Items)
		}
		return nil
	})
	return &pods.Items[0]
}

func (c *cluster) nextProcess() *process {
	c.t.Helper()
	apitest.Eventually(c.t, func() error {
		if len(c.started) == 0 {
			return errors.New("no process was started")
		}
		return nil
	})
	return <-c.started
}

// process serves its readiness on --health until it is stopped.
type process struct {
	Process
	listener net.Listener
	ready    atomic.Bool
	stopped  atomic.Bool
	// lingers makes Stop leave the process running, as in a slow shutdown.
	lingers atomic.Bool
}

func (c *cluster) start(spec Process) (Running, error) {
	p := &process{Process: spec}
	var err error
	if p.listener, err = net.Listen("tcp", value(p.Args, "--health")); err != nil {
		return nil, err
	}
	c.started <- p
	return p, nil
}

func (p *process) Wait() error {
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" || !p.ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})}
	defer server.Close()
	return server.Serve(p.listener)
}

func (p *process) Stop() {
	if p.stopped.Store(true); !p.lingers.Load() {
		p.exit()
	}
}

func (p *process) exit() { p.listener.Close() }

// value finds name=value in a list.
func value(list []string, name string) string {
	for _, entry := range list {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
