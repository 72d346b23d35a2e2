// Package node stands in for the scheduler and the kubelet, under the real Deployment and Job controllers.
//
// A container's state is chosen by its image: a reference that contains "never-ready" runs and never becomes
// ready, one that contains "failed" fails, and any other is ready or, in a Job, succeeds. The exception is a
// healthy container whose command is one of Options.Programs, which runs as a process on this machine.
//
// A ready container behind a Service answers 200, or 500 if its image's reference contains "http-500".
package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"towline.io/towline/e2e/internal/ports"
)

const (
	nodeName = "lab"
	loopback = "127.0.0.1"
)

// Options configure a Node.
type Options struct {
	// Config is an administrator's. Programs reach the same server, as their Pod's service account.
	Config *rest.Config
	// ProgramHost, if set, is the URL at which programs reach it.
	ProgramHost string
	// Dir holds a folder for each Pod that runs a program.
	Dir string
	// Programs maps the first word of a container's command, such as "/towline-agent", to a binary on this machine.
	Programs map[string]string
	// Rewrite, if set, has the last word on each of a program's arguments and environment values.
	Rewrite func(arg string) string
	// Start starts a program, and is called again for each restart.
	Start func(Process) (Running, error)
	// Services is where the node serves a CONNECT proxy to the cluster's Services. Run closes it.
	Services net.Listener
	Log      logr.Logger
}

// Process is a container, translated for this machine.
type Process struct {
	// Name is the Deployment's, or the Pod's if it belongs to none.
	Name string
	Pod  string
	Path string
	// Args leave out the program's own name.
	Args []string
	// Env is the container's whole environment, as NAME=value.
	Env []string
}

// Running is a process that has been started.
type Running interface {
	// Wait returns when the process has exited. It is called once.
	Wait() error
	// Stop sends SIGTERM, then SIGKILL after a grace.
	Stop()
}

// Node takes every Pod of one cluster.
type Node struct {
	opts       Options
	client     kubernetes.Interface
	pods       corelisters.PodLister
	secrets    corelisters.SecretLister
	configMaps corelisters.ConfigMapLister
	ports      ports.Pool

	mu      sync.Mutex
	workers map[types.UID]*worker
}

// New returns a Node that does nothing until it is run.
func New(opts Options) *Node {
	if opts.Rewrite == nil {
		opts.Rewrite = func(arg string) string { return arg }
	}
	return &Node{opts: opts, workers: map[types.UID]*worker{}}
}

// Address returns the loopback address that stands for a container port of a Pod that runs a program.
// It stays the same when the program restarts.
func (n *Node) Address(pod types.NamespacedName, port int32) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		if address, ok := w.addresses[port]; ok && w.name == pod {
			return address, true
		}
	}
	return "", false
}

// Run serves Pods until ctx ends, and returns once every program has stopped.
func (n *Node) Run(ctx context.Context) error {
	defer n.ports.Close()
	defer n.opts.Services.Close()
	// The API server does not verify a kubelet's certificate unless it is told to.
	kubelet := httptest.NewUnstartedServer(n.kubeletAPI())
	defer kubelet.Close()
	if err := n.register(ctx, kubelet.Listener.Addr().(*net.TCPAddr).Port); err != nil {
		return err
	}
	pods := coreinformers.NewPodInformer(n.client, metav1.NamespaceAll, 0, cache.Indexers{})
	secrets := coreinformers.NewSecretInformer(n.client, metav1.NamespaceAll, 0, cache.Indexers{})
	configMaps := coreinformers.NewConfigMapInformer(n.client, metav1.NamespaceAll, 0, cache.Indexers{})
	n.pods = corelisters.NewPodLister(pods.GetIndexer())
	n.secrets = corelisters.NewSecretLister(secrets.GetIndexer())
	n.configMaps = corelisters.NewConfigMapLister(configMaps.GetIndexer())
	kubelet.StartTLS()
	tunnel := &http.Server{Handler: http.HandlerFunc(n.serveTunnel), ReadHeaderTimeout: requestTimeout}
	defer tunnel.Close()
	go func() { _ = tunnel.Serve(n.opts.Services) }() // it ends when it is closed

	// An informer returns only after its handlers have, so no worker is added once the informers are done.
	var informers, workers sync.WaitGroup
	_, podsErr := pods.AddEventHandler(onChange(func() { n.assignWorkers(ctx, &workers) }))
	_, secretsErr := secrets.AddEventHandler(onChange(n.wakeWorkers))
	_, configMapsErr := configMaps.AddEventHandler(onChange(n.wakeWorkers))
	if err := errors.Join(podsErr, secretsErr, configMapsErr); err != nil {
		return err
	}
	informers.Go(func() { secrets.RunWithContext(ctx) })
	informers.Go(func() { configMaps.RunWithContext(ctx) })
	// Until these are read, an optional volume would pass for absent.
	if cache.WaitForCacheSync(ctx.Done(), secrets.HasSynced, configMaps.HasSynced) {
		pods.RunWithContext(ctx)
	}
	informers.Wait()
	workers.Wait()
	return nil
}

// register creates the Node object, without which the controller manager collects its Pods as orphans.
func (n *Node) register(ctx context.Context, kubeletPort int) (err error) {
	config := rest.CopyConfig(n.opts.Config)
	config.QPS = -1
	if n.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}
	node.Status = corev1.NodeStatus{
		Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(kubeletPort)}},
	}
	_, err = n.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = n.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("register the node: %w", err)
	}
	return nil
}

// assignWorkers gives each Pod a worker, and has every worker look at its Pod again.
func (n *Node) assignWorkers(ctx context.Context, running *sync.WaitGroup) {
	defer n.wakeWorkers()
	n.mu.Lock()
	defer n.mu.Unlock()
	pods, _ := n.pods.List(labels.Everything()) // a cache's List cannot fail
	for _, pod := range pods {
		if n.workers[pod.UID] != nil {
			continue
		}
		w := newWorker(n, pod)
		n.workers[pod.UID] = w
		running.Go(func() {
			w.run(ctx)
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.workers, pod.UID)
		})
	}
}

func (n *Node) wakeWorkers() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, w := range n.workers {
		w.wake()
	}
}

func onChange(f func()) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { f() },
		UpdateFunc: func(_, _ any) { f() },
		DeleteFunc: func(any) { f() },
	}
}
