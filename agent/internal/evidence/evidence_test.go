package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/check"
	"towline.io/towline/internal/answer"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	planted = "hunter2"
	ordered = `{"source":{"repoURL":"https://me:` + planted + `@git.example.com/r","targetRevision":"main","helm":{"values":"` + planted + `"}}}`
	goodPod = `
metadata: {name: web, namespace: shop}
spec:
  volumes: [{name: tls, projected: {sources: [{secret: {name: tls}}]}}]
  containers: [{name: web, image: "web:1", env: [{name: A, value: ` + planted + `}], envFrom: [{configMapRef: {name: settings}}]}]
status: {phase: Running, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: web, imageID: "web@sha256:1"}]}`
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestNoLayerClaimsMoreThanWasSeen(t *testing.T) {
	for _, c := range []struct {
		name  string
		spoil func(*argo.Application, *workload)
		// want has the verdicts on source, sync, workload and response.
		want string
	}{
		{"all is well", func(*argo.Application, *workload) {}, "Proven Proven Proven Proven"},
		{"status of an earlier spec", func(a *argo.Application, _ *workload) {
			a.Status.Sync.ComparedTo = json.RawMessage(`{"source":{"path":"old"}}`)
		}, "Unproven Unproven Unproven Unproven"},
		{"Healthy beside a commit that does not render", func(a *argo.Application, _ *workload) {
			a.Status.Conditions = []argo.Condition{{Type: "ComparisonError", Message: planted}}
		}, "Failed Unproven Unproven Unproven"},
		{"OutOfSync", func(a *argo.Application, _ *workload) { a.Status.Sync.Status = "OutOfSync" }, "Proven Failed Unproven Unproven"},
		{"syncing", func(a *argo.Application, _ *workload) { a.Operation = &struct{}{} }, "Proven Unproven Unproven Unproven"},
		{"degraded", func(a *argo.Application, _ *workload) { a.Status.Health.Status = "Degraded" }, "Proven Proven Failed Proven"},
		{"Pods unseen", func(_ *argo.Application, w *workload) { *w = workload{unread: errors.New("no API")} }, "Proven Proven Unproven Proven"},
		{"no Pods", func(_ *argo.Application, w *workload) { w.pods = nil }, "Proven Proven Absent Proven"},
		{"no digest", func(_ *argo.Application, w *workload) { w.pods[0].Status.ContainerStatuses = nil }, "Proven Proven Unproven Proven"},
		{"not ready", func(_ *argo.Application, w *workload) { w.pods[0].Status.Conditions = nil }, "Proven Proven Unproven Proven"},
		{"an evicted Pod", func(_ *argo.Application, w *workload) {
			w.pods = append(w.pods, corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}})
		}, "Proven Proven Proven Proven"},
	} {
		app := parse[*argo.Application](t, fmt.Sprintf("{spec: %s, status: {health: {status: Healthy}, sync: {status: Synced, revision: abc, comparedTo: %[1]s}}}", ordered))
		w := workload{pods: []corev1.Pod{parse[corev1.Pod](t, goodPod)}}
		c.spoil(app, &w)
		fine, desired := answer.Proof{Verdict: answer.Proven}, json.RawMessage(ordered)
		layers := stack(fine, fine, proveSource(app, desired), proveSync(app, desired), proveWorkload(app, w), fine)
		if got := fmt.Sprintf("%s %s %s %s", layers[2].Verdict, layers[3].Verdict, layers[4].Verdict, layers[5].Verdict); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if text := fmt.Sprint(layers); strings.Contains(text, planted) {
			t.Errorf("%s: a secret is in %s", c.name, text)
		}
	}
}

func TestReferences(t *testing.T) {
	pod := parse[corev1.Pod](t, goodPod)
	if got := fmt.Sprint(references(pod.Spec.Volumes, pod.Spec.Containers)); got != "[ConfigMap/settings Secret/tls]" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyARequestToTheAppProvesAResponse(t *testing.T) {
	encode := func(c *pb.Check) []byte {
		data, err := proto.Marshal(c)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	http := encode(&pb.Check{Name: "up", Kind: &pb.Check_Http{Http: &pb.HTTPCheck{}}})
	query := encode(&pb.Check{Name: "rate", Kind: &pb.Check_Prometheus{Prometheus: &pb.PrometheusCheck{}}})
	run := func(_ context.Context, _ string, c *pb.Check) check.Result {
		return check.Result{Passed: c.GetName() != "bad"}
	}
	for i, c := range []struct {
		checks [][]byte
		want   answer.Verdict
	}{
		{nil, answer.Unproven}, {[][]byte{query}, answer.Unproven}, {[][]byte{query, http}, answer.Proven},
		{[][]byte{http, encode(&pb.Check{Name: "bad"})}, answer.Failed},
	} {
		if got := proveResponse(t.Context(), run, "shop", c.checks); got.Verdict != c.want {
			t.Errorf("case %d: got %+v, want %s", i, got, c.want)
		}
	}
}
