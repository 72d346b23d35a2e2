package gitops

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	groupVersion    = "operators.coreos.com/v1"
	instanceVersion = "argoproj.io/v1beta1"

	unresolved = "-Subscription:Resolving -InstallPlan:NotFound -CSV:NotFound"
	installed  = "+Subscription:Subscribed@1.21.1 +InstallPlan:Complete@1.21.1 +CSV:Succeeded@1.21.1"
	noInstance = " -Instance:Waiting -Controller:NotFound"
)

func (c *cluster) hasSpec(o *unstructured.Unstructured, text string) {
	c.t.Helper()
	var want any
	must(c.t, yaml.Unmarshal([]byte(text), &want))
	must(c.t, c.admin.Get(c.t.Context(), client.ObjectKeyFromObject(o), o))
	if diff := cmp.Diff(want, o.Object["spec"]); diff != "" {
		c.t.Errorf("%s: %s", o.GetKind(), diff)
	}
}

func (c *cluster) untouched(o *unstructured.Unstructured) {
	c.t.Helper()
	if now := c.only(o.GetAPIVersion(), o.GetKind()); now.GetResourceVersion() != o.GetResourceVersion() {
		c.t.Errorf("%s changed: %s", o.GetKind(), cmp.Diff(o.Object, now.Object))
	}
}

func (c *cluster) lacks(apiVersion, kind string) {
	c.t.Helper()
	if all := c.all(apiVersion, kind); len(all) > 0 {
		c.t.Errorf("want no %s, got %v", kind, all)
	}
}

func TestABareClusterIsBuiltLayerByLayer(t *testing.T) {
	c := enrol(t, "install-namespaces")
	c.setManager("shop", "null")
	c.setManager("billing", "another")
	c.settles(unresolved + noInstance)
	outbox := c.deliver()
	c.says(outbox, false, "no Application CRD")
	sub := c.only(olmVersion, "Subscription")
	c.hasSpec(c.only(groupVersion, "OperatorGroup"), "{upgradeStrategy: Default}")
	c.hasSpec(sub, `{name: openshift-gitops-operator, channel: gitops-1.21, installPlanApproval: Manual, source: mirror, sourceNamespace: catalogs,
  startingCSV: openshift-gitops-operator.v1.21.1,
  config: {env: [{name: DISABLE_DEFAULT_ARGOCD_INSTANCE, value: 'true'}, {name: ARGOCD_CLUSTER_CONFIG_NAMESPACES, value: ''}]}}`)

	plan := c.offer(sub, "1.21.1")
	c.settles("+Subscription:Subscribed@1.21.1 -InstallPlan:Installing@1.21.1 -CSV:NotFound" + noInstance)
	c.hasSpec(plan, "{approval: Manual, approved: true, clusterServiceVersionNames: [openshift-gitops-operator.v1.21.1]}")

	addCRDs(t)
	csv := c.carryOut(sub, plan, "1.21.1", "Installing")
	c.settles("+Subscription:Subscribed@1.21.1 +InstallPlan:Complete@1.21.1 -CSV:Installing@1.21.1" + noInstance)
	c.lacks(instanceVersion, "ArgoCD")

	c.setStatus(csv, "{phase: Succeeded}")
	c.settles(installed + " -Instance:Pending -Controller:NotFound -Access:Conflict")
	if got := c.manager("shop") + " " + c.manager("billing") + " " + c.manager("openshift-gitops"); got != "openshift-gitops another " {
		t.Errorf("the namespaces are managed by %q", got)
	}

	c.setManager("billing", "null")
	c.setStatus(c.only(instanceVersion, "ArgoCD"), "{phase: Available}")
	controller := c.addController("StatefulSet", "openshift-gitops")
	c.settles(installed + " +Instance:Available -Controller:Unavailable@v3.4.2 +Access:Namespaces")
	c.setStatus(controller, running)

	upgrade := c.offer(sub, "1.21.2")
	c.settles("+Subscription:Subscribed@1.21.2 -InstallPlan:RequiresApproval@1.21.2 +CSV:Succeeded@1.21.1 +Instance:Available +Controller:Running@v3.4.2 +Access:Namespaces")
	c.hasSpec(upgrade, "{approval: Manual, approved: false, clusterServiceVersionNames: [openshift-gitops-operator.v1.21.2]}")
	c.says(outbox, true, "")
}

