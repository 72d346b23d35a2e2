package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"open-cluster-management.io/addon-framework/pkg/agent"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
	"towline.io/towline/hub/internal/pki"
)

// agentAddon describes the agent to addon-framework.
type agentAddon struct {
	reader, live client.Reader
	opts         Options
}

func newAgentAddon(mgr ctrl.Manager, opts Options) *agentAddon {
	return &agentAddon{reader: mgr.GetClient(), live: mgr.GetAPIReader(), opts: opts}
}

func (a *agentAddon) GetAgentAddonOptions() agent.AgentAddonOptions {
	return agent.AgentAddonOptions{
		AddonName:    Name,
		HealthProber: &agent.HealthProber{Type: agent.HealthProberTypeLease},
		// With no approve or sign function, the framework leaves requests to the signer.
		Registration: &agent.RegistrationOption{Configurations: a.registration},

		SupportedConfigGVRs:             []schema.GroupVersionResource{utils.AddOnDeploymentConfigGVR},
		AgentInstallNamespace:           a.installNamespace,
		AgentDeployTriggerClusterFilter: utils.ClusterImageRegistriesAnnotationChanged,
	}
}

// installNamespace is empty for OCM's default. After an error the agent stays where it is.
func (a *agentAddon) installNamespace(ctx context.Context, addon *addonv1beta1.ManagedClusterAddOn) (string, error) {
	config, err := a.configOf(ctx, addon)
	if err != nil {
		if meta.FindStatusCondition(addon.Status.Conditions, addonv1beta1.ManagedClusterAddOnRegistrationApplied) == nil {
			return "", nil // Manifests says what is wrong, but runs only once the addon is registered
		}
		return "", err
	}
	var cluster clusterv1.ManagedCluster
	if err := a.reader.Get(ctx, client.ObjectKey{Name: addon.Namespace}, &cluster); err != nil {
		return "", err
	}
	return config.AgentInstallNamespace, a.checkNamespace(&cluster, config.AgentInstallNamespace)
}

// checkNamespace keeps the agent's rights in its own namespace away from the hub's ConfigMaps and Leases.
func (a *agentAddon) checkNamespace(cluster *clusterv1.ManagedCluster, namespace string) error {
	if fleet.IsHub(cluster) && namespace == a.opts.Namespace {
		return fmt.Errorf("on the hub's own cluster the agent cannot share namespace %s with the hub: set another agentInstallNamespace", namespace)
	}
	return nil
}

// registration changes with the CA that signs. The klusterlet then deletes the agent's Secret and asks for a new
// certificate, while the agent goes on with the one that it has read.
func (a *agentAddon) registration(_ context.Context, cluster *clusterv1.ManagedCluster, _ *addonv1beta1.ManagedClusterAddOn) ([]agent.RegistrationConfig, error) {
	unit, err := a.opts.PKI.Unit()
	if err != nil {
		return nil, err
	}
	subject := pki.Subject(cluster.Name, unit)
	return []agent.RegistrationConfig{
		&agent.CustomSignerRegistration{
			SignerName: signerName, User: subject.CommonName, Groups: subject.Organization, OrganizationUnits: subject.OrganizationalUnit,
		},
	}, nil
}

// Manifests fails when an input is missing, and the framework then leaves the ManifestWork as it is.
// A default in its place could point a running agent at another Argo CD.
func (a *agentAddon) Manifests(ctx context.Context, cluster *clusterv1.ManagedCluster, addon *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	enrollment, err := a.enrollmentOf(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	hubCA, err := a.opts.PKI.ServerCA()
	if err != nil {
		return nil, err
	}
	config, err := a.configOf(ctx, addon)
	if err != nil {
		return nil, err
	}
	image, err := a.imageFor(ctx, enrollment, cluster.Name)
	if err != nil {
		return nil, err
	}
	in := installation{
		namespace: addon.Status.Namespace, // where the klusterlet puts the certificate
		argoCD:    enrollment.Spec.ArgoCD,
		checks:    enrollment.Spec.Checks,
		image:     image,
		hub:       a.opts.Address(),
		hubCA:     hubCA,
		nodes:     ptr.Deref(config.NodePlacement, addonv1beta1.NodePlacement{}),
		resources: config.resources(),
	}
	if in.argoCD.Settings == nil && enrollment.KeepsSettings() {
		in.argoCD.Settings = &v1alpha1.ArgoCDSettings{} // a canary needs its rights to undo a trial
	}
	switch {
	case in.namespace == "":
		return nil, errors.New("the addon has no install namespace yet")
	case in.hub == "":
		return nil, errors.New("the hub does not know its address yet")
	}
	if err := a.checkNamespace(cluster, cmp.Or(config.AgentInstallNamespace, in.namespace)); err != nil {
		return nil, err
	}
	if wanted := config.AgentInstallNamespace; wanted != "" && wanted != in.namespace {
		return nil, fmt.Errorf("the addon is not registered in namespace %s yet", wanted)
	}
	if in.mirroredImage, err = config.mirror(in.image, cluster); err != nil {
		return nil, err
	}
	if in.proxy, err = config.proxyFiles(in.hub); err != nil {
		return nil, err
	}
	if in.log, err = config.logOptions(); err != nil {
		return nil, err
	}
	return in.manifests(), nil
}

func (a *agentAddon) enrollmentOf(ctx context.Context, cluster string) (*v1alpha1.FleetEnrollment, error) {
	name, err := enrollmentName(ctx, a.reader, cluster)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("cluster %s is not enrolled: select it with a FleetEnrollment in namespace %s", cluster, a.opts.Namespace)
	}
	var enrollment v1alpha1.FleetEnrollment
	if err := a.reader.Get(ctx, client.ObjectKey{Namespace: a.opts.Namespace, Name: name}, &enrollment); err != nil {
		return nil, fmt.Errorf("read the enrollment of cluster %s in namespace %s: %w", cluster, a.opts.Namespace, err)
	}
	return &enrollment, nil
}

// enrollmentName is empty for a cluster that is not enrolled.
func enrollmentName(ctx context.Context, reader client.Reader, cluster string) (string, error) {
	var fc v1alpha1.FleetCluster
	if err := reader.Get(ctx, client.ObjectKey{Name: cluster}, &fc); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("read FleetCluster %s: %w", cluster, err)
	}
	return fc.Labels[v1alpha1.LabelEnrollment], nil
}
