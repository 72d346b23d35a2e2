package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"
)

var resources = []resource{
	applications, applicationSets, appProjects, secrets, configMaps, fleetClusters, ledgers, enrollments, managedClusters, placements,
	decisions, bindings, manifestWorks, addons, addonConfigs, policies, serviceAccounts, rhacmGitOps, ocmGitOps,
}

// store is a hub's API in memory.
type store struct {
	*testing.T
	api *fake.FakeDynamicClient
}

func newStore(t *testing.T) store {
	lists := map[schema.GroupVersionResource]string{}
	for _, r := range resources {
		lists[r.GroupVersionResource] = r.kind + "List"
	}
	return store{t, fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)}
}

func (s store) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func split(id string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(id, "/"); ok {
		return namespace, name
	}
	return "", id
}

// get returns nil for an object that is not there.
func (s store) get(r resource, id string) *unstructured.Unstructured {
	namespace, name := split(id)
	object, _ := s.api.Tracker().Get(r.GroupVersionResource, namespace, name)
	found, _ := object.(*unstructured.Unstructured)
	return found
}

// put merges YAML into an object, which it creates if need be.
func (s store) put(r resource, id, format string, args ...any) {
	s.Helper()
	object := s.get(r, id)
	if object == nil {
		namespace, name := split(id)
		object = &unstructured.Unstructured{}
		object.SetGroupVersionKind(r.GroupVersion().WithKind(r.kind))
		object.SetNamespace(namespace)
		object.SetName(name)
		s.must(s.api.Tracker().Create(r.GroupVersionResource, object, namespace))
	}
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	s.must(err)
	merged, err := jsonpatch.MergePatch(encode(object), patch)
	s.must(err)
	s.must(object.UnmarshalJSON(merged))
	s.update(r, object)
}

func (s store) update(r resource, object *unstructured.Unstructured) {
	s.must(s.api.Tracker().Update(r.GroupVersionResource, object, object.GetNamespace()))
}

func (s store) drop(r resource, id string) {
	namespace, name := split(id)
	s.must(s.api.Tracker().Delete(r.GroupVersionResource, namespace, name))
}

// text is a field as JSON, or "null".
func text(object *unstructured.Unstructured, field string) string {
	if object == nil {
		return "null"
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
	return string(encode(value))
}

func (s store) plan(o Options) Plan {
	s.Helper()
	o.Namespace, o.Now = "towline", time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)
	state, err := Observe(s.Context(), s.api, o)
	s.must(err)
	s.api.ClearActions()
	plan, err := Next(state, o)
	s.must(err)
	return plan
}

const (
	pullLabel     = "apps.open-cluster-management.io/pull-to-ocm-managed-cluster"
	pullCluster   = "apps.open-cluster-management.io/ocm-managed-cluster"
	skipReconcile = "argocd.argoproj.io/skip-reconcile"
	deliverLabel  = "towline.io/deliver"
	handedOver    = "towline.io/handed-over"
)

// world is a hub with one generated Application for each cluster, and a model of all that acts on them.
type world struct {
	store
	from     source
	clusters []string
	template map[string]metav1.ObjectMeta
	spokes   map[string]*spoke
}

// spoke is a cluster's copy of the Application.
type spoke struct {
	exists bool
	// owned is true while deleting the ManifestWork would delete the Application, and with it the workload.
	owned bool
	// towline and work say who keeps the spec up to date.
	towline, work bool
	// agent is true while agent mode's agent runs. It follows the Policy a turn late.
	agent bool
	// workSpec is the last that was seen, to count the work's generations.
	workSpec string
}

func newWorld(t *testing.T, from source) *world { return newWorldOf(t, from, "east", "west") }

