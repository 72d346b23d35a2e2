package node

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// keptRequests bounds a container's log.
const keptRequests = 1000

// kubeletAPI is the part of a kubelet's server that `kubectl logs` reaches.
func (n *Node) kubeletAPI() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.serveLog)
	return routes
}

func (n *Node) serveLog(w http.ResponseWriter, r *http.Request) {
	pod, err := n.pods.Pods(r.PathValue("namespace")).Get(r.PathValue("pod"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == r.PathValue("container") })
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	lines := n.log(endpoint{pod, &containers[i]})
	if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil && tail >= 0 {
		lines = lines[max(0, len(lines)-tail):]
	}
	if r.FormValue("timestamps") == "true" { // lines keep no time of their own
		for i, line := range lines {
			lines[i] = pod.CreationTimestamp.UTC().Format(time.RFC3339) + " " + line
		}
	}
	text := strings.Join(lines, "")
	if limit, err := strconv.Atoi(r.FormValue("limitBytes")); err == nil && limit > 0 {
		text = text[:min(limit, len(text))]
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, text) // the reader may have gone
}

func (n *Node) log(of endpoint) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := logOf(of.container.Image)
	if w := n.workers[of.pod.UID]; w != nil {
		lines = append(lines, w.requests[of.container.Name]...)
	}
	return lines
}

func (n *Node) appendLog(of endpoint, line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.workers[of.pod.UID]; w != nil {
		lines := append(w.requests[of.container.Name], line)
		w.requests[of.container.Name] = lines[max(0, len(lines)-keptRequests):]
	}
}

// logOf returns the lines that an image stands for.
func logOf(image string) []string {
	outcome := "ready"
	switch {
	case strings.Contains(image, neverReadyImage):
		outcome = "waiting to become ready"
	case strings.Contains(image, failedImage):
		outcome = "fatal: exiting with status 1"
	}
	return []string{"starting " + image + "\n", outcome + "\n"}
}