func TestAClusterThatHasSomeLayers(t *testing.T) {
	addCRDs(t)
	const foreign = `{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {namespace: default, name: theirs},
  spec: {name: openshift-gitops-operator, channel: latest, source: redhat-operators, sourceNamespace: openshift-marketplace}}`
	const group = `{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {namespace: openshift-gitops-operator, name: theirs}, spec: {targetNamespaces: [shop]}}`

	t.Run("the default rights report an instance", func(t *testing.T) {
		c := enrol(t, "existing")
		c.settles("-Instance:NotFound -Controller:NotFound")
		c.setStatus(c.addController("Deployment", "argocd"), running)
		c.settles("+Controller:Running@v3.4.2")
		c.setStatus(c.addInstance("argocd", "theirs"), "{phase: Available, conditions: [{type: Reconciled, status: 'False', message: broken}]}")
		c.settles("-Instance:ReconcileFailed +Controller:Running@v3.4.2")
	})

	t.Run("an operator is reported only with the rights for it", func(t *testing.T) {
		c := enrol(t, "existing")
		c.agent.options.reportOperator = true
		c.settles("-Subscription:Unreadable -Instance:NotFound -Controller:NotFound")
	})

	t.Run("reporting an operator installs nothing", func(t *testing.T) {
		c := enrol(t, "report-operator")
		c.settles("-Subscription:NotFound -Instance:NotFound -Controller:NotFound")
		sub := c.add(foreign)
		c.carryOut(sub, c.offer(sub, "1.21.1"), "1.21.1", "Succeeded")
		c.settles(installed + " -Instance:NotFound -Controller:NotFound")
	})

	t.Run("another's Subscription, plan and instance are left alone", func(t *testing.T) {
		c := enrol(t, "install-namespaces")
		c.setManager("shop", "null")
		sub := c.add(foreign)
		plan := c.offer(sub, "1.21.1")
		c.settles("+Subscription:Differs@1.21.1 -InstallPlan:RequiresApproval@1.21.1 -CSV:NotFound" + noInstance)
		c.untouched(plan)

		const below = "+Subscription:Differs@1.21.1 +InstallPlan:Complete@1.21.1 +CSV:Succeeded@1.21.1"
		c.carryOut(sub, plan, "1.21.1", "Succeeded")
		c.settles(below + noInstance) // this operator makes a default instance
		theirs := c.addInstance("openshift-gitops", "openshift-gitops")
		c.settles(below + " -Instance:Pending -Controller:NotFound +Access:Unchanged")
		c.untouched(sub)
		c.untouched(theirs)
		c.lacks(groupVersion, "OperatorGroup")
		if manager := c.manager("shop"); manager != "" {
			t.Errorf("shop was given to %s", manager)
		}
	})

	t.Run("an instance that outlived its operator stops an install", func(t *testing.T) {
		c := enrol(t, "install-cluster-wide")
		c.addInstance("default", "theirs")
		c.settles("-Subscription:Conflict" + noInstance)
		c.lacks(olmVersion, "Subscription")
	})

	t.Run("an OperatorGroup is used if it fits, and never changed", func(t *testing.T) {
		c := enrol(t, "install-cluster-wide")
		theirs := c.add(group)
		c.settles("-Subscription:Conflict" + noInstance)
		c.lacks(olmVersion, "Subscription")

		must(t, c.admin.Patch(t.Context(), theirs, c.merge("spec: {targetNamespaces: null}")))
		c.settles(unresolved + noInstance)
		c.untouched(theirs)
		sub := c.only(olmVersion, "Subscription")
		c.carryOut(sub, c.offer(sub, "1.21.1"), "1.21.1", "Succeeded")
		c.settles(installed + " -Instance:Pending -Controller:NotFound +Access:ClusterWide")
		// The addon binds the account that the operator names after the instance.
		binding := c.parse("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: 'towline-argocd:gitops:cluster-admin'}}")
		must(t, c.admin.Get(t.Context(), client.ObjectKeyFromObject(binding), binding))
		subjects, _, _ := unstructured.NestedSlice(binding.Object, "subjects")
		if got, want := subjects[0].(map[string]any)["name"], c.only(instanceVersion, "ArgoCD").GetName()+"-argocd-application-controller"; got != want {
			t.Errorf("the addon binds %s, want %s", got, want)
		}
	})

	t.Run("a name that is taken is reported", func(t *testing.T) {
		c := enrol(t, "install-cluster-wide")
		theirs := c.add(`{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {namespace: openshift-gitops-operator, name: openshift-gitops-operator},
  spec: {name: something-else, source: a, sourceNamespace: b}}`)
		c.settles("-Subscription:WriteFailed" + noInstance)
		c.untouched(theirs)
		c.only(groupVersion, "OperatorGroup")
	})
}
