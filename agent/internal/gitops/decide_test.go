package gitops

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func installing() Options {
	return Options{
		Namespace: "gitops", channel: "gitops-1.21", approval: "Manual", source: "a", sourceNamespace: "b",
		approvedCSV: "openshift-gitops-operator.v1.21.1", deployTo: []string{"shop"},
	}
}

// healthy is a cluster where the agent made every layer.
func healthy(t *testing.T) *state {
	const ours = "metadata: {name: ours, labels: {towline.io/created-by: towline-agent}}"
	return &state{
		unread: map[string]error{}, hasOLM: true, hasInstanceKind: true,
		subscriptions: decoded[[]subscription](t, `[{`+ours+`,
  spec: {name: openshift-gitops-operator, channel: gitops-1.21, installPlanApproval: Manual, source: a, sourceNamespace: b},
  status: {currentCSV: openshift-gitops-operator.v1.21.1, installedCSV: openshift-gitops-operator.v1.21.1}}]`),
		plan:        decoded[*installPlan](t, "{spec: {clusterServiceVersionNames: [openshift-gitops-operator.v1.21.1]}, status: {phase: Complete}}"),
		csv:         decoded[*clusterServiceVersion](t, "{spec: {version: 1.21.1}, status: {phase: Succeeded}}"),
		instances:   decoded[[]instance](t, "[{"+ours+", status: {phase: Available}}]"),
		controllers: decoded[[]workload](t, "[{spec: {replicas: 2}, status: {readyReplicas: 2, updatedReplicas: 2}}]"),
		targets:     decoded[[]object](t, "[{metadata: {name: shop, labels: {argocd.argoproj.io/managed-by: gitops}}}]"),
	}
}

func TestEachLayerIsJudgedApart(t *testing.T) {
	bare := func(s *state) { *s = state{unread: s.unread, hasOLM: true} }
	noInstance := func(s *state) { s.instances, s.controllers = nil, nil }
	waiting := func(s *state) { s.plan.Status.Phase = "RequiresApproval" }
	for name, test := range map[string]struct {
		change func(*Options, *state)
		want   string
		next   step
	}{
		"no OLM":              {func(_ *Options, s *state) { *s = state{} }, "-Subscription:NoOLM", nothing},
		"nothing there":       {func(_ *Options, s *state) { bare(s) }, "-Subscription:Creating", subscribe},
		"Argo CD from Helm":   {func(_ *Options, s *state) { bare(s); s.otherArgoCD = true }, "-Subscription:Conflict", nothing},
		"two OperatorGroups":  {func(_ *Options, s *state) { bare(s); s.groups = make([]operatorGroup, 2) }, "-Subscription:Conflict", nothing},
		"two Subscriptions":   {func(_ *Options, s *state) { noInstance(s); s.subscriptions = make([]subscription, 2) }, "-Subscription:Conflict", nothing},
		"community operator":  {func(_ *Options, s *state) { noInstance(s); s.subscriptions[0].Spec.Package = communityPackage }, "-Subscription:Conflict@1.21.1", nothing},
		"a new channel":       {func(o *Options, _ *state) { o.channel = "gitops-1.22" }, "+Subscription:Differs@1.21.1", nothing},
		"a deleted plan":      {func(_ *Options, s *state) { s.plan = nil }, "+InstallPlan:Complete@1.21.1", nothing},
		"a failed plan":       {func(_ *Options, s *state) { s.plan.Status.Phase = "Failed" }, "-InstallPlan:Failed@1.21.1", nothing},
		"the approved plan":   {func(_ *Options, s *state) { waiting(s) }, "-InstallPlan:Installing@1.21.1", approve},
		"no approved version": {func(o *Options, s *state) { waiting(s); o.approvedCSV = "" }, "-InstallPlan:RequiresApproval@1.21.1", nothing},
		"a failed operator":   {func(_ *Options, s *state) { noInstance(s); s.csv.Status.Phase = "Failed" }, "-CSV:Failed@1.21.1", nothing},
		"no instance":         {func(_ *Options, s *state) { noInstance(s) }, "-Instance:Creating", createInstance},
		"only a controller":   {func(_ *Options, s *state) { s.instances = nil }, "+Controller:Running", nothing},
		"two instances":       {func(_ *Options, s *state) { s.instances = make([]instance, 2) }, "-Instance:Conflict", nothing},
		"a deleted instance":  {func(_ *Options, s *state) { s.instances[0].Metadata.DeletionTimestamp = "now" }, "-Instance:Terminating", nothing},
		"scaled to zero":      {func(_ *Options, s *state) { s.controllers[0].Spec.Replicas = 0 }, "-Controller:ScaledToZero", nothing},
		"a shard is down":     {func(_ *Options, s *state) { s.controllers[0].Status.ReadyReplicas = 1 }, "-Controller:Unavailable", nothing},
		"an old template":     {func(_ *Options, s *state) { s.controllers[0].Metadata.Generation = 2 }, "-Controller:Updating", nothing},
		"too narrow":          {func(o *Options, _ *state) { o.clusterScoped = true }, "-Access:NotClusterScoped", nothing},
		"too wide":            {func(o *Options, _ *state) { o.Namespace = defaultNamespace }, "-Access:ClusterScoped", nothing},
		"a new namespace":     {func(_ *Options, s *state) { s.targets[0].Metadata.Labels = nil }, "-Access:Labelling", labelNamespaces},
		"a plan that installs more": {func(_ *Options, s *state) {
			waiting(s)
			s.plan.Spec.CSVs = append(s.plan.Spec.CSVs, "other.v2")
		}, "-InstallPlan:RequiresApproval@1.21.1", nothing},
		"no such channel": {func(_ *Options, s *state) {
			s.subscriptions[0].Status.Conditions = []condition{{Type: "CatalogSourcesUnhealthy", Status: "False"}, {Type: "ResolutionFailed", Status: "True"}}
		}, "-Subscription:ResolutionFailed@1.21.1", nothing},
	} {
		t.Run(name, func(t *testing.T) {
			o, s := installing(), healthy(t)
			test.change(&o, s)
			verdicts, next := decide(o, s), nothing
			for _, v := range verdicts {
				next = max(next, v.next)
			}
			if !slices.Contains(strings.Fields(summary(verdicts)), test.want) || next != test.next {
				t.Errorf("want %s and step %d, got %+v", test.want, test.next, verdicts)
			}
			if next != subscribe && next != createInstance {
				return
			}
			for _, layer := range []string{layerSubscription, layerCSV, layerInstance, layerController} {
				s.unread = map[string]error{layer: errors.New("timeout")}
				if slices.ContainsFunc(decide(o, s), func(v verdict) bool { return v.next != nothing }) {
					t.Errorf("the agent creates although it could not read the %s", layer)
				}
			}
		})
	}
}

func TestControllerVersion(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123"
	for _, test := range []struct{ image, label, want string }{
		{"example.com/argocd:v3.4.2", "other", "v3.4.2"},
		{"example.com/argocd:v3.4.2" + digest, "", "v3.4.2"},
		{"example.com:5000/argocd" + digest, "v3.4.2", "v3.4.2"},
		{"example.com:5000/argocd" + digest, "", "sha256:0123456789ab"},
		{"example.com:5000/argocd", "", ""},
	} {
		w := decoded[workload](t, "spec: {template: {spec: {containers: [{image: '"+test.image+"'}]}}}")
		w.Metadata.Labels = map[string]string{labelVersion: test.label}
		if got := w.version(); got != test.want {
			t.Errorf("%s: got %q, want %q", test.image, got, test.want)
		}
	}
}
