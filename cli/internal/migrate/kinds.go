package migrate

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"towline.io/towline/internal/destination"
)

// resource is a kind of object that a migration reads or writes.
type resource struct {
	schema.GroupVersionResource
	kind string
}

func resourceOf(group, version, plural, kind string) resource {
	return resource{schema.GroupVersionResource{Group: group, Version: version, Resource: plural}, kind}
}

const ocm = ".open-cluster-management.io"

var (
	applications    = resourceOf("argoproj.io", "v1alpha1", "applications", "Application")
	applicationSets = resourceOf("argoproj.io", "v1alpha1", "applicationsets", "ApplicationSet")
	appProjects     = resourceOf("argoproj.io", "v1alpha1", "appprojects", "AppProject")
	secrets         = resourceOf("", "v1", "secrets", "Secret")
	configMaps      = resourceOf("", "v1", "configmaps", "ConfigMap")
	fleetClusters   = resourceOf("towline.io", "v1alpha1", "fleetclusters", "FleetCluster")
	ledgers         = resourceOf("towline.io", "v1alpha1", "fleetrollouts", "FleetRollout")
	enrollments     = resourceOf("towline.io", "v1alpha1", "fleetenrollments", "FleetEnrollment")
	managedClusters = resourceOf("cluster"+ocm, "v1", "managedclusters", "ManagedCluster")
	placements      = resourceOf("cluster"+ocm, "v1beta1", "placements", "Placement")
	decisions       = resourceOf("cluster"+ocm, "v1beta1", "placementdecisions", "PlacementDecision")
	bindings        = resourceOf("cluster"+ocm, "v1beta2", "managedclustersetbindings", "ManagedClusterSetBinding")
	manifestWorks   = resourceOf("work"+ocm, "v1", "manifestworks", "ManifestWork")
	addons          = resourceOf("addon"+ocm, "v1beta1", "managedclusteraddons", "ManagedClusterAddOn")
	addonConfigs    = resourceOf("addon"+ocm, "v1beta1", "addondeploymentconfigs", "AddOnDeploymentConfig")
	policies        = resourceOf("policy"+ocm, "v1", "policies", "Policy")
	serviceAccounts = resourceOf("authentication"+ocm, "v1beta1", "managedserviceaccounts", "ManagedServiceAccount")
	// The two forms of GitOpsCluster: RHACM's, and that of OCM's argocd-pull-integration.
	rhacmGitOps = resourceOf("apps"+ocm, "v1beta1", "gitopsclusters", "GitOpsCluster")
	ocmGitOps   = resourceOf("apps"+ocm, "v1alpha1", "gitopsclusters", "GitOpsCluster")
)

// The types below have only the fields that a migration needs.

type application struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Project     string `json:"project"`
		Destination struct {
			Name      string `json:"name"`
			Server    string `json:"server"`
			Namespace string `json:"namespace"`
		} `json:"destination"`
	} `json:"spec"`
	Operation *struct{} `json:"operation,omitempty"`
	Status    struct {
		Conditions []struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

type appProject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Destinations []destination.Spec `json:"destinations"`
	} `json:"spec"`
}

type applicationSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		PreservedFields keys `json:"preservedFields,omitzero"`
	} `json:"spec"`
}

// keys names labels and annotations.
type keys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// clusterSecret holds none of its Secret's credential.
type clusterSecret struct {
	key
	cluster, server   string
	agent, credential bool
	// issued is true if RHACM says that the credential is a ManagedServiceAccount's.
	issued bool
}

// account is the ManagedServiceAccount that the Secret is named after. It has no name if there is none.
func (s *clusterSecret) account() key {
	name, found := strings.CutSuffix(strings.TrimPrefix(s.Name, s.cluster+"-"), "-cluster-secret")
	if !found {
		return key{}
	}
	return key{Namespace: s.cluster, Name: name}
}

// gitOpsCluster has the fields of both forms.
type gitOpsCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		PlacementRef struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"placementRef"`
		ArgoServer struct {
			ArgoNamespace string `json:"argoNamespace"`
		} `json:"argoServer"`
		GitOpsAddon struct {
			Enabled     bool `json:"enabled"`
			ArgoCDAgent struct {
				Enabled bool   `json:"enabled"`
				Mode    string `json:"mode"`
			} `json:"argoCDAgent"`
		} `json:"gitopsAddon"`
		ArgoCDAgentAddon struct {
			Mode           string `json:"mode"`
			AgentNamespace string `json:"agentNamespace"`
		} `json:"argoCDAgentAddon"`
	} `json:"spec"`

	// WholeSpec is kept to make the object again.
	WholeSpec any `json:"-"`
}

type policy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Templates []map[string]any `json:"policy-templates"`
	} `json:"spec"`
	Status struct {
		Compliant string `json:"compliant,omitempty"`
		Details   []struct {
			History []struct {
				LastTimestamp metav1.Time `json:"lastTimestamp"`
			} `json:"history"`
		} `json:"details,omitempty"`
	} `json:"status,omitzero"`
}
