package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/pager"

	"towline.io/towline/cli/internal/hub"
	"towline.io/towline/internal/prerequisite"
)

const hubName = "towline-hub"

var (
	deployments = appsv1.SchemeGroupVersion.WithResource("deployments")
	secrets     = corev1.SchemeGroupVersion.WithResource("secrets")
	appProjects = schema.GroupVersionResource{Group: argoGroup, Version: "v1alpha1", Resource: "appprojects"}

	errNotInstalled = errors.New("not installed")
)

type preflight struct {
	*Report
	hub       *hub.Client
	discovery discovery.ServerResourcesInterface
	installed installation
	// unread is why nothing is known of the installation.
	unread error
}

// installation is what the hub's Deployment says.
type installation struct {
	account string
	flags   map[string]string
}

// Hub runs the preflight with the user's rights. A check that it cannot make is a finding, and the others go on.
func Hub(ctx context.Context, c *hub.Client, apis discovery.DiscoveryInterface) (*Report, error) {
	if _, err := apis.ServerVersion(); err != nil {
		return nil, fmt.Errorf("cannot use the API server at %s: %w; check --kubeconfig and --context", c.Host(), err)
	}
	p := &preflight{Report: newReport(), hub: c, discovery: apis}
	p.installed, p.unread = readInstallation(ctx, c)
	for _, check := range []struct {
		name           string
		run            func(context.Context) error
		needsInstalled bool
	}{
		{"apis", p.apis, false},
		{"hub", p.running, false},
		{"rbac", p.rights, true},
		{"address", p.address, true},
		{"certificates", p.certificates, true},
		{"placements", p.placements, true},
		{"cluster-secrets", p.clusterSecrets, true},
		{"default-project", p.defaultProject, true},
	} {
		if check.needsInstalled && p.unread != nil { // which "hub" has reported
			continue
		}
		if err := check.run(ctx); err != nil {
			p.about("", "", "")(unknown, check.name, "", "not checked: %v", err)
		} else {
			p.Checked = append(p.Checked, check.name)
		}
	}
	return p.Report, ctx.Err()
}

func readInstallation(ctx context.Context, c *hub.Client) (installation, error) {
	deployment, err := get[appsv1.Deployment](ctx, c, deployments, c.Namespace, hubName)
	if apierrors.IsNotFound(err) {
		err = errNotInstalled
	}
	pod := deployment.Spec.Template.Spec
	installed := installation{account: pod.ServiceAccountName, flags: map[string]string{"argocd-namespace": "openshift-gitops"}}
	for _, container := range pod.Containers {
		for _, arg := range container.Args {
			if name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "="); container.Name == "hub" {
				installed.flags[name] = value
			}
		}
	}
	return installed, err
}

func (i installation) argoCDNamespace() string { return i.flags["argocd-namespace"] }

func (p *preflight) apis(context.Context) error {
	for _, api := range prerequisite.APIs(p.installed.flags["advertise-route"] != "") {
		if err := api.Check(p.discovery); errors.Is(err, prerequisite.ErrNotServed) {
			p.about("", "", "")(fault, "apis", "", "%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *preflight) running(ctx context.Context) error {
	say := p.about("Deployment", p.hub.Namespace, hubName)
	if errors.Is(p.unread, errNotInstalled) {
		say(fault, "hub", "", "it does not exist, so only the APIs were checked; install Towline, or set --hub-namespace")
		return nil
	} else if p.unread != nil {
		return fmt.Errorf("%w; every other check but that of the APIs needs it", p.unread)
	}
	replicas, err := p.hub.Replicas(ctx)
	switch {
	case err != nil:
		return err
	case !replicas.Known:
		return fmt.Errorf("you may not list Leases in namespace %s", p.hub.Namespace)
	case replicas.Down():
		say(fault, "hub", "", "no replica has renewed its Lease; read: kubectl logs deployment/%s -n %s", hubName, p.hub.Namespace)
	}
	return nil
}

func (p *preflight) clusterSecrets(ctx context.Context) error {
	namespace := p.installed.argoCDNamespace()
	all, err := list[corev1.Secret](ctx, p.hub, secrets, namespace, "argocd.argoproj.io/secret-type=cluster")
	said := map[string]bool{}
	for _, key := range []string{"name", "server"} {
		holders := map[string][]string{}
		for _, secret := range all {
			if value := strings.TrimRight(string(secret.Data[key]), "/"); value != "" {
				holders[value] = append(holders[value], secret.Name)
			}
		}
		// The value is not shown: a server's URL can hold a password.
		for _, names := range slices.SortedFunc(maps.Values(holders), slices.Compare) {
			if len(names) > 1 && !said[some(names)] {
				said[some(names)] = true
				p.about("Secret", namespace, names[0])(fault, "cluster-secrets", "data."+key,
					"it has the same value as %s, so Argo CD cannot tell which cluster is meant; keep one", some(names[1:]))
			}
		}
	}
	return err
}

func (p *preflight) defaultProject(ctx context.Context) error {
	found, err := get[project](ctx, p.hub, appProjects, p.installed.argoCDNamespace(), "default")
	if apierrors.IsNotFound(err) {
		return nil
	}
	checkDefaultProject(p.about("AppProject", found.Namespace, found.Name), found)
	return err
}

func get[T any](ctx context.Context, c *hub.Client, kind schema.GroupVersionResource, namespace, name string) (object T, err error) {
	found, err := c.Dynamic.Resource(kind).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &object)
	}
	return object, err
}

func list[T any](ctx context.Context, c *hub.Client, kind schema.GroupVersionResource, namespace, selector string) (objects []T, err error) {
	err = pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return c.Dynamic.Resource(kind).Namespace(namespace).List(ctx, page)
	}).EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		objects = append(objects, *new(T))
		return runtime.DefaultUnstructuredConverter.FromUnstructured(item.(*unstructured.Unstructured).Object, &objects[len(objects)-1])
	})
	return objects, err
}
