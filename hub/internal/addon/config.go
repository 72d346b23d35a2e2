package addon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/internal/logging"
	"towline.io/towline/internal/proxyurl"
)

// containerID is the agent's container, as an AddOnDeploymentConfig names it.
const containerID = "deployments:" + agentName + ":" + containerName

// deploymentConfig is the sum of the AddOnDeploymentConfigs that apply to a cluster.
type deploymentConfig addonv1beta1.AddOnDeploymentConfigSpec

// configsOf names the addon's own configs or, if it has none, its enrollment's. It does not go by the addon's
// status.configReferences: a restore empties that for a while, and a cluster could point it at another's proxy password.
func (a *agentAddon) configsOf(ctx context.Context, addon *addonv1beta1.ManagedClusterAddOn) ([]client.ObjectKey, error) {
	keys := configKeys(addon.Spec.Configs)
	if len(keys) > 0 {
		return keys, nil
	}
	enrollment, err := a.enrollmentOf(ctx, addon.Namespace)
	if err != nil {
		return nil, err
	}
	for _, ref := range enrollment.Spec.AgentConfigs {
		keys = append(keys, client.ObjectKey{Namespace: enrollment.Namespace, Name: ref.Name})
	}
	if len(keys) > 0 {
		return keys, nil
	}
	return nil, a.refuseDefaultConfigs(ctx)
}

// refuseDefaultConfigs turns away OCM's usual place for a fleet's config. Honoured, it would vanish in a restore and
// take every agent's proxy with it; ignored, it would leave an administrator guessing.
func (a *agentAddon) refuseDefaultConfigs(ctx context.Context) error {
	var definition addonv1beta1.ClusterManagementAddOn
	if err := a.reader.Get(ctx, client.ObjectKey{Name: Name}, &definition); err != nil {
		return fmt.Errorf("read the ClusterManagementAddOn: %w", err)
	}
	if len(configKeys(definition.Spec.DefaultConfigs)) > 0 {
		return errors.New("the ClusterManagementAddOn's defaultConfigs are not used, since backups leave that kind out: " +
			"name the configs in the FleetEnrollment's spec.agentConfigs instead")
	}
	return nil
}

func (a *agentAddon) configOf(ctx context.Context, addon *addonv1beta1.ManagedClusterAddOn) (deploymentConfig, error) {
	keys, err := a.configsOf(ctx, addon)
	if err != nil {
		return deploymentConfig{}, err
	}
	var sum deploymentConfig
	for _, key := range keys {
		var config addonv1beta1.AddOnDeploymentConfig
		if err := a.reader.Get(ctx, key, &config); err != nil {
			return deploymentConfig{}, fmt.Errorf("read AddOnDeploymentConfig %s: %w", key, err)
		}
		sum.add(config.Spec)
	}
	return sum, nil
}

func configKeys(configs []addonv1beta1.AddOnConfig) (keys []client.ObjectKey) {
	kind := utils.AddOnDeploymentConfigGVR
	for _, c := range configs {
		if c.Group == kind.Group && c.Resource == kind.Resource && c.Name != addonv1beta1.ReservedNoDefaultConfigName {
			keys = append(keys, client.ObjectKey{Namespace: c.Namespace, Name: c.Name})
		}
	}
	return keys
}

// add lets a later config override what it sets.
func (c *deploymentConfig) add(later addonv1beta1.AddOnDeploymentConfigSpec) {
	c.AgentInstallNamespace = cmp.Or(later.AgentInstallNamespace, c.AgentInstallNamespace)
	c.NodePlacement = cmp.Or(later.NodePlacement, c.NodePlacement)
	c.CustomizedVariables = append(c.CustomizedVariables, later.CustomizedVariables...)
	c.Registries = append(c.Registries, later.Registries...)
	c.ResourceRequirements = append(c.ResourceRequirements, later.ResourceRequirements...)
	if later.ProxyConfig.HTTPSProxy != "" {
		c.ProxyConfig = later.ProxyConfig
	}
}

// mirror applies the config's mirrors or, if none matches, those that RHACM notes on the ManagedCluster.
func (c *deploymentConfig) mirror(image string, cluster *clusterv1.ManagedCluster) (string, error) {
	mirrors := slices.DeleteFunc(slices.Clone(c.Registries), func(m addonv1beta1.ImageMirror) bool { return m.Mirror == "" })
	// OCM's matching, for the same result as in every other addon. It takes mirrors only in the annotation's form.
	text, err := json.Marshal(map[string][]addonv1beta1.ImageMirror{"registries": mirrors})
	if err != nil {
		return "", err
	}
	for _, annotations := range []map[string]string{{clusterv1.ClusterImageRegistriesAnnotationKey: string(text)}, cluster.Annotations} {
		mirrored, err := utils.OverrideImageByAnnotation(annotations, image)
		if err != nil {
			return "", fmt.Errorf("read the ManagedCluster's annotation %s: %w", clusterv1.ClusterImageRegistriesAnnotationKey, err)
		}
		if mirrored != image {
			return mirrored, nil
		}
	}
	return image, nil
}

// resources are those of the last entry that matches the agent.
func (c *deploymentConfig) resources() corev1.ResourceRequirements {
	for _, r := range slices.Backward(c.ResourceRequirements) {
		if matches, _ := path.Match(r.ContainerID, containerID); matches { // what is no pattern is no name of ours either
			return r.Resources
		}
	}
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("10m"),
		corev1.ResourceMemory: resource.MustParse("64Mi"),
	}}
}

// logOptions refuses a value that the agent would not start with.
func (c *deploymentConfig) logOptions() (o logging.Options, err error) {
	for _, v := range c.CustomizedVariables {
		switch v.Name {
		case "logLevel":
			o.Level = v.Value
		case "logFormat":
			o.Format = v.Value
		}
	}
	if err := o.Validate(); err != nil {
		return o, fmt.Errorf("the AddOnDeploymentConfig's customizedVariables: %w", err)
	}
	return o, nil
}

// proxyFiles are what the agent needs to reach the hub through a proxy, and nil if it dials directly.
// A mistake is refused here, where the agent that is running keeps its link.
func (c *deploymentConfig) proxyFiles(hub string) (map[string][]byte, error) {
	config := c.ProxyConfig
	if config.HTTPSProxy == "" {
		return nil, nil
	}
	proxy, err := proxyurl.Parse(config.HTTPSProxy)
	if err != nil {
		return nil, fmt.Errorf("the AddOnDeploymentConfig's httpsProxy: %w", err)
	}
	if config.NoProxy != "" {
		choose := (&httpproxy.Config{HTTPSProxy: proxy.Host, NoProxy: config.NoProxy}).ProxyFunc()
		if chosen, err := choose(&url.URL{Scheme: "https", Host: hub}); chosen == nil {
			return nil, err
		}
	}
	files := map[string][]byte{"url": []byte(proxy.String())}
	if proxy.Scheme == "https" && len(config.CABundle) > 0 {
		files["ca.crt"] = bytes.TrimPrefix(config.CABundle, []byte("\uFEFF"))
		if !x509.NewCertPool().AppendCertsFromPEM(files["ca.crt"]) {
			return nil, errors.New("the AddOnDeploymentConfig's caBundle holds no PEM certificate")
		}
	}
	return files, nil
}
