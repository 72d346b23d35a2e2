package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/destination"
)

type (
	key          = types.NamespacedName
	metadata     = metav1.PartialObjectMetadata
	index[T any] map[key]*T
)

func keyOf(o metav1.Object) key { return key{Namespace: o.GetNamespace(), Name: o.GetName()} }

func (x index[T]) sorted() (all []*T) {
	for _, k := range slices.SortedFunc(maps.Keys(x), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		all = append(all, x[k])
	}
	return all
}

// State is what a migration sees of a hub.
type State struct {
	apps        index[application]
	sets        index[applicationSet]
	projects    index[appProject]
	managed     index[clusterv1.ManagedCluster]
	gitOps      index[gitOpsCluster]
	policies    index[policy]
	placements  index[clusterv1beta1.Placement]
	fleet       index[v1alpha1.FleetCluster]
	enrollments index[v1alpha1.FleetEnrollment]

	bindings, accounts, addons, addonConfigs index[metadata]

	// works is by Application, decided by Placement, and secrets by the cluster's name and by its server.
	works   map[key][]*workv1.ManifestWork
	decided map[key][]string
	secrets map[string][]*clusterSecret
	// ordered has the Applications for which the hub has a ledger. It is read only to go back.
	ordered map[key]bool
	// pullOff is true if RHACM's pull controller is switched off.
	pullOff bool
}

// Observe reads a hub. A kind that it does not serve has no objects.
func Observe(ctx context.Context, api dynamic.Interface, o Options) (*State, error) {
	s := &State{works: map[key][]*workv1.ManifestWork{}, decided: map[key][]string{}, secrets: map[string][]*clusterSecret{}, ordered: map[key]bool{}}
	var err error
	read := func(r resource, namespace string, options metav1.ListOptions, see visitor) {
		if err == nil {
			err = each(ctx, api, r, namespace, options, see)
		}
	}
	var all metav1.ListOptions
	read(applications, "", all, into(&s.apps))
	read(applicationSets, "", all, into(&s.sets))
	read(appProjects, "", all, into(&s.projects))
	read(manifestWorks, "", all, s.seeWork)
	read(secrets, "", metav1.ListOptions{LabelSelector: "argocd.argoproj.io/secret-type=cluster"}, decoded(s.seeSecret))
	read(configMaps, "", named("multicluster-integrations-config"), decoded(s.seePullConfig))
	read(managedClusters, "", all, into(&s.managed))
	read(placements, "", all, into(&s.placements))
	read(decisions, "", all, decoded(s.seeDecision))
	read(bindings, "", all, into(&s.bindings))
	read(serviceAccounts, "", all, into(&s.accounts))
	read(enrollments, o.Namespace, all, into(&s.enrollments))
	read(fleetClusters, "", all, into(&s.fleet))
	if o.Back {
		read(ledgers, o.Namespace, all, decoded(s.seeLedger))
	}
	for _, form := range []resource{ocmGitOps, rhacmGitOps} {
		read(form, "", all, s.seeGitOps)
		if o.RemoveAddon {
			read(addons, "", named(addonOf(form)), into(&s.addons))
			read(addonConfigs, "", named(addonOf(form)+configSuffix), into(&s.addonConfigs))
		}
	}
	for _, g := range s.gitOps {
		if g.agentMode() {
			read(policies, g.Namespace, named(g.policy().Name), into(&s.policies))
			if o.RemoveAddon {
				read(policies, "", named(g.policyOn("").Name), into(&s.policies))
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

type visitor func(*unstructured.Unstructured) error

func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: metav1.ObjectNameField + "=" + name}
}

func each(ctx context.Context, api dynamic.Interface, r resource, namespace string, options metav1.ListOptions, see visitor) error {
	err := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return api.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, page)
	}).EachListItem(ctx, options, func(item runtime.Object) error {
		object := item.(*unstructured.Unstructured)
		object.SetManagedFields(nil)
		if err := see(object); err != nil {
			return fmt.Errorf("%s: %w", keyOf(object), err)
		}
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("list %s: %w", r.Resource, err)
	}
	return nil
}

func decoded[T any](see func(*T)) visitor {
	return func(object *unstructured.Unstructured) error {
		var typed T
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
		if err == nil {
			see(&typed)
		}
		return err
	}
}

func into[T any](x *index[T]) visitor {
	if *x == nil {
		*x = index[T]{}
	}
	return func(object *unstructured.Unstructured) error {
		return decoded(func(typed *T) { (*x)[keyOf(object)] = typed })(object)
	}
}

func (s *State) seeGitOps(object *unstructured.Unstructured) error {
	err := into(&s.gitOps)(object)
	if err == nil {
		s.gitOps[keyOf(object)].WholeSpec = object.Object["spec"]
	}
	return err
}

func (s *State) seeWork(object *unstructured.Unstructured) error {
	annotations := object.GetAnnotations()
	app := key{Namespace: annotations[v1alpha1.AnnotationWorkNamespace], Name: annotations[v1alpha1.AnnotationWorkName]}
	if app.Name == "" {
		return nil
	}
	return decoded(func(work *workv1.ManifestWork) { s.works[app] = append(s.works[app], work) })(object)
}

func (s *State) seeLedger(ledger *v1alpha1.FleetRollout) {
	if app := ledger.Spec.Application; app.Kind == v1alpha1.KindApplication {
		s.ordered[key{Namespace: app.Namespace, Name: app.Name}] = true
	}
}

func (s *State) seeDecision(d *clusterv1beta1.PlacementDecision) {
	placement := key{Namespace: d.Namespace, Name: d.Labels[clusterv1beta1.PlacementLabel]}
	for _, decision := range d.Status.Decisions {
		s.decided[placement] = append(s.decided[placement], decision.ClusterName)
	}
}

func (s *State) seeSecret(secret *corev1.Secret) {
	var config struct {
		BearerToken, Password             string
		AWSAuthConfig, ExecProviderConfig *struct{}
		TLSClientConfig                   struct{ KeyData string }
	}
	_ = json.Unmarshal(secret.Data["config"], &config) // Argo CD gets no credential from what does not parse, either
	seen := &clusterSecret{
		key: keyOf(secret), cluster: string(secret.Data["name"]), server: canonical(string(secret.Data["server"])),
		agent:  secret.Labels[v1alpha1.LabelAgentName] != "",
		issued: slices.Contains([]string{"managed-service-account", "cluster-proxy"}, secret.Labels["apps"+ocm+"/data-source"]),
		credential: config.BearerToken+config.Password+config.TLSClientConfig.KeyData != "" ||
			config.AWSAuthConfig != nil || config.ExecProviderConfig != nil,
	}
	if seen.cluster != "" && seen.server != "" && seen.server != destination.LocalServer {
		s.secrets[seen.cluster] = append(s.secrets[seen.cluster], seen)
		s.secrets[seen.server] = append(s.secrets[seen.server], seen)
	}
}

func (s *State) seePullConfig(configMap *corev1.ConfigMap) {
	var config struct {
		PullModel struct{ Basic struct{ Disabled bool } }
	}
	if yaml.Unmarshal([]byte(configMap.Data["config.yaml"]), &config) == nil && config.PullModel.Basic.Disabled {
		s.pullOff = true
	}
}
