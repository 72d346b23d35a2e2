package migrate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	clusterv1beta2 "open-cluster-management.io/api/cluster/v1beta2"

	"towline.io/towline/api/v1alpha1"
)

// labelName is RHACM's, on every ManagedCluster. A Placement cannot select by metadata.name.
const labelName = "name"

func (g *gitOpsCluster) form() resource {
	if g.GroupVersionKind().Version == ocmGitOps.Version {
		return ocmGitOps
	}
	return rhacmGitOps
}

func (g *gitOpsCluster) agentMode() bool {
	return g.form() == ocmGitOps || g.Spec.GitOpsAddon.Enabled && g.Spec.GitOpsAddon.ArgoCDAgent.Enabled
}

func (g *gitOpsCluster) placement() key {
	return key{Namespace: cmp.Or(g.Spec.PlacementRef.Namespace, g.Namespace), Name: g.Spec.PlacementRef.Name}
}

// argoCDNamespace is that of the clusters. RHACM gives them the hub's.
func (g *gitOpsCluster) argoCDNamespace() string {
	return cmp.Or(g.Spec.ArgoCDAgentAddon.AgentNamespace, g.Spec.ArgoServer.ArgoNamespace, g.Namespace)
}

func (g *gitOpsCluster) enrollmentName() string {
	name := g.Namespace + "." + g.Name
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:54], ".-"), sum[:4])
}

func (g *gitOpsCluster) enrollmentSpec() v1alpha1.FleetEnrollmentSpec {
	spec := v1alpha1.FleetEnrollmentSpec{
		PlacementRef: v1alpha1.PlacementRef{Name: g.enrollmentName()},
		ArgoCD:       v1alpha1.ArgoCD{Namespace: g.argoCDNamespace()},
	}
	if g.agentMode() && cmp.Or(g.Spec.ArgoCDAgentAddon.Mode, g.Spec.GitOpsAddon.ArgoCDAgent.Mode) == "autonomous" {
		spec.Mode = v1alpha1.ModeAutonomous
	}
	return spec
}

// selection is the record on a Placement that a migration made.
type selection struct {
	// Only lists the clusters that it is narrowed to, if it is.
	Only []string `json:"only,omitempty"`
}

// enrol gives each GitOpsCluster a FleetEnrollment, which needs a Placement and bindings in Towline's namespace.
func (p *planner) enrol() {
	for _, g := range p.gitOps.sorted() {
		t := Track{Subject: subject(rhacmGitOps, g)}
		original := p.placements[g.placement()]
		if original == nil && len(p.Clusters) == 0 {
			p.refuse(t.Subject, fmt.Sprintf("its Placement %s does not exist", g.placement()))
		}
		chosen := slices.DeleteFunc(p.clustersOf(g), func(name string) bool { return !p.covers(name) })
		if original == nil || len(chosen) == 0 || g.DeletionTimestamp != nil {
			continue
		}
		// A copy that chose its own few could choose others.
		var only []string
		if len(p.Clusters) > 0 || original.Spec.NumberOfClusters != nil {
			only = chosen
		}
		if i := slices.IndexFunc(only, p.unnamed); i >= 0 {
			p.refuse(t.Subject, fmt.Sprintf("a Placement cannot single out %s; label its ManagedCluster %s=%[1]s", only[i], labelName))
			continue
		}
		for _, name := range chosen {
			p.enrolling[name] = true
		}
		sets := p.clusterSets(original)
		for _, name := range sets {
			if meta := (metav1.ObjectMeta{Namespace: p.Namespace, Name: name}); p.bindings[keyOf(&meta)] == nil {
				t.do("bind ManagedClusterSet "+name+" to namespace "+p.Namespace, create(bindings, meta, clusterv1beta2.ManagedClusterSetBindingSpec{ClusterSet: name}))
			}
		}
		meta := metav1.ObjectMeta{Namespace: p.Namespace, Name: g.enrollmentName()}
		t.do("write "+subject(placements, &meta)+", for "+describe(only), p.copyPlacement(original, meta, sets, only))
		if p.enrollments[keyOf(&meta)] == nil {
			spec := g.enrollmentSpec()
			t.do(fmt.Sprintf("create %s (%s, Argo CD in namespace %s)", subject(enrollments, &meta), cmp.Or(spec.Mode, v1alpha1.ModeManaged), spec.ArgoCD.Namespace),
				create(enrollments, meta, spec))
		}
		p.add(t)
	}
}

// clustersOf lists each cluster once, though one that moves between decisions is briefly in both.
func (s *State) clustersOf(g *gitOpsCluster) []string {
	return slices.Compact(slices.Sorted(slices.Values(s.decided[g.placement()])))
}

func (s *State) unnamed(cluster string) bool {
	managed := s.managed[key{Name: cluster}]
	return managed != nil && managed.Labels[labelName] != cluster
}

func describe(only []string) string {
	if only == nil {
		return "all of its clusters"
	}
	return strings.Join(only, ", ")
}

// clusterSets are those that a Placement draws on. The copy names them, since Towline's namespace may be bound to more.
func (s *State) clusterSets(placement *clusterv1beta1.Placement) (names []string) {
	for _, binding := range s.bindings.sorted() {
		if named := placement.Spec.ClusterSets; binding.Namespace == placement.Namespace && (len(named) == 0 || slices.Contains(named, binding.Name)) {
			names = append(names, binding.Name)
		}
	}
	return names
}

// copyPlacement only ever widens a copy, and leaves one alone that is whole or is somebody else's.
func (s *State) copyPlacement(original *clusterv1beta1.Placement, meta metav1.ObjectMeta, sets, only []string) *Write {
	have := s.placements[keyOf(&meta)]
	var record selection
	if have != nil {
		if record, _ = recordOn[selection](have); record.Only == nil || only != nil && without(only, record.Only) == nil {
			return nil
		}
	}
	if only != nil {
		only = slices.Compact(slices.Sorted(slices.Values(slices.Concat(only, record.Only))))
	}
	spec := original.Spec.DeepCopy()
	spec.ClusterSets, spec.NumberOfClusters = sets, nil
	if only != nil && len(spec.Predicates) == 0 {
		spec.Predicates = make([]clusterv1beta1.ClusterPredicate, 1)
	}
	for i := range spec.Predicates {
		if selector := &spec.Predicates[i].RequiredClusterSelector.LabelSelector; only != nil {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: labelName, Operator: metav1.LabelSelectorOpIn, Values: only})
		}
	}
	if have == nil {
		setRecord(&meta, selection{only})
		return create(placements, meta, spec)
	}
	return edit(placements, have, func(placement *clusterv1beta1.Placement) {
		placement.Spec = *spec
		setRecord(&placement.ObjectMeta, selection{only})
	})
}
