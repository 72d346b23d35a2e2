package addon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/fleet"
)

// annotationUpgrade, on a FleetEnrollment, holds its upgrade as JSON. Backups drop status, so it cannot be there.
const annotationUpgrade = "towline.io/agent-upgrade"

var ourWorks = client.MatchingLabels{addonv1beta1.AddonLabelKey: Name}

func readRecord(enrollment *v1alpha1.FleetEnrollment) (u upgrade, ok bool) {
	err := json.Unmarshal([]byte(enrollment.Annotations[annotationUpgrade]), &u)
	return u, err == nil && (u.Target != "" || u.Stable != "" && len(u.Canaries) == 0)
}

// upgradeOf returns the record unless it came from a backup. A restore makes the enrollment anew, with another UID,
// or overwrites it and leaves a status that is ahead of the record.
func upgradeOf(enrollment *v1alpha1.FleetEnrollment, image string) (upgrade, bool) {
	u, ok := readRecord(enrollment)
	if !ok || u.UID != enrollment.UID || u.Stable != image && saysRolledOut(enrollment, image) {
		return upgrade{}, false
	}
	return u, true
}

func saysRolledOut(enrollment *v1alpha1.FleetEnrollment, image string) bool {
	c := meta.FindStatusCondition(enrollment.Status.Conditions, v1alpha1.ConditionAgentUpToDate)
	return c != nil && c.Message == rolledOut(image).cause.Message
}

// salvage returns as much of an enrollment's upgrade as the enrollment itself can vouch for.
func salvage(enrollment *v1alpha1.FleetEnrollment, image string) (upgrade, bool) {
	if u, ok := upgradeOf(enrollment, image); ok {
		return u, true
	}
	if saysRolledOut(enrollment, image) {
		return upgrade{Stable: image}, true
	}
	u, ok := readRecord(enrollment)
	return u.restored(image), ok
}

// imageFor is the image to render for a cluster.
func (a *agentAddon) imageFor(ctx context.Context, enrollment *v1alpha1.FleetEnrollment, cluster string) (string, error) {
	u, ok := upgradeOf(enrollment, a.opts.Image)
	if !ok {
		return "", errors.New("the hub has not chosen the enrollment's agent image yet")
	}
	if image := u.imageFor(cluster); image != "" {
		return image, nil
	}
	var works workv1.ManifestWorkList
	if err := a.live.List(ctx, &works, ourWorks, client.InNamespace(cluster)); err != nil {
		return "", fmt.Errorf("list the cluster's ManifestWorks: %w", err)
	}
	for i := range works.Items {
		if image := imageIn(&works.Items[i]); image != "" {
			return image, nil
		}
	}
	return "", fmt.Errorf("the hub does not know which agent image the cluster has, and gives it none until the canaries have passed: "+
		"see the condition %s of FleetEnrollment %s", v1alpha1.ConditionAgentUpToDate, enrollment.Name)
}

// givenImages are those in the clusters' ManifestWorks. They are wanted too seldom to be worth a cache.
func givenImages(ctx context.Context, live client.Reader, clusters []fleet.Cluster) (images []string, err error) {
	if len(clusters) == 0 {
		return nil, nil
	}
	var works workv1.ManifestWorkList
	if err := live.List(ctx, &works, ourWorks); err != nil {
		return nil, fmt.Errorf("list the ManifestWorks: %w", err)
	}
	wanted := sets.New(fleet.Names(clusters)...)
	for i := range works.Items {
		if image := imageIn(&works.Items[i]); image != "" && wanted.Has(works.Items[i].Namespace) {
			images = append(images, image)
		}
	}
	return images, nil
}

// imageIn is the agent's image before any mirror, or empty if the work has no agent.
func imageIn(work *workv1.ManifestWork) string {
	for _, manifest := range work.Spec.Workload.Manifests {
		var deployment appsv1.Deployment
		if json.Unmarshal(manifest.Raw, &deployment) != nil || deployment.Kind != "Deployment" || deployment.Name != agentName {
			continue
		}
		for _, container := range deployment.Spec.Template.Spec.Containers {
			for _, env := range container.Env {
				if env.Name == "TOWLINE_IMAGE" {
					return env.Value
				}
			}
		}
	}
	return ""
}
