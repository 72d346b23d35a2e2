package bench

import (
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	workv1 "open-cluster-management.io/api/work/v1"

	"towline.io/towline/e2e/internal/ocm"
)

const peerNamespace = "manifestwork"

var manifestWorks = schema.GroupVersionResource{Group: workv1.GroupName, Version: "v1", Resource: "manifestworks"}

// manifestWork wraps an Application and asks for its health and sync status back, as RHACM's pull model does.
const manifestWork = `{"apiVersion":"work.open-cluster-management.io/v1","kind":"ManifestWork","metadata":{"name":%[1]q},"spec":{
"workload":{"manifests":[%[3]s]},
"manifestConfigs":[{
	"resourceIdentifier":{"group":"argoproj.io","resource":"applications","namespace":%[2]q,"name":%[1]q},
	"feedbackRules":[{"type":"JSONPaths","jsonPaths":[{"name":"healthStatus","path":".status.health.status"},{"name":"syncStatus","path":".status.sync.status"}]}]
}]}}`

func (r *rig) manifestWorkRoute(ctx context.Context, s sample) (*route, error) {
	to, err := r.routeTo(ctx, peerNamespace)
	if err != nil {
		return nil, err
	}
	rights := metav1.ObjectMeta{Name: "work-agent-applications"}
	err = errors.Join(
		r.spokes[0].Create(ctx, &rbacv1.ClusterRole{ObjectMeta: rights, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{applications.Group}, Resources: []string{applications.Resource}, Verbs: []string{rbacv1.VerbAll}},
		}}),
		r.spokes[0].Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: rights,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: rights.Name},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: ocm.WorkAgentUser}},
		}))
	if err != nil {
		return nil, err
	}
	to.specPath = "/spec/workload/manifests/0/spec"
	to.object = func(name string) []byte {
		return fmt.Appendf(nil, manifestWork, name, peerNamespace, s.application(peerNamespace, name))
	}
	if to.source, err = r.collection("hub", manifestWorks, realSpoke); err != nil {
		return nil, err
	}
	to.reported, err = follow[watchedManifestWork](ctx, to.source.config, to.source.path)
	return to, err
}

type watchedManifestWork struct {
	Metadata struct{ Name string }
	Status   struct{ ResourceStatus workv1.ManifestResourceStatus }
}

func (w watchedManifestWork) state() (name string, is state) {
	for _, manifest := range w.Status.ResourceStatus.Manifests {
		for _, value := range manifest.StatusFeedbacks.Values {
			if value.Name == "healthStatus" && value.Value.String != nil {
				is.health = *value.Value.String
			}
		}
	}
	return w.Metadata.Name, is
}
