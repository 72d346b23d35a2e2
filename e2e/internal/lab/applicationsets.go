package lab

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/e2e/internal/ports"
)

const (
	applicationSetController = "argocd-applicationset-controller"
	argoCDServer             = "argocd-server"
	// pushTarget names the hub's own application controller in an order.
	pushTarget = "argocd/hub"
)

// startHubArgoCD runs the hub's Argo CD as the pull model has it: with no application controller.
func (s *supervisor) startHubArgoCD(ctx context.Context) error {
	if !s.ApplicationSets {
		return nil
	}
	if err := after(ctx, s.argoCD.ready); err != nil {
		return err
	}
	port, err := s.ports.Take(3)
	if err != nil {
		return err
	}
	webhook, server := ports.Address(port[0]), ports.Address(port[1])
	if err := errors.Join(s.startApplicationSetController(webhook), s.startArgoCDServer(argoCDServer, s.hub, s.hubRedisDB(), port[1], port[2], "--insecure", "--disable-auth")); err != nil {
		return err
	}
	if err := s.await(ctx, argoCDServer, answers(http.DefaultClient, "http://"+server+"/healthz")); err != nil {
		return err
	}
	if err := s.await(ctx, applicationSetController, listens(webhook)); err != nil {
		return err
	}
	s.progress("hub: Argo CD is ready")
	return errors.Join(
		os.WriteFile(s.dir.path("argocd.address"), []byte(server+"\n"), 0o644),
		os.WriteFile(s.dir.path("webhook.url"), []byte("http://"+webhook+"/api/webhook\n"), 0o644),
	)
}

func (s *supervisor) startApplicationSetController(webhook string) error {
	const name = applicationSetController
	kubeconfig, err := s.hub.kubeconfigFor("system:serviceaccount:"+argoCDNamespace+":"+name, argoCDNamespace, "system:serviceaccounts:"+argoCDNamespace)
	if err != nil {
		return err
	}
	return s.keepFenced(s.argoCDCommand(name, name, []string{"KUBECONFIG=" + kubeconfig},
		"--namespace="+argoCDNamespace,
		"--metrics-addr=0",
		"--probe-addr=0",
		"--webhook-addr="+webhook,
		"--argocd-repo-server="+ports.Address(s.argoCD.repoServerPort),
		"--repo-server-plaintext",
		"--enable-progressive-syncs",
	))
}

func (s *supervisor) startArgoCDServer(name string, c *cluster, redisDB, port, metricsPort int, flags ...string) error {
	kubeconfig, err := c.kubeconfigFor(argoCDServer, argoCDNamespace, administrators)
	if err != nil {
		return err
	}
	return s.keepFenced(s.argoCDCommand(name, argoCDServer, []string{"KUBECONFIG=" + kubeconfig}, append(flags,
		"--namespace="+argoCDNamespace,
		"--address=127.0.0.1",
		"--port="+strconv.Itoa(port),
		"--metrics-port="+strconv.Itoa(metricsPort),
		"--repo-server="+ports.Address(s.argoCD.repoServerPort),
		"--repo-server-plaintext",
		s.redisFlag(),
		"--redisdb="+strconv.Itoa(redisDB),
	)...))
}

// startPushing starts the hub's application controller, unless it has run before.
func (s *supervisor) startPushing(ctx context.Context) (err error) {
	s.argoCD.push.Do(func() { err = s.startArgoCDController(ctx, s.hub, s.hubRedisDB(), s.keepFenced) })
	return err
}

// hubArgoCDObjects give the ApplicationSet controller the rights that Argo CD installs it with, which do not reach a
// PlacementDecision, and bind every cluster to its namespace.
func hubArgoCDObjects() []client.Object {
	meta := metav1.ObjectMeta{Namespace: argoCDNamespace, Name: applicationSetController, Labels: map[string]string{
		"app.kubernetes.io/name":      applicationSetController,
		"app.kubernetes.io/component": "applicationset-controller",
		"app.kubernetes.io/part-of":   "argocd",
	}}
	argoCD, core := []string{"argoproj.io"}, []string{""}
	read, all := []string{"get", "list", "watch"}, []string{rbacv1.VerbAll}
	return append(argoCDSettings(),
		globalBinding(argoCDNamespace),
		&corev1.ServiceAccount{ObjectMeta: meta},
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: argoCD, Resources: []string{"applications", "applicationsets", "applicationsets/finalizers", "applicationsets/status"}, Verbs: all},
			{APIGroups: argoCD, Resources: []string{"appprojects"}, Verbs: read},
			{APIGroups: core, Resources: []string{"events"}, Verbs: all},
			{APIGroups: core, Resources: []string{"configmaps", "secrets"}, Verbs: read},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: meta.Name}},
		},
	)
}
