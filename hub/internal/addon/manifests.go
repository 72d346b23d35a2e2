package addon

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/logging"
)

const (
	agentName     = "towline-agent"
	containerName = "agent"
	hubCAName     = "towline-hub-ca"
	hubCAKey      = "ca.crt"
	hubCADir      = "/etc/towline/hub-ca"
	certDir       = "/etc/towline/cert"
	proxyName     = "towline-proxy"
	proxyDir      = "/etc/towline/proxy"
	healthPort    = 8081
)

// installation is all that one cluster's manifests depend on.
type installation struct {
	namespace     string
	argoCD        v1alpha1.ArgoCD
	checks        v1alpha1.CheckSettings
	image         string
	mirroredImage string
	hub           string
	hubCA         []byte
	proxy         map[string][]byte
	nodes         addonv1beta1.NodePlacement
	resources     corev1.ResourceRequirements
	log           logging.Options
}

func (in installation) gitOps() gitOps {
	return gitOps{ArgoCD: in.argoCD, agentNamespace: in.namespace}
}

// manifests are removed with the addon, or when it moves, except for the orphans.
func (in installation) manifests() []runtime.Object {
	lease := permit("coordination.k8s.io", "leases", "get", "update", "patch")
	lease.ResourceNames = []string{Name}
	own := objectMeta(in.namespace, agentName)
	objects := []runtime.Object{
		&corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			// Other addons, or even workloads, live here too.
			ObjectMeta: metav1.ObjectMeta{Name: in.namespace, Annotations: map[string]string{addonv1beta1.DeletionOrphanAnnotationKey: ""}},
		},
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: own},
		&rbacv1.Role{TypeMeta: rbacKind("Role"), ObjectMeta: own, Rules: []rbacv1.PolicyRule{
			permit("", "configmaps", "get", "list", "watch", "create", "update", "patch", "delete"),
			permit("coordination.k8s.io", "leases", "create"),
			lease,
		}},
		&rbacv1.RoleBinding{
			TypeMeta:   rbacKind("RoleBinding"),
			ObjectMeta: own,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: own.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: in.namespace, Name: agentName}},
		},
		&corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: objectMeta(in.namespace, hubCAName),
			Data:       map[string]string{hubCAKey: string(in.hubCA)},
		},
	}
	if in.proxy != nil {
		objects = append(objects, &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: objectMeta(in.namespace, proxyName),
			Data:       in.proxy,
		})
	}
	objects = slices.Concat(objects, in.gitOps().manifests(), in.checkRights())
	return append(objects, &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: own,
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(1)),
			// Two agents at once would take the stream from each other.
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Selector: &metav1.LabelSelector{MatchLabels: agentLabels()},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: agentLabels()}, Spec: in.pod()},
		},
	})
}

// pod must also suit the previous release's image, which most clusters keep while canaries try the new one.
func (in installation) pod() corev1.PodSpec {
	// The klusterlet names the Secret.
	certSecret := Name + "-" + strings.ReplaceAll(signerName, "/", "-") + "-client-cert"
	health := intstr.FromInt32(healthPort)
	probe := func(path string) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: health}}, TimeoutSeconds: 5}
	}
	pod := corev1.PodSpec{
		ServiceAccountName: agentName,
		NodeSelector:       in.nodes.NodeSelector,
		Tolerations:        in.nodes.Tolerations,
		// No user is named: OpenShift assigns one from the namespace's range.
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:    containerName,
			Image:   in.mirroredImage,
			Command: []string{"/towline-agent"},
			Args: slices.Concat([]string{
				"--hub=" + in.hub,
				"--hub-ca-file=" + hubCADir + "/" + hubCAKey,
				"--cert-dir=" + certDir,
				"--namespace=" + in.namespace,
				"--health-address=:" + health.String(),
			}, in.gitOps().args(), in.checkArgs(), in.log.Args()),
			// The agent reports it, which is how the hub knows that a canary is back.
			Env:            []corev1.EnvVar{{Name: "TOWLINE_IMAGE", Value: in.image}},
			Ports:          []corev1.ContainerPort{{Name: "health", ContainerPort: healthPort, Protocol: corev1.ProtocolTCP}},
			LivenessProbe:  probe("/healthz"),
			ReadinessProbe: probe("/readyz"),
			Resources:      in.resources,
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			// Whole volumes, because the kubelet never updates a subPath.
			VolumeMounts: []corev1.VolumeMount{
				{Name: "cert", MountPath: certDir, ReadOnly: true},
				{Name: "hub-ca", MountPath: hubCADir, ReadOnly: true},
			},
		}},
		Volumes: []corev1.Volume{
			{Name: "cert", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: certSecret}}},
			{Name: "hub-ca", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
				LocalObjectReference: corev1.LocalObjectReference{Name: hubCAName},
			}}},
		},
	}
	if in.proxy != nil {
		agent := &pod.Containers[0]
		agent.Args = append(agent.Args, "--proxy-dir="+proxyDir)
		agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: "proxy", MountPath: proxyDir, ReadOnly: true})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "proxy", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: proxyName}}})
	}
	return pod
}

func objectMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: agentLabels()}
}

func agentLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": agentName}
}