func newWorldOf(t *testing.T, from source, clusters ...string) *world {
	w := &world{store: newStore(t), from: from, clusters: clusters, template: map[string]metav1.ObjectMeta{}, spokes: map[string]*spoke{}}
	w.put(bindings, "argocd/edge", `spec: {clusterSet: edge}`)
	w.put(placements, "argocd/all", `spec: {}`)
	w.put(rhacmGitOps, "argocd/gitops", `spec: {placementRef: {name: all}, argoServer: {argoNamespace: argocd}, createPolicyTemplate: true}`)
	w.put(appProjects, "argocd/shop", `{metadata: {annotations: {towline.io/allow-local-project: "true"}}, spec: {destinations: [{name: "*", namespace: "*"}]}}`)
	w.put(applicationSets, "argocd/shop", `spec: {template: {}, preservedFields: {annotations: [theirs]}}`)
	for _, c := range w.clusters {
		w.put(decisions, "argocd/all-"+c, `{metadata: {labels: {cluster.open-cluster-management.io/placement: all}}, status: {decisions: [{clusterName: %s}]}}`, c)
		w.put(managedClusters, c, `metadata: {labels: {name: %s}}`, c)
		meta, destination := metav1.ObjectMeta{Labels: map[string]string{"team": "shop"}, Annotations: map[string]string{"note": "x"}}, "server: https://"+c
		switch from {
		case fromWork:
			meta.Labels[pullLabel], meta.Annotations[pullCluster], meta.Annotations[skipReconcile] = "True", c, "true"
			w.secret(c+"-application-manager-cluster-secret", c, "")
		case fromAgent:
			destination = "name: " + c
			w.secret("cluster-"+c, c, `{"password": "hunter2"}`)
			w.put(secrets, "argocd/cluster-"+c, `metadata: {labels: {argocd-agent.argoproj-labs.io/agent-name: %s}}`, c)
			w.put(rhacmGitOps, "argocd/gitops", `spec: {gitopsAddon: {enabled: true, argoCDAgent: {enabled: true}}}`)
			w.put(rhacmGitOps, "argocd/gitops", `metadata: {annotations: {towline.io/argocd-provided: "true"}}`)
			w.put(policies, "argocd/gitops-argocd-policy", `spec: {policy-templates: [{objectDefinition: {spec: {object-templates: [
  {objectDefinition: {kind: ArgoCD, spec: {argoCDAgent: {agent: {enabled: true}}}}}, {objectDefinition: {kind: Role}}]}}}]}`)
		case fromPush:
			w.secret(c+"-pusher-cluster-secret", c, `{"bearerToken": "hunter2"}`)
			w.put(serviceAccounts, c+"/pusher", `spec: {}`)
		}
		w.template[c], w.spokes[c] = meta, &spoke{exists: from == fromAgent}
		w.put(applications, "argocd/shop-"+c, `{metadata: %s, spec: {project: shop, destination: {%s}}}`, encode(meta), destination)
		w.put(applications, "argocd/shop-"+c, `metadata: {ownerReferences: [{kind: ApplicationSet, name: shop, controller: true}]}`)
	}
	w.settle()
	return w
}

func (w *world) secret(name, cluster, config string) {
	w.put(secrets, "argocd/"+name, `{metadata: {labels: {argocd.argoproj.io/secret-type: cluster}}, data: %s}`,
		encode(map[string][]byte{"name": []byte(cluster), "server": []byte("https://" + cluster + "/"), "config": []byte(config)}))
}

func (w *world) app(c string) *unstructured.Unstructured {
	return w.get(applications, "argocd/shop-"+c)
}
func (w *world) work(c string) *unstructured.Unstructured { return w.get(manifestWorks, c+"/shop") }

func (w *world) actors() []func(string) {
	return []func(string){w.generate, w.propagate, w.applyWork, w.serveAgent, w.enrol, w.deliver}
}

func (w *world) settle() {
	for _, c := range w.clusters {
		for _, act := range w.actors() {
			w.act(act, c)
		}
	}
}

// act runs one controller for one cluster, and checks what must always hold.
func (w *world) act(act func(string), c string) {
	act(c)
	s, work := w.spokes[c], w.work(c)
	if spec := text(work, "spec"); work != nil && spec != s.workSpec {
		s.workSpec = spec
		w.put(manifestWorks, c+"/shop", `metadata: {generation: %d}`, work.GetGeneration()+1)
	}
	switch {
	case work == nil && s.owned:
		w.Fatalf("the workload on %s was deleted with its ManifestWork", c)
	case s.towline && (s.work || w.pushed(c)):
		w.Fatalf("%s is delivered twice", c)
	case s.agent && w.get(rhacmGitOps, "argocd/gitops") == nil && w.get(addons, c+"/gitops-addon") != nil && !w.agentRuns():
		w.Fatalf("the GitOpsCluster went while the agent of %s ran", c)
	case w.from == fromAgent && !s.towline && !w.agentRuns() && w.app(c).GetAnnotations()[annotationRecord] == "":
		w.Fatalf("nothing delivers to %s", c)
	}
}

func (w *world) pushed(c string) bool {
	return w.from == fromPush && w.app(c).GetAnnotations()[skipReconcile] != "true"
}

func (w *world) agentRuns() bool {
	return strings.Contains(text(w.get(policies, "argocd/gitops-argocd-policy"), "spec"), `"enabled":true`)
}

// generate is the ApplicationSet controller, which reverts all but the preserved keys.
func (w *world) generate(c string) {
	app, set := w.app(c), w.get(applicationSets, "argocd/shop")
	keep := func(template, live map[string]string, field string) map[string]string {
		kept := maps.Clone(template)
		preserved, _, _ := unstructured.NestedStringSlice(set.Object, "spec", "preservedFields", field)
		for name, value := range live {
			if slices.Contains(preserved, name) {
				kept[name] = value
			}
		}
		return kept
	}
	app.SetLabels(keep(w.template[c].Labels, app.GetLabels(), "labels"))
	app.SetAnnotations(keep(w.template[c].Annotations, app.GetAnnotations(), "annotations"))
	w.update(applications, app)
}

