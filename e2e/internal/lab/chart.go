package lab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/process"
	"towline.io/towline/manifests"
)

const (
	// hubName is that of the chart's Deployment and of its service account.
	hubName = "towline-hub"
	// HubUser names the hub's replicas in the audit log.
	HubUser = "system:serviceaccount:" + hubNamespace + ":" + hubName
)

// installChart installs Towline as an administrator would. Nothing on the hub cluster runs the Deployment.
func (s *supervisor) installChart(ctx context.Context) error {
	if err := os.CopyFS(s.hub.dir, manifests.Chart); err != nil {
		return err
	}
	args := []string{"install", "towline", s.hub.path("chart"), "--namespace=" + hubNamespace, "--kubeconfig=" + s.hub.kubeconfig, "--skip-crds"}
	for _, value := range append([]string{
		"replicas=" + strconv.Itoa(s.HubReplicas),
		"expose.address=" + s.advertise,
		"agent.certLifetime=" + s.CertLifetime.String(),
		"argoCD.namespace=" + argoCDNamespace,
		"pinning.interval=1s",
		"placement.name=" + enrollmentName,
	}, s.Values...) {
		args = append(args, "--set="+value)
	}
	helm := exec.CommandContext(ctx, s.programs["helm"], args...)
	helm.Env = s.processes.Env
	if output, err := helm.CombinedOutput(); err != nil {
		return fmt.Errorf("helm install: %w\n%s", err, bytes.TrimSpace(output))
	}
	return s.await(ctx, "kube-apiserver-"+s.hub.name, s.hubIsAuthorized)
}

// hubIsAuthorized passes once the authorizer's cache has both of the hub's bindings, so that a later refusal is the chart's fault.
func (s *supervisor) hubIsAuthorized(ctx context.Context) error {
	for resource, namespace := range map[string]string{"fleetclusters": "", "fleetrollouts": hubNamespace} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: HubUser,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "list", Group: v1alpha1.GroupVersion.Group, Resource: resource, Namespace: namespace,
			},
		}}
		if err := s.hub.client.Create(ctx, review); err != nil {
			return err
		}
		if !review.Status.Allowed {
			return fmt.Errorf("%s may not list %s", HubUser, resource)
		}
	}
	return nil
}

// hubKubeconfig writes a kubeconfig with a token of the chart's service account, and returns its path.
func (s *supervisor) hubKubeconfig(ctx context.Context) (string, error) {
	const year = int64(365 * 24 * 60 * 60)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: hubName}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(year)}}
	if err := s.hub.client.SubResource("token").Create(ctx, account, token); err != nil {
		return "", fmt.Errorf("get a token for the hub: %w", err)
	}
	config := rest.AnonymousClientConfig(s.hub.config)
	config.Host, config.BearerToken = s.hub.towlineHost(), token.Status.Token
	path := s.hub.path(hubName + ".kubeconfig")
	return path, s.hub.writeKubeconfig(path, config, hubNamespace)
}

// hubCommand returns the arguments and the environment that a kubelet would now give the hub.
func (s *supervisor) hubCommand(ctx context.Context) (process.Command, error) {
	var deployment appsv1.Deployment
	if err := s.hub.client.Get(ctx, client.ObjectKey{Namespace: hubNamespace, Name: hubName}, &deployment); err != nil {
		return process.Command{}, fmt.Errorf("read the hub's Deployment: %w", err)
	}
	container := deployment.Spec.Template.Spec.Containers[0]
	c := process.Command{Args: slices.Clone(container.Args)}
	for _, env := range container.Env {
		if from := env.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" {
			env.Value = deployment.Namespace
		}
		c.Env = append(c.Env, env.Name+"="+env.Value)
		for i := range c.Args {
			c.Args[i] = strings.ReplaceAll(c.Args[i], "$("+env.Name+")", env.Value)
		}
	}
	return c, nil
}
