package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// tokenSeconds outlasts any lab. The token still dies with its Pod.
const tokenSeconds = int64(365 * 24 * 60 * 60)

var (
	// word is one value in an argument such as --flag=a,b.
	word = regexp.MustCompile(`[^=,\s]+`)
	// wildcardAddress leaves out host:port, which names some other server.
	wildcardAddress = regexp.MustCompile(`^(?:0\.0\.0\.0|\[::\])?:(\d+)$`)
	reference       = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	mapField        = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.+)'\]$`)
)

// host is what stands for a container's surroundings on this machine.
type host struct {
	path       string
	kubeconfig string
	mounts     map[string]string // by mount path
	addresses  map[int32]string  // by container port
	rewrite    func(string) string
}

func (h host) translate(pod *corev1.Pod, c *corev1.Container) (Process, error) {
	if len(c.EnvFrom) > 0 {
		return Process{}, errors.New("the lab's node does not resolve envFrom")
	}
	process := Process{Name: deploymentName(pod), Pod: pod.Name, Path: h.path, Env: []string{"HOSTNAME=" + pod.Name}}
	env := map[string]string{}
	for _, variable := range c.Env {
		value, err := resolve(pod, variable, env)
		if err != nil {
			return Process{}, fmt.Errorf("env %s: %w", variable.Name, err)
		}
		env[variable.Name] = value
		process.Env = append(process.Env, variable.Name+"="+h.rewrite(word.ReplaceAllStringFunc(value, h.hostPath)))
	}
	process.Env = append(process.Env, "KUBECONFIG="+h.kubeconfig)
	for _, arg := range slices.Concat(c.Command[1:], c.Args) {
		arg = word.ReplaceAllStringFunc(expand(arg, env), func(w string) string { return h.hostPath(h.hostAddress(w)) })
		process.Args = append(process.Args, h.rewrite(arg))
	}
	return process, nil
}

func (h host) hostPath(path string) string {
	// In reverse order a mount comes before any that holds it.
	for _, mount := range slices.Backward(slices.Sorted(maps.Keys(h.mounts))) {
		if rest, ok := strings.CutPrefix(path, mount); ok && (rest == "" || rest[0] == '/') {
			return h.mounts[mount] + rest
		}
	}
	return path
}

func (h host) hostAddress(address string) string {
	if match := wildcardAddress.FindStringSubmatch(address); match != nil {
		if port, err := strconv.ParseInt(match[1], 10, 32); err == nil && h.addresses[int32(port)] != "" {
			return h.addresses[int32(port)]
		}
	}
	return address
}

// expand replaces $(NAME) as Kubernetes does: an unknown name stays, and $$ is one $.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) string {
		if ref == "$$" {
			return "$"
		}
		if value, ok := env[ref[2:len(ref)-1]]; ok {
			return value
		}
		return ref
	})
}

func resolve(pod *corev1.Pod, variable corev1.EnvVar, env map[string]string) (string, error) {
	if variable.ValueFrom == nil {
		return expand(variable.Value, env), nil
	}
	if variable.ValueFrom.FieldRef == nil {
		return "", errors.New("the lab's node resolves only value and fieldRef")
	}
	path := variable.ValueFrom.FieldRef.FieldPath
	if match := mapField.FindStringSubmatch(path); match != nil {
		if match[1] == "labels" {
			return pod.Labels[match[2]], nil
		}
		return pod.Annotations[match[2]], nil
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs":
		return loopback, nil
	}
	return "", fmt.Errorf("the lab's node does not resolve field %s", path)
}

func deploymentName(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "ReplicaSet" {
		return strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	}
	return pod.Name
}

// writeKubeconfig writes a file that has the rights of the Pod's service account and no others.
func (w *worker) writeKubeconfig(ctx context.Context, pod *corev1.Pod) (string, error) {
	account := cmp.Or(pod.Spec.ServiceAccountName, "default")
	token, err := w.node.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(tokenSeconds),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("get a token for service account %s: %w", account, err)
	}
	admin, path := w.node.opts.Config, filepath.Join(w.dir, "kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{nodeName: {
			Server: cmp.Or(w.node.opts.ProgramHost, admin.Host), TLSServerName: admin.ServerName,
			CertificateAuthority: admin.CAFile, CertificateAuthorityData: admin.CAData,
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{account: {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{nodeName: {Cluster: nodeName, AuthInfo: account, Namespace: pod.Namespace}},
		CurrentContext: nodeName,
	}, path)
}
