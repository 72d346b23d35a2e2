package gitops

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"towline.io/towline/agent/internal/kube"
	"towline.io/towline/agent/internal/link"
	"towline.io/towline/agent/internal/spoke"
	"towline.io/towline/internal/apitest"
	"towline.io/towline/internal/toolcache"
	pb "towline.io/towline/proto/towline/v1"
)

var server apitest.Server

func TestMain(m *testing.M) { apitest.Main(m, &server, "olm") }

// cluster has OLM's CRDs and no OLM: a test plays its part, and the operator's. Tests take turns, since the agent
// looks in every namespace.
type cluster struct {
	t       *testing.T
	admin   client.Client
	clients *kube.Clients
	agent   *Installation
	reports []*pb.Installation
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enrol applies what the addon renders for a choice, and makes an agent with just those flags and rights.
func enrol(t *testing.T, choice string) *cluster {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "..", "testdata", "argocd", choice+".yaml"))
	must(t, err)
	var rendered struct {
		Args      []string
		Manifests []*unstructured.Unstructured
	}
	must(t, yaml.Unmarshal(text, &rendered))
	var options Options
	flags := flag.NewFlagSet(choice, flag.ContinueOnError)
	options.AddFlags(flags)
	must(t, flags.Parse(rendered.Args))

	c := &cluster{t: t}
	c.admin, err = client.New(server.Config, client.Options{FieldValidation: "Strict"})
	must(t, err)
	c.add(namespaceYAML(options.Namespace))
	for _, manifest := range rendered.Manifests {
		c.create(manifest)
	}
	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + choice + ":towline-agent"
	c.clients, err = kube.New(config, choice, options.Namespace)
	must(t, err)
	c.agent = New(c.clients, options, func(layers *pb.Installation) { c.reports = append(c.reports, layers) }, slog.New(slog.DiscardHandler))
	return c
}

// deliver starts the part of the agent that keeps Applications.
func (c *cluster) deliver() *link.Outbox {
	c.t.Helper()
	own, err := kube.New(server.Config, "default", "") // the rights in its own namespace are not in the files
	must(c.t, err)
	c.clients.ConfigMaps = own.ConfigMaps
	outbox := link.NewOutbox()
	delivery := spoke.New(c.clients, nil, outbox, slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() { delivery.Run(c.t.Context()) })
	c.t.Cleanup(running.Wait)
	<-delivery.Ready()
	return outbox
}

func (c *cluster) says(outbox *link.Outbox, reconciling bool, message string) {
	c.t.Helper()
	apitest.Eventually(c.t, func() error {
		if state := outbox.Snapshot().GetArgocd(); state.GetReconciling() != reconciling || !strings.Contains(state.GetMessage(), message) {
			return fmt.Errorf("the state of Argo CD is %v", state)
		}
		return nil
	})
}

// addCRDs adds, until the test ends, those that come with the operator.
func addCRDs(t *testing.T) {
	t.Helper()
	dir, err := toolcache.CRDs("argocd")
	must(t, err)
	options := envtest.CRDInstallOptions{
		Paths:   []string{filepath.Join("testdata", "argocds.yaml"), filepath.Join(dir, "application-crd.yaml"), filepath.Join(dir, "appproject-crd.yaml")},
		MaxTime: server.Env.CRDInstallOptions.MaxTime,
	}
	crds, err := envtest.InstallCRDs(server.Config, options)
	must(t, err)
	t.Cleanup(func() {
		must(t, envtest.UninstallCRDs(server.Config, options))
		admin, err := client.New(server.Config, client.Options{})
		must(t, err)
		for _, crd := range crds {
			apitest.Eventually(t, func() error {
				if err := admin.Get(context.Background(), client.ObjectKeyFromObject(crd), crd); err != nil {
					return client.IgnoreNotFound(err)
				}
				// After a failed try, the API server's finalizer can lose its retry to a conflict. Any edit wakes it.
				if c := apihelpers.FindCRDCondition(crd, apiextensionsv1.Terminating); c != nil && c.Reason == "InstanceDeletionFailed" {
					crd.Labels = map[string]string{"again": crd.ResourceVersion}
					_ = admin.Update(context.Background(), crd) // on a conflict, the next round sees what changed
				}
				return fmt.Errorf("%s is still there: %v", crd.Name, crd.Status.Conditions)
			})
		}
	})
}

func (c *cluster) parse(text string) *unstructured.Unstructured {
	c.t.Helper()
	o := &unstructured.Unstructured{}
	must(c.t, yaml.Unmarshal([]byte(text), o))
	return o
}

func (c *cluster) add(text string) *unstructured.Unstructured {
	c.t.Helper()
	o := c.parse(text)
	c.create(o)
	return o
}

func (c *cluster) create(o *unstructured.Unstructured) {
	c.t.Helper()
	if o.GetKind() == "Namespace" { // nothing here would finish deleting one
		must(c.t, client.IgnoreAlreadyExists(c.admin.Create(c.t.Context(), o)))
		return
	}
	must(c.t, c.admin.Create(c.t.Context(), o))
	c.discard(o)
}

func (c *cluster) discard(o *unstructured.Unstructured) {
	c.t.Cleanup(func() { must(c.t, client.IgnoreNotFound(c.admin.Delete(context.Background(), o))) })
}

