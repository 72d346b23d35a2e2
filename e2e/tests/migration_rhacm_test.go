//go:build e2e

package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// This file plays the parts of RHACM that the lab lacks.

// rhacmCRD has RHACM's names, and no schema.
func rhacmCRD(group, version, plural, kind string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s.open-cluster-management.io}
spec:
  group: %[1]s.open-cluster-management.io
  scope: Namespaced
  names: {plural: %[3]s, kind: %[4]s}
  versions:
  - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, version, plural, kind)
}

// play runs a controller until the test ends. It is tried again whatever it returns.
func (m *mover) play(reconcile func(context.Context) error) {
	done := make(chan struct{})
	m.t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ctx := m.t.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			_ = reconcile(ctx)
		}
	}()
}

// copyForSpoke is the Application as RHACM sends it, finalizer and all.
func copyForSpoke(hub *unstructured.Unstructured) *unstructured.Unstructured {
	copied := &unstructured.Unstructured{Object: map[string]any{"spec": hub.DeepCopy().Object["spec"]}}
	copied.SetGroupVersionKind(hub.GroupVersionKind())
	copied.SetNamespace(hub.GetNamespace())
	copied.SetName(hub.GetName())
	copied.SetFinalizers(hub.GetFinalizers())
	unstructured.RemoveNestedField(copied.Object, "spec", "destination", "name")
	_ = unstructured.SetNestedField(copied.Object, "https://kubernetes.default.svc", "spec", "destination", "server")
	return copied
}

const ownProject = `
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: $APP, namespace: argocd, annotations: {towline.io/allow-local-project: "true"}}
spec: {sourceRepos: ["$REPO"], destinations: [{server: "*", namespace: $APP}]}
`

// workRights are what the pull model adds to the work agent's.
const workRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $APP, labels: {open-cluster-management.io/aggregate-to-work: "true"}}
rules: [{apiGroups: [argoproj.io], resources: [applications, appprojects], verbs: ["*"]}]
`

func (m *mover) work() *unstructured.Unstructured {
	return m.object(`{apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork, metadata: {name: $APP, namespace: ` + m.spoke.Name + `}}`)
}

// playPropagation overwrites the ManifestWork at each change of an Application that has the pull label.
func (m *mover) playPropagation() {
	var last string
	project, emptyWork := m.json(ownProject), m.work()
	m.play(func(ctx context.Context) error {
		app := m.hubApp()
		if err := m.lab.Hub.Get(ctx, client.ObjectKeyFromObject(app), app); err != nil {
			return err
		}
		now := app.GetResourceVersion()
		if pull, _ := strconv.ParseBool(app.GetLabels()[v1alpha1.LabelPull]); !pull || now == last {
			last = now
			return nil
		}
		payload, _ := json.Marshal(copyForSpoke(app))
		var spec map[string]any
		if err := yaml.Unmarshal(fmt.Appendf(nil, `
workload: {manifests: [%s, %s]}
manifestConfigs:
- resourceIdentifier: {group: argoproj.io, resource: applications, namespace: argocd, name: %s}
  updateStrategy: {type: ServerSideApply, serverSideApply: {force: true}}
deleteOption:
  propagationPolicy: SelectivelyOrphan
  selectivelyOrphans: {orphaningRules: [{group: argoproj.io, resource: appprojects, namespace: argocd, name: %s}]}
`, project, payload, app.GetName(), m.name), &spec); err != nil {
			return err
		}
		work := emptyWork.DeepCopy()
		_, err := controllerutil.CreateOrUpdate(ctx, m.lab.Hub, work, func() error {
			work.SetAnnotations(map[string]string{v1alpha1.AnnotationWorkNamespace: app.GetNamespace(), v1alpha1.AnnotationWorkName: app.GetName()})
			work.Object["spec"] = maps.Clone(spec)
			return nil
		})
		if err == nil {
			last = now
		}
		return err
	})
}

const (
	agentGitOpsCluster = `
