package node

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func field(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

func TestTranslate(t *testing.T) {
	h := host{
		path:       "/host/agent",
		kubeconfig: "/tmp/pod/kubeconfig",
		mounts:     map[string]string{"/tmp": "/tmp/pod/scratch", "/etc/a": "/tmp/pod/a", "/etc/a/b": "/tmp/pod/b"},
		addresses:  map[int32]string{8081: "127.0.0.1:40001"},
		rewrite:    strings.NewReplacer("hub.example", "relay").Replace,
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: "agent-5d9-x", Namespace: "addons", Labels: map[string]string{"pod-template-hash": "5d9", "app": "tow"},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "agent-5d9", Controller: new(true)}},
	}}
	c := &corev1.Container{Command: []string{"/agent", "run"}, Env: []corev1.EnvVar{
		field("NS", "metadata.namespace"),
		field("APP", "metadata.labels['app']"),
		{Name: "DIR", Value: "/etc/a/$(NS)"},
		{Name: "HUB", Value: "hub.example"},
	}}
	want := Process{Name: "agent", Pod: "agent-5d9-x", Path: "/host/agent", Args: []string{"run"}, Env: []string{
		"HOSTNAME=agent-5d9-x", "NS=addons", "APP=tow", "DIR=/tmp/pod/a/addons", "HUB=relay", "KUBECONFIG=/tmp/pod/kubeconfig",
	}}
	for _, arg := range [][2]string{
		{"--health=:8081", "--health=127.0.0.1:40001"},
		{"0.0.0.0:8081", "127.0.0.1:40001"},
		{"--other=:80810", "--other=:80810"},
		{"--hub=hub.example:8081", "--hub=relay:8081"},
		{"--files=/etc/a/x,/etc/a/b/y", "--files=/tmp/pod/a/x,/tmp/pod/b/y"},
		{"--near=/etc/ab", "--near=/etc/ab"},
		{"--dir=$(DIR)", "--dir=/tmp/pod/a/addons"},
		{"$$(NS) $(UNSET) $(NS)", "$(NS) $(UNSET) addons"},
	} {
		c.Args, want.Args = append(c.Args, arg[0]), append(want.Args, arg[1])
	}
	got, err := h.translate(pod, c)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	c.Env = []corev1.EnvVar{{Name: "KEY", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{}}}}
	if _, err := h.translate(pod, c); err == nil || !strings.Contains(err.Error(), "env KEY") {
		t.Errorf("an unsupported source gave %v, want an error that names the variable", err)
	}
}

func TestImageID(t *testing.T) {
	if got, want := imageID("example.com:5000/app:v1@sha256:abc"), "example.com:5000/app@sha256:abc"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := imageID("example.com:5000/app"); !strings.HasPrefix(got, "example.com:5000/app@sha256:") {
		t.Errorf("the port was taken for a tag: %s", got)
	}
	if imageID("app:v1") == imageID("app:v2") {
		t.Error("two tags have one digest")
	}
}