// propagate is RHACM's controller, which overwrites the work of an Application that has the pull label.
func (w *world) propagate(c string) {
	if !isTrue(w.app(c).GetLabels()[pullLabel]) {
		return
	}
	if w.work(c) == nil {
		w.spokes[c].workSpec = ""
	}
	w.put(manifestWorks, c+"/shop", `{metadata: {annotations: null}, spec: null}`)
	w.put(manifestWorks, c+"/shop", `
metadata: {annotations: {apps.open-cluster-management.io/hub-application-namespace: argocd, apps.open-cluster-management.io/hub-application-name: shop-%s}}
spec:
  workload: {manifests: [
    {apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {namespace: argocd, name: shop}},
    {apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: argocd, name: shop-%[1]s}}]}
  manifestConfigs:
  - resourceIdentifier: {group: argoproj.io, resource: applications, namespace: argocd, name: shop-%[1]s}
    updateStrategy: {type: ServerSideApply, serverSideApply: {force: true}}
  deleteOption: {propagationPolicy: SelectivelyOrphan, selectivelyOrphans: {orphaningRules: [{group: argoproj.io, resource: appprojects, namespace: argocd, name: shop}]}}`, c)
}

// applyWork is the work agent.
func (w *world) applyWork(c string) {
	s, work := w.spokes[c], w.work(c)
	if s.work = false; work == nil {
		return
	}
	if configs := text(work, "spec.manifestConfigs"); !strings.Contains(configs, "ReadOnly") {
		s.exists, s.work = true, strings.Contains(configs, "ServerSideApply")
		s.owned = text(work, "spec.deleteOption.propagationPolicy") != `"Orphan"`
	}
	w.put(manifestWorks, c+"/shop", `status: {conditions: [{type: Applied, status: "True", observedGeneration: %d}]}`, work.GetGeneration())
}

// serveAgent is agent mode: the GitOpsCluster's controller, and the agent.
func (w *world) serveAgent(c string) {
	if w.from != fromAgent {
		return
	}
	if g := w.get(rhacmGitOps, "argocd/gitops"); g != nil {
		w.put(addons, c+"/gitops-addon", `spec: {}`)
		w.put(addonConfigs, c+"/gitops-addon-config", `spec: {}`)
		if g.GetAnnotations()[annotationSkipPolicy] != "true" && !w.agentRuns() {
			w.Fatal("RHACM would switch the agent on again")
		}
	}
	s, enforced := w.spokes[c], "2026-06-01T00:00:05Z"
	if s.agent = w.agentRuns(); s.agent {
		s.exists, enforced = true, "2026-01-01T00:00:00Z"
	}
	w.put(policies, c+"/argocd.gitops-argocd-policy", `status: {compliant: Compliant, details: [{history: [{lastTimestamp: %q}]}]}`, enforced)
}

// enrol is Towline's enrollment.
func (w *world) enrol(c string) {
	predicates := text(w.get(placements, "towline/argocd.gitops"), "spec.predicates")
	if w.get(enrollments, "towline/argocd.gitops") != nil && w.get(bindings, "towline/edge") != nil && (predicates == "null" || strings.Contains(predicates, c)) {
		w.put(fleetClusters, c, `{metadata: {labels: {towline.io/enrollment: argocd.gitops}}, status: {conditions: [{type: Fresh, status: "True"}]}}`)
	}
}

// deliver is Towline's hub and agent. It takes a turn to report, so that a run can stop between the two.
func (w *world) deliver(c string) {
	if w.get(fleetClusters, c) == nil {
		return
	}
	s, app, work := w.spokes[c], w.app(c), w.work(c)
	labels, annotations := app.GetLabels(), app.GetAnnotations()
	wanted := (isTrue(labels[deliverLabel]) || isTrue(labels[pullLabel])) && !isFalse(labels[deliverLabel]) && annotations[skipReconcile] == "true" &&
		(work == nil || work.GetAnnotations()[handedOver] != "") && (w.from != fromAgent || annotations[handedOver] != "")
	entry := func(state string) string { return fmt.Sprintf(`[{name: "argocd/application:shop-%s", %s}]`, c, state) }
	apps := "null"
	switch {
	case wanted && s.owned:
		apps = entry("state: Failed, layer: Conflict")
	case wanted && s.towline:
		apps = entry("state: Healthy")
	case wanted:
		s.towline, s.exists, apps = true, true, entry("state: Progressing")
	case s.towline:
		s.towline, s.exists, apps = false, false, entry("state: Removing, adopted: true")
	}
	w.put(fleetClusters, c, `status: {apps: %s}`, apps)
}

// theirs is all that a migration must put back.
func (w *world) theirs() map[string]string {
	all := map[string]string{}
	add := func(r resource, id string) {
		object := w.get(r, id)
		annotations := strings.Replace(text(object, "metadata.annotations"), "{}", "null", 1)
		all[r.kind+" "+id] = text(object, "metadata.labels") + annotations + text(object, "spec")
	}
	add(applicationSets, "argocd/shop")
	add(rhacmGitOps, "argocd/gitops")
	add(policies, "argocd/gitops-argocd-policy")
	for _, c := range w.clusters {
		add(applications, "argocd/shop-"+c)
		add(manifestWorks, c+"/shop")
		add(addons, c+"/gitops-addon")
	}
	return all
}