apiVersion: apps.open-cluster-management.io/v1beta1
kind: GitOpsCluster
metadata: {name: $APP, namespace: argocd, annotations: {towline.io/argocd-provided: "true"}}
spec:
  argoServer: {argoNamespace: argocd}
  placementRef: {kind: Placement, name: $APP}
  gitopsAddon: {enabled: true, argoCDAgent: {enabled: true, mode: managed}}
`
	agentPolicy = `
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: $APP-argocd-policy, namespace: argocd}
spec:
  policy-templates:
  - objectDefinition:
      kind: ConfigurationPolicy
      spec: {object-templates: [{objectDefinition: {kind: ArgoCD, spec: {argoCDAgent: {agent: {enabled: true}}}}}]}
`
)

func (m *mover) addonObjects() []*unstructured.Unstructured {
	const format = `{apiVersion: addon.open-cluster-management.io/v1beta1, kind: %s, metadata: {name: %s, namespace: %s}, spec: {}}`
	return []*unstructured.Unstructured{
		m.object(fmt.Sprintf(format, "ManagedClusterAddOn", "gitops-addon", m.spoke.Name)),
		m.object(fmt.Sprintf(format, "AddOnDeploymentConfig", "gitops-addon-config", m.spoke.Name)),
	}
}

func agentEnabled(ctx context.Context, hub *labtest.Cluster, policy *unstructured.Unstructured) (bool, error) {
	err := hub.Get(ctx, client.ObjectKeyFromObject(policy), policy)
	return strings.Contains(fmt.Sprint(policy.Object["spec"]), "enabled:true"), err
}

// playAgentMode gives a GitOpsCluster's cluster its addon. While the Policy has the agent on, it makes a missing
// Application again, and overwrites it at each change of the hub's, whoever else has marked it.
func (m *mover) playAgentMode() {
	var last string
	var enforced int64
	gitOps, policy, addon := m.object(agentGitOpsCluster), m.object(agentPolicy), m.addonObjects()
	replica := m.object(`{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: argocd.$APP-argocd-policy, namespace: ` + m.spoke.Name + `}}`)
	m.provide(m.lab.Hub, replica.DeepCopy())
	m.play(func(ctx context.Context) error {
		if err := m.lab.Hub.Get(ctx, client.ObjectKeyFromObject(gitOps), gitOps); err != nil {
			return err
		}
		on, err := agentEnabled(ctx, m.lab.Hub, policy)
		if err != nil {
			return err
		}
		if policy.GetGeneration() != enforced {
			status := fmt.Appendf(nil, `{"status": {"compliant": "Compliant", "details": [{"history": [{"lastTimestamp": %q}]}]}}`, time.Now().Format(time.RFC3339))
			if err := m.lab.Hub.Patch(ctx, replica, client.RawPatch(types.MergePatchType, status)); err != nil {
				return err
			}
			enforced = policy.GetGeneration()
		}
		if !on {
			return nil
		}
		for _, object := range addon {
			if err := m.lab.Hub.Create(ctx, object.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
		}
		app := m.hubApp()
		if err := m.lab.Hub.Get(ctx, client.ObjectKeyFromObject(app), app); err != nil {
			return err
		}
		sent := copyForSpoke(app)
		annotations := app.GetAnnotations()
		annotations["argocd.argoproj.io/source-uid"] = string(app.GetUID())
		if annotations[v1alpha1.AnnotationHandedOver] == "" {
			delete(annotations, v1alpha1.AnnotationSkipReconcile) // only the lab's template has it
		}
		copied := sent.DeepCopy()
		_, err = controllerutil.CreateOrUpdate(ctx, m.spoke, copied, func() error {
			if copied.GetUID() == "" || app.GetResourceVersion() != last {
				copied.SetLabels(app.GetLabels())
				copied.SetAnnotations(annotations)
				copied.SetFinalizers(app.GetFinalizers())
				copied.Object["spec"] = sent.Object["spec"]
			}
			return nil
		})
		if err == nil {
			last = app.GetResourceVersion()
		}
		return err
	})
}