// only returns the cluster's one object of a kind.
func (c *cluster) only(apiVersion, kind string) *unstructured.Unstructured {
	c.t.Helper()
	all := c.all(apiVersion, kind)
	if len(all) != 1 {
		c.t.Fatalf("want one %s, got %v", kind, all)
	}
	c.discard(&all[0])
	return &all[0]
}

func (c *cluster) all(apiVersion, kind string) []unstructured.Unstructured {
	c.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	must(c.t, c.admin.List(c.t.Context(), list))
	return list.Items
}

func (c *cluster) merge(text string) client.Patch {
	c.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(text))
	must(c.t, err)
	return client.RawPatch(types.MergePatchType, body)
}

func (c *cluster) setStatus(o *unstructured.Unstructured, status string) {
	c.t.Helper()
	must(c.t, c.admin.Status().Patch(c.t.Context(), o, c.merge("status: "+status)))
}

func (c *cluster) setManager(namespace, manager string) {
	c.t.Helper()
	patch := c.merge(fmt.Sprintf("metadata: {labels: {%s: %s}}", labelManagedBy, manager))
	must(c.t, c.admin.Patch(c.t.Context(), c.parse(namespaceYAML(namespace)), patch))
}

func (c *cluster) manager(namespace string) string {
	c.t.Helper()
	o := c.parse(namespaceYAML(namespace))
	must(c.t, c.admin.Get(c.t.Context(), client.ObjectKeyFromObject(o), o))
	return o.GetLabels()[labelManagedBy]
}

// settles runs the agent until it reports these layers, and checks that it then has no more to say.
func (c *cluster) settles(want string) {
	c.t.Helper()
	apitest.Eventually(c.t, func() error {
		c.agent.reconcile(c.t.Context())
		var got []verdict
		for _, layer := range c.reports[len(c.reports)-1].GetComponents() {
			got = append(got, verdict{layer: layer.GetName(), ready: layer.GetReady(), reason: layer.GetReason(), version: layer.GetVersion(), message: layer.GetMessage()})
		}
		if summary(got) != want {
			return fmt.Errorf("want %s\ngot  %s\n%+v", want, summary(got), got)
		}
		return nil
	})
	before := len(c.reports)
	if moved := c.agent.reconcile(c.t.Context()); moved || len(c.reports) != before {
		c.t.Fatalf("nothing changed, yet the agent reported %v", c.reports[before:])
	}
}

// summary puts + before a layer that is ready and - before one that is not.
func summary(verdicts []verdict) string {
	words := make([]string, len(verdicts))
	for i, v := range verdicts {
		sign := map[bool]string{true: "+", false: "-"}[v.ready]
		words[i] = strings.TrimSuffix(sign+strings.Replace(v.layer, layerCSV, "CSV", 1)+":"+v.reason+"@"+v.version, "@")
	}
	return strings.Join(words, " ")
}

const olmVersion = "operators.coreos.com/v1alpha1"

func namespaceYAML(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
}

func (c *cluster) addInstance(namespace, name string) *unstructured.Unstructured {
	return c.add(fmt.Sprintf("{apiVersion: argoproj.io/v1beta1, kind: ArgoCD, metadata: {namespace: %s, name: %s}}", namespace, name))
}

// offer resolves a Subscription to a version, whose InstallPlan waits.
func (c *cluster) offer(sub *unstructured.Unstructured, version string) *unstructured.Unstructured {
	c.t.Helper()
	csv := gitOpsPackage + ".v" + version
	plan := c.add(fmt.Sprintf(`{apiVersion: %s, kind: InstallPlan, metadata: {namespace: %s, generateName: install-},
  spec: {approval: Manual, approved: false, clusterServiceVersionNames: [%s]}}`, olmVersion, sub.GetNamespace(), csv))
	c.setStatus(plan, "{phase: RequiresApproval, catalogSources: []}")
	c.setStatus(sub, fmt.Sprintf("{lastUpdated: '2026-01-01T00:00:00Z', currentCSV: %s, installPlanRef: {name: %s}}", csv, plan.GetName()))
	return plan
}

// carryOut completes an InstallPlan, and returns the ClusterServiceVersion.
func (c *cluster) carryOut(sub, plan *unstructured.Unstructured, version, phase string) *unstructured.Unstructured {
	c.t.Helper()
	csv := c.add(fmt.Sprintf(`{apiVersion: %s, kind: ClusterServiceVersion, metadata: {namespace: %s, name: %s.v%s},
  spec: {version: %[4]s, displayName: GitOps, install: {strategy: deployment}}}`, olmVersion, sub.GetNamespace(), gitOpsPackage, version))
	c.setStatus(csv, "{phase: "+phase+"}")
	c.setStatus(plan, "{phase: Complete}")
	c.setStatus(sub, "{installedCSV: "+csv.GetName()+"}")
	return csv
}

func (c *cluster) addController(kind, namespace string) *unstructured.Unstructured {
	c.t.Helper()
	return c.add(fmt.Sprintf(`{apiVersion: apps/v1, kind: %s,
  metadata: {namespace: %s, name: controller, labels: {app.kubernetes.io/component: application-controller}},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: 'argocd:v3.4.2'}]}}}}`, kind, namespace))
}

const running = "{observedGeneration: 1, replicas: 1, readyReplicas: 1, updatedReplicas: 1}"
