package node

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
)

// get sends a request through the node's proxy, and describes the answer.
func (c *cluster) get(address, id string) string {
	c.t.Helper()
	conn, err := net.Dial("tcp", c.node.opts.Services.Addr().String())
	must(c.t, err)
	defer conn.Close()
	reader := bufio.NewReader(conn)
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	opened, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // the body is the tunnel
	must(c.t, err)
	if opened.StatusCode != http.StatusOK {
		return fmt.Sprint("refused ", opened.StatusCode)
	}
	fmt.Fprintf(conn, "GET /healthz HTTP/1.1\r\nHost: %s\r\nX-Request-Id: %s\r\n\r\n", address, id)
	response, err := http.ReadResponse(reader, nil)
	must(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c.t, err)
	return fmt.Sprint(response.StatusCode, " ", response.Header.Get(requestIDHeader), " ", strings.TrimSpace(string(body)))
}

func TestAServiceAnswersAsItsPodsImageSays(t *testing.T) {
	c := newCluster(t)
	orders := deployment("orders", "orders:v1")
	orders.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}}
	c.create(orders, &corev1.Service{ObjectMeta: named("orders"), Spec: corev1.ServiceSpec{
		Selector: orders.Spec.Template.Labels,
		Ports: []corev1.ServicePort{
			{Name: "named", Port: 80, TargetPort: intstr.FromString("web")},
			{Name: "undeclared", Port: 81},
			{Name: "misnamed", Port: 82, TargetPort: intstr.FromString("typo")},
		},
	}}, &corev1.Service{ObjectMeta: named("bare"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	expect := func(address, want string) {
		t.Helper()
		if got := c.get(fmt.Sprintf(address, c.namespace), "id-1"); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}

	pod := c.awaitPod("orders", isReady)
	expect("orders.%s.svc:80", "200 id-1 orders:v1")
	expect("orders.%s.svc.cluster.local:81", "200 id-1 orders:v1")
	expect("orders.%s.svc:82", "refused 503")
	expect("orders.%s.svc:83", "refused 503")
	expect("bare.%s.svc:80", "refused 503")
	expect("missing.%s.svc:80", "refused 404")
	expect("orders.%s.invalid:80", "refused 404")
	log, err := kubernetes.NewForConfigOrDie(server.Config).CoreV1().Pods(c.namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(t.Context())
	must(t, err)
	if got := strings.Count(string(log), "GET /healthz 200 request-id=id-1\n"); got != 2 {
		t.Errorf("the Pod logged %d requests, want 2:\n%s", got, log)
	}

	c.setImage(orders, "orders:http-500")
	c.awaitPod("orders", func(s corev1.ContainerStatus) bool { return s.Ready && s.Image == "orders:http-500" })
	expect("orders.%s.svc:80", "500 id-1 orders:http-500")

	c.setImage(orders, "orders:never-ready")
	c.awaitPod("orders", func(s corev1.ContainerStatus) bool { return s.Image == "orders:never-ready" })
	expect("orders.%s.svc:80", "refused 503")
}
