package gitops

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/kube"
)

const (
	gitOpsPackage     = "openshift-gitops-operator"
	communityPackage  = "argocd-operator"
	operatorNamespace = "openshift-gitops-operator"
	// defaultNamespace is where the operator makes an instance of its own, unless it is told not to.
	defaultNamespace = "openshift-gitops"
	// instanceName is also in the name of the service account that the addon binds.
	instanceName = "towline"

	envNoDefaultInstance = "DISABLE_DEFAULT_ARGOCD_INSTANCE"
	envClusterScoped     = "ARGOCD_CLUSTER_CONFIG_NAMESPACES"

	labelCreatedBy = "towline.io/created-by"
	labelManagedBy = "argocd.argoproj.io/managed-by"
	labelVersion   = "app.kubernetes.io/version"
	// The operator, the Helm chart and the plain manifests all label the controller so.
	controllerSelector = "app.kubernetes.io/component=application-controller"
)

// object is the part that every kind has. Like the kinds below, it holds only what the agent reads or sets.
type object struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metadata `json:"metadata"`
}

type metadata struct {
	Name              string            `json:"name,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Generation        int64             `json:"generation,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
}

func newObject(apiVersion, kind, name string) object {
	return object{
		TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		Metadata: metadata{Name: name, Labels: map[string]string{labelCreatedBy: kube.Manager}},
	}
}

func (o object) ours() bool { return o.Metadata.Labels[labelCreatedBy] == kube.Manager }

func (o object) key() string { return o.Metadata.Namespace + "/" + o.Metadata.Name }

// unchanged starts a patch that fails if the object has changed since it was read.
func (o object) unchanged() object {
	return object{Metadata: metadata{ResourceVersion: o.Metadata.ResourceVersion}}
}

type condition struct{ Type, Status, Message string }

// find returns the first condition that has the status and one of the types.
func find(conditions []condition, status string, types ...string) (condition, bool) {
	for _, c := range conditions {
		if c.Status == status && slices.Contains(types, c.Type) {
			return c, true
		}
	}
	return condition{}, false
}

type subscription struct {
	object
	Spec struct {
		Package         string `json:"name"`
		Channel         string `json:"channel"`
		Approval        string `json:"installPlanApproval"`
		StartingCSV     string `json:"startingCSV,omitempty"`
		Source          string `json:"source"`
		SourceNamespace string `json:"sourceNamespace"`
		Config          struct {
			Env []variable `json:"env"`
		} `json:"config"`
	} `json:"spec"`
	Status struct {
		CurrentCSV, InstalledCSV string
		InstallPlanRef           struct{ Name string }
		Conditions               []condition
	} `json:"status,omitzero"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (s *subscription) env(name, otherwise string) string {
	for _, v := range s.Spec.Config.Env {
		if v.Name == name {
			return v.Value
		}
	}
	return otherwise
}

func (s *subscription) makesInstanceIn(namespace string) bool {
	return namespace == defaultNamespace && !strings.EqualFold(s.env(envNoDefaultInstance, ""), "true")
}

func (s *subscription) clusterScoped(namespace string) bool {
	for name := range strings.SplitSeq(s.env(envClusterScoped, defaultNamespace), ",") {
		if name = strings.TrimSpace(name); name == namespace || name == "*" {
			return true
		}
	}
	return false
}

type operatorGroup struct {
	object
	Spec struct {
		TargetNamespaces []string             `json:"targetNamespaces,omitempty"`
		Selector         metav1.LabelSelector `json:"selector,omitzero"`
	} `json:"spec"`
}

func (g operatorGroup) global() bool {
	return len(g.Spec.TargetNamespaces)+len(g.Spec.Selector.MatchLabels)+len(g.Spec.Selector.MatchExpressions) == 0
}

type installPlan struct {
	object
	Spec struct {
		Approved bool     `json:"approved"`
		CSVs     []string `json:"clusterServiceVersionNames,omitempty"`
	} `json:"spec"`
	Status struct {
		Phase, Message string
		Conditions     []condition
	} `json:"status,omitzero"`
}

type clusterServiceVersion struct {
	object
	Spec   struct{ Version string }
	Status struct{ Phase, Message string }
}

// instance is an ArgoCD object.
type instance struct {
	object
	Spec   struct{} `json:"spec"`
	Status struct {
		Phase                                      string
		ApplicationController, Repo, Redis, Server string
		Conditions                                 []condition
	} `json:"status,omitzero"`
}

// workload is a StatefulSet or a Deployment.
type workload struct {
	object
	Spec struct {
		Replicas int
		Template struct {
			Spec struct{ Containers []struct{ Image string } }
		}
	}
	Status struct {
		ObservedGeneration             int64
		ReadyReplicas, UpdatedReplicas int
	}
}

type resources struct {
	subscriptions             kube.Resource[subscription]
	groups                    kube.Resource[operatorGroup]
	plans                     kube.Resource[installPlan]
	csvs                      kube.Resource[clusterServiceVersion]
	instances                 kube.Resource[instance]
	statefulSets, deployments kube.Resource[workload]
	applications, namespaces  kube.Resource[object]
}

func newResources(c *kube.Clients) resources {
	const olm = "/apis/operators.coreos.com/v1alpha1"
	return resources{
		subscriptions: kube.NewResource[subscription](c, olm, "subscriptions"),
		groups:        kube.NewResource[operatorGroup](c, "/apis/operators.coreos.com/v1", "operatorgroups"),
		plans:         kube.NewResource[installPlan](c, olm, "installplans"),
		csvs:          kube.NewResource[clusterServiceVersion](c, olm, "clusterserviceversions"),
		instances:     kube.NewResource[instance](c, "/apis/argoproj.io/v1beta1", "argocds"),
		statefulSets:  kube.NewResource[workload](c, "/apis/apps/v1", "statefulsets"),
		deployments:   kube.NewResource[workload](c, "/apis/apps/v1", "deployments"),
		applications:  kube.NewResource[object](c, "/apis/argoproj.io/v1alpha1", "applications"),
		namespaces:    kube.NewResource[object](c, "/api/v1", "namespaces"),
	}
}
