package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
)

const (
	teamNamespace = "demo"
	// hiccup is how long a Placement is wrong, unless the hub's API is away when it should be mended.
	hiccup = 2 * time.Second
)

const appYAML = `
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: %[1]s, namespace: %[2]s}
spec:
  placementRef: {name: %[1]s}
  removal: {grace: %[3]s, budget: 100%%}
  rollout: %[4]s
  template:
    spec:
      project: demo
      source: {repoURL: %[5]q, targetRevision: %[1]s, path: web}
      destination: {namespace: %[1]s}
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        retry: {limit: -1, backoff: {duration: 1s, maxDuration: 5s}}
      info: %[6]s
`

const workloadYAML = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {commit: "%d"}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
`

// editInfo is how a spec says which edit it is, and for which cluster it was rendered.
func editInfo(n int) []byte {
	text, _ := json.Marshal([]info{{"edit", strconv.Itoa(n)}, {"cluster", "{{ .cluster.name }}"}}) // strings cannot fail
	return text
}

func named(app string) metav1.ObjectMeta {
	if app == outsider {
		return metav1.ObjectMeta{Namespace: outsider, Name: app}
	}
	return metav1.ObjectMeta{Namespace: teamNamespace, Name: app}
}

// placement has no tolerations, so a cluster that OCM cannot reach drops out of it.
func (o Options) placement(app string) *clusterv1beta1.Placement {
	match := []metav1.LabelSelectorRequirement{{Key: app, Operator: metav1.LabelSelectorOpDoesNotExist}}
	if app == near {
		match = append(match, metav1.LabelSelectorRequirement{Key: "name", Operator: metav1.LabelSelectorOpIn, Values: o.near()})
	}
	return &clusterv1beta1.Placement{
		ObjectMeta: named(app),
		Spec: clusterv1beta1.PlacementSpec{Predicates: []clusterv1beta1.ClusterPredicate{{
			RequiredClusterSelector: clusterv1beta1.ClusterSelector{LabelSelector: metav1.LabelSelector{MatchExpressions: match}},
		}}},
	}
}

func (r *run) ship(ctx context.Context, app string) error {
	repoURL, err := r.read("repo.url")
	if err != nil {
		return err
	}
	grace, rollout := maxDuration, "null"
	switch app {
	case roaming:
		grace = roamingGrace
	case waved:
		rollout = fmt.Sprintf("{onFailure: Halt, waves: [{name: canary, selector: {matchLabels: {name: %s}}, soak: %s}, {name: rest, maxFailures: %d}]}",
			canary, canarySoak, r.Spokes)
	}
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, appYAML, app, named(app).Namespace, grace, rollout, repoURL, editInfo(0)), object); err != nil {
		return err
	}
	if err := r.commit(ctx, app); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app}}
	for _, spoke := range r.spokes {
		if err := spoke.Create(ctx, namespace.DeepCopy()); err != nil {
			return err
		}
	}
	for _, o := range []client.Object{namespace, r.placement(app), object} {
		if err := r.hub.Create(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// commit holds the lock throughout, so that the history knows a commit before it sees a spoke with it.
func (r *run) commit(ctx context.Context, app string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent, earlier := "refs/heads/main", r.history.commits[app]
	if len(earlier) > 0 {
		parent = earlier[len(earlier)-1]
	}
	workload := fmt.Sprintf(workloadYAML, len(earlier))
	git := exec.CommandContext(ctx, "git", "fast-import", "--quiet", "--date-format=now")
	// The user's own settings, such as a hook or $GIT_DIR, stay out.
	git.Dir, git.Env = r.path("repo"), []string{"PATH=" + os.Getenv("PATH")}
	git.Stdin = strings.NewReader(fmt.Sprintf("commit refs/heads/%s\nmark :1\ncommitter Towline lab <lab@towline.invalid> now\n"+
		"data %d\n%[1]s\nfrom %[3]s\nM 100644 inline web/web.yaml\ndata %d\n%s\n\nget-mark :1\n", app, len(app), parent, len(workload), workload))
	output, err := git.CombinedOutput()
	if err != nil {
		return fmt.Errorf("git fast-import: %w\n%s", err, output)
	}
	r.history.commits[app] = append(earlier, strings.TrimSpace(string(output)))
	return nil
}

// change tells the history first, since a request that fails may yet have landed.
func (r *run) change(ctx context.Context, c change) error {
	defer r.count(r.changes, string(c.verb))
	app, p := &v1alpha1.FleetApplication{ObjectMeta: named(c.app)}, place{c.cluster, c.app}
	label := func(value string) error {
		return r.patch(ctx, &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: c.cluster}}, `{"metadata":{"labels":{%q:%s}}}`, c.app, value)
	}
	switch c.verb {
	case edit:
		var n int
		r.locked(func() { r.history.edits[c.app]++; n = r.history.edits[c.app] })
		made := timedEdit{n, time.Now()}
		if c.app == near {
			r.locked(func() { r.timed = append(r.timed, made) })
		}
		return r.patch(ctx, app, `{"spec":{"template":{"spec":{"info":%s}}}}`, editInfo(n))
	case commit:
		return r.commit(ctx, c.app)
	case command:
		time.Sleep(time.Millisecond) // the resolution of a sequence
		issued := time.Now().Truncate(time.Millisecond)
		r.locked(func() { r.history.commands = append(r.history.commands, issued.UnixMilli()) })
		text, _ := json.Marshal(v1alpha1.Command{Issued: metav1.NewMicroTime(issued), Verb: v1alpha1.VerbSync}) // plain fields cannot fail
		return r.patch(ctx, app, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationCommand, text)
	case leave:
		r.locked(func() { r.history.leaves[p], r.history.out[p] = append(r.history.leaves[p], time.Now()), true })
		return label(`"off"`)
	case rejoin:
		r.locked(func() { delete(r.history.out, p) })
		return label("null")
	case flicker:
		return briefly(ctx, func() error { return label(`"off"`) }, func() error { return label("null") })
	case undecide:
		return r.undecide(ctx, c.app)
	default:
		return r.replacePlacement(ctx, c.app)
	}
}

func (r *run) undecide(ctx context.Context, app string) error {
	return r.await(ctx, func() error {
		return r.hub.DeleteAllOf(ctx, &clusterv1beta1.PlacementDecision{},
			client.InNamespace(teamNamespace), client.MatchingLabels{clusterv1beta1.PlacementLabel: app})
	})
}

// replacePlacement deletes the old decisions itself. The hub ignores them, and Kubernetes' garbage collector can leave
// them in the way if the Placement is replaced while the API server restarts.
func (r *run) replacePlacement(ctx context.Context, app string) error {
	return briefly(ctx,
		func() error {
			return r.await(ctx, func() error { return client.IgnoreNotFound(r.hub.Delete(ctx, r.placement(app))) })
		},
		func() error {
			err := r.await(ctx, func() error { return client.IgnoreAlreadyExists(r.hub.Create(ctx, r.placement(app))) })
			return errors.Join(err, r.undecide(ctx, app))
		})
}

func briefly(ctx context.Context, do, undo func() error) error {
	if err := do(); err != nil {
		return err
	}
	sleep(ctx, hiccup)
	return undo()
}

func (r *run) patch(ctx context.Context, object client.Object, format string, args ...any) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
	return r.await(ctx, func() error { return r.hub.Patch(ctx, object, patch) })
}
