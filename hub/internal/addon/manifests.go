package addon

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
)

const (
	agentName  = "towline-agent"
	hubCAName  = "towline-hub-ca"
	hubCAKey   = "ca.crt"
	hubCADir   = "/etc/towline/hub-ca"
	certDir    = "/etc/towline/cert"
	healthPort = 8081
)

// installation is all that one cluster's manifests depend on.
type installation struct {
	namespace       string
	argoCDNamespace string
	image           string
	hub             string
	hubCA           []byte
}

// manifests are removed with the addon, so Argo CD's namespace is not among them. Until it exists, the Role
// and its binding there fail to apply; the work agent goes on to the rest, and retries.
func (in installation) manifests() []runtime.Object {
	readWrite := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	own := objectMeta(in.namespace, agentName)
	argoCD := objectMeta(in.argoCDNamespace, agentName+"-argocd") // the two namespaces may be one
	return []runtime.Object{
		&corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			// Other addons live here too.
			ObjectMeta: metav1.ObjectMeta{Name: in.namespace, Annotations: map[string]string{addonv1beta1.DeletionOrphanAnnotationKey: ""}},
		},
		&corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: own},
		role(own,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: readWrite},
			rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create"}},
			rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{Name}, Verbs: []string{"get", "update", "patch"}},
		),
		in.binding(own),
		&corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: objectMeta(in.namespace, hubCAName),
			Data:       map[string]string{hubCAKey: string(in.hubCA)},
		},
		&appsv1.Deployment{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
			ObjectMeta: own,
			Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(1)),
				// Two agents at once would take the stream from each other.
				Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
				Selector: &metav1.LabelSelector{MatchLabels: agentLabels()},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: agentLabels()}, Spec: in.pod()},
			},
		},
		role(argoCD, rbacv1.PolicyRule{APIGroups: []string{"argoproj.io"}, Resources: []string{"applications"}, Verbs: readWrite}),
		in.binding(argoCD),
	}
}

func (in installation) pod() corev1.PodSpec {
	// The klusterlet names the Secret.
	certSecret := Name + "-" + strings.ReplaceAll(signerName, "/", "-") + "-client-cert"
	health := intstr.FromInt32(healthPort)
	probe := func(path string) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: health}}, TimeoutSeconds: 5}
	}
	return corev1.PodSpec{
		ServiceAccountName: agentName,
		// No user is named: OpenShift assigns one from the namespace's range.
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:    "agent",
			Image:   in.image,
			Command: []string{"/towline-agent"},
			Args: []string{
				"--hub=" + in.hub,
				"--hub-ca-file=" + hubCADir + "/" + hubCAKey,
				"--cert-dir=" + certDir,
				"--namespace=" + in.namespace,
				"--argocd-namespace=" + in.argoCDNamespace,
				"--health-address=:" + health.String(),
			},
			Ports:          []corev1.ContainerPort{{Name: "health", ContainerPort: healthPort, Protocol: corev1.ProtocolTCP}},
			LivenessProbe:  probe("/healthz"),
			ReadinessProbe: probe("/readyz"),
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("10m"),
				corev1.ResourceMemory: resource.MustParse("64Mi"),
			}},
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
}

func role(meta metav1.ObjectMeta, rules ...rbacv1.PolicyRule) *rbacv1.Role {
	return &rbacv1.Role{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role"},
		ObjectMeta: meta,
		Rules:      rules,
	}
}

// binding gives the agent the Role of the same name.
func (in installation) binding(meta metav1.ObjectMeta) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "RoleBinding"},
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: in.namespace, Name: agentName}},
	}
}

func objectMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: agentLabels()}
}

func agentLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": agentName}
}
