package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// erringImage is ready, and answers every request with 500.
	erringImage = "http-500"

	requestIDHeader = "X-Request-Id"
	requestTimeout  = 30 * time.Second
)

var errNoService = errors.New("no such Service")

// An endpoint is a container behind a Service's port.
type endpoint struct {
	pod       *corev1.Pod
	container *corev1.Container
}

// serveTunnel stands in for the cluster's DNS and kube-proxy. It answers in a Pod's name and never dials anything.
func (n *Node) serveTunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		http.Error(w, "This is a CONNECT proxy: use curl --proxytunnel.", http.StatusMethodNotAllowed)
		return
	}
	endpoints, err := n.endpoints(r.Context(), r.Host)
	if err != nil {
		n.opts.Log.Info("Refused a connection", "service", r.Host, "reason", err.Error())
		status := http.StatusServiceUnavailable
		if errors.Is(err, errNoService) {
			status = http.StatusNotFound
		}
		http.Error(w, err.Error(), status)
		return
	}
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	// The client may go at any time, and then nobody needs an answer.
	_ = conn.SetDeadline(time.Now().Add(requestTimeout))
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	if request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(buffer, http.DefaultMaxHeaderBytes))); err == nil {
		_ = n.answer(endpoints[rand.IntN(len(endpoints))], request).Write(conn) //nolint:bodyclose // Write closes it
	}
}

// endpoints takes SERVICE.NAMESPACE[.svc[.cluster.local]]:PORT, and returns at least one or an error.
// It reads no cache, which could be behind what made Argo CD call the app healthy.
func (n *Node) endpoints(ctx context.Context, address string) ([]endpoint, error) {
	host, port, _ := net.SplitHostPort(address)
	name, rest, _ := strings.Cut(strings.TrimSuffix(host, "."), ".")
	namespace, domain, _ := strings.Cut(rest, ".")
	if name == "" || namespace == "" || !slices.Contains([]string{"", "svc", "svc.cluster.local"}, domain) {
		return nil, errNoService
	}
	service, err := n.client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errNoService
	} else if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return strconv.Itoa(int(p.Port)) == port && p.Protocol == corev1.ProtocolTCP
	})
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName || len(service.Spec.Selector) == 0:
		return nil, errors.New("the Service selects no Pods")
	case i < 0:
		return nil, fmt.Errorf("the Service has no TCP port %s", port)
	}
	pods, err := n.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(service.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	var endpoints []endpoint
	for p := range pods.Items {
		pod := &pods.Items[p]
		if container := listener(pod, service.Spec.Ports[i].TargetPort); container != nil && serving(pod) {
			endpoints = append(endpoints, endpoint{pod, container})
		}
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no ready Pod is behind that port")
	}
	return endpoints, nil
}

func serving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// listener returns the container that declares a port. A number need not be declared, and then is the first container's.
func listener(pod *corev1.Pod, target intstr.IntOrString) *corev1.Container {
	for i, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if target == intstr.FromInt32(port.ContainerPort) || target == intstr.FromString(port.Name) {
				return &pod.Spec.Containers[i]
			}
		}
	}
	if target.Type == intstr.String {
		return nil
	}
	return &pod.Spec.Containers[0]
}

// answer logs a request, and returns what the container's image stands for.
func (n *Node) answer(at endpoint, r *http.Request) *http.Response {
	status, id := http.StatusOK, r.Header.Get(requestIDHeader)
	if strings.Contains(at.container.Image, erringImage) {
		status = http.StatusInternalServerError
	}
	n.opts.Log.Info("Answered a request", "service", r.Host, "pod", at.pod.Name, "path", r.RequestURI, "status", status, "requestID", id)
	n.appendLog(at, fmt.Sprintf("%s %s %d request-id=%s\n", r.Method, r.RequestURI, status, id))
	body := at.container.Image + "\n"
	return &http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Request: r, Close: true,
		Header:        http.Header{"Content-Type": {"text/plain"}, requestIDHeader: {id}},
		ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body)),
	}
}
