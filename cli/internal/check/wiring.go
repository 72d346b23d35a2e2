package check

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"

	"towline.io/towline/internal/answer"
	"towline.io/towline/internal/destination"
)

func checkTolerations(say note, spec clusterv1beta1.PlacementSpec) {
	var missing []string
	for _, taint := range []string{clusterv1.ManagedClusterTaintUnreachable, clusterv1.ManagedClusterTaintUnavailable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t clusterv1beta1.Toleration) bool { return outlasts(t, taint) }) {
			missing = append(missing, "{key: "+taint+", operator: Exists}")
		}
	}
	if len(missing) == 0 {
		return
	}
	effect := "it keeps what it runs, but no new app counts it"
	if spec.NumberOfClusters != nil {
		effect = "another takes its place"
	}
	say(warning, "tolerations", "spec.tolerations", "a cluster that goes offline leaves this Placement, and %s; add, with no tolerationSeconds: %s",
		effect, strings.Join(missing, ", "))
}

// outlasts reports whether a toleration covers one of OCM's own taints, which have no value, for good.
func outlasts(t clusterv1beta1.Toleration, taint string) bool {
	exists := t.Operator == clusterv1beta1.TolerationOpExists
	return (t.Key == taint || t.Key == "" && exists) && (exists || t.Value == "") &&
		(t.Effect == "" || t.Effect == clusterv1.TaintEffectNoSelect) && t.TolerationSeconds == nil
}

// elsewhere lists the namespaces that have a Placement of that name, unless the wanted one does.
func elsewhere(placements []clusterv1beta1.Placement, namespace, name string) (others []string, here bool) {
	for _, p := range placements {
		switch {
		case p.Name != name:
		case p.Namespace == namespace || p.Namespace == "" || namespace == "": // a file may leave it to kubectl -n
			return nil, true
		default:
			others = append(others, p.Namespace)
		}
	}
	return others, false
}

func sayMisplaced(say note, severity answer.Severity, namespace, name string, others []string) {
	say(severity, "placement-namespace", "spec.placementRef.name", "Placement %s is in namespace %s, but only one in %s counts; make it there",
		name, some(others), namespace)
}

func checkBindingName(say note, binding clusterv1beta2.ManagedClusterSetBinding) {
	if binding.Name != binding.Spec.ClusterSet {
		say(fault, "binding", "spec.clusterSet", "OCM goes by a binding's name, so name this one %q", binding.Spec.ClusterSet)
	}
}

type project struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		SourceRepos      []string           `json:"sourceRepos"`
		SourceNamespaces []string           `json:"sourceNamespaces"`
		Destinations     []destination.Spec `json:"destinations"`
	} `json:"spec"`
}

func checkDefaultProject(say note, p project) {
	anywhere := slices.ContainsFunc(p.Spec.Destinations, func(d destination.Spec) bool { return d.Namespace == "*" && (d.Server == "*" || d.Name == "*") })
	if p.Name != "default" || !anywhere || !slices.Contains(p.Spec.SourceRepos, "*") {
		return
	}
	severity, who := warning, "an app in Argo CD's namespace"
	if len(p.Spec.SourceNamespaces) > 0 {
		severity, who = fault, "any app in namespace "+some(p.Spec.SourceNamespaces)
	}
	say(severity, "default-project", "spec.destinations", "%s that names no project may deploy any repository to any namespace of its clusters; "+
		"empty sourceRepos and destinations, and give each team a project", who)
}

// some names the first few.
func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
