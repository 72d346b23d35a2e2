package addon

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
)

var rewriteGitOps = flag.Bool("rewrite-gitops", false, "rewrite the files in testdata/argocd")

func gitOpsChoices() map[string]v1alpha1.ArgoCD {
	install := func(approvedCSV string, to v1alpha1.DeployTo) *v1alpha1.ArgoCDInstall {
		return &v1alpha1.ArgoCDInstall{
			Channel: "gitops-1.21", Approval: "Manual", ApprovedCSV: approvedCSV, Source: "mirror", SourceNamespace: "catalogs", DeployTo: to,
		}
	}
	return map[string]v1alpha1.ArgoCD{
		"existing":        {Namespace: "argocd"},
		"settings":        {Namespace: "argocd", Settings: &v1alpha1.ArgoCDSettings{}},
		"report-operator": {Namespace: "argocd", ReportOperator: true},
		"install-namespaces": {Namespace: "openshift-gitops", Install: install("openshift-gitops-operator.v1.21.1",
			v1alpha1.DeployTo{Namespaces: []string{"shop", "billing", "openshift-gitops"}})},
		"install-cluster-wide": {Namespace: "gitops", Install: install("", v1alpha1.DeployTo{ClusterRole: "cluster-admin"})},
	}
}

// The agent's tests run with the flags and under the rights in these files.
func TestGitOpsRendersWhatTheAgentIsTestedWith(t *testing.T) {
	for name, choice := range gitOpsChoices() {
		g := gitOps{ArgoCD: choice, agentNamespace: name}
		got, err := yaml.Marshal(map[string]any{"args": g.args(), "manifests": g.manifests()})
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join("..", "..", "..", "testdata", "argocd", name+".yaml")
		if *rewriteGitOps {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s differs; if that is meant, run with -rewrite-gitops and correct docs/agent.md:\n%s", name, diff)
		}
	}
}

func TestOnlyTheAgentsRightsGoWithTheAddon(t *testing.T) {
	for name, choice := range gitOpsChoices() {
		for _, manifest := range (gitOps{ArgoCD: choice, agentNamespace: "shop"}).manifests() {
			object, agents := manifest.(client.Object), false
			switch m := manifest.(type) {
			case *rbacv1.Role, *rbacv1.ClusterRole:
				agents = true
			case *rbacv1.RoleBinding:
				agents = m.Subjects[0].Name == agentName
			case *rbacv1.ClusterRoleBinding:
				agents = m.Subjects[0].Name == agentName
			}
			if _, stays := object.GetAnnotations()[addonv1beta1.DeletionOrphanAnnotationKey]; stays == agents {
				t.Errorf("%s: %T %s outlives the addon: %t", name, object, object.GetName(), stays)
			}
			if object.GetName() == "shop" {
				t.Errorf("%s: the agent's namespace would be in the ManifestWork twice", name)
			}
			if name == "existing" && object.GetNamespace() != choice.Namespace {
				t.Errorf("by default, %T %s is outside Argo CD's namespace", object, object.GetName())
			}
		}
	}
}

func TestTheRightToSettingsLastsUntilATrialIsUndone(t *testing.T) {
	h := startHub(t)
	cluster := h.join()
	enrollment := h.enrol(cluster)
	h.awaitWork(cluster, "--hub=")
	h.merge(enrollment, `{metadata: {annotations: {`+v1alpha1.AnnotationSettingsTrial+`: "{}"}}, spec: {argoCD: {namespace: other}}}`)
	work := h.awaitWork(cluster, "argocd-cm")
	h.merge(enrollment, `{metadata: {annotations: {`+v1alpha1.AnnotationSettingsTrial+`: null}}}`)
	h.await(work, func() bool {
		text, err := yaml.Marshal(work.Spec)
		return err == nil && !bytes.Contains(text, []byte("argocd-cm"))
	})
}
