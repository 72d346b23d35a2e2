package migrate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const toTheEnd = math.MaxInt

// run migrates until it is done or has made so many writes, with the controllers taking turns at random. It returns the writes.
func (w *world) run(random *rand.Rand, o Options, limit int) (writes []string) {
	w.Helper()
	actors := w.actors()
	for turn := 0; len(writes) < limit; turn++ {
		plan := w.plan(o)
		if len(plan.Refusals) > 0 || turn > 500 {
			w.Fatalf("stuck after %q at %+v", writes, plan)
		}
		if len(plan.Tracks) == 0 {
			break
		}
		turns := 8
		if due := plan.Due(); len(due) > 0 {
			step := due[random.IntN(len(due))].Steps[0]
			w.must(step.Write.Apply(w.Context(), w.api))
			writes, turns = append(writes, step.Says), random.IntN(4)
		}
		for _, c := range w.clusters {
			w.act(func(string) {}, c)
		}
		for range turns {
			w.act(actors[random.IntN(len(actors))], w.clusters[random.IntN(len(w.clusters))])
		}
	}
	return writes
}

func (w *world) wantTowline(names ...string) {
	w.Helper()
	w.settle()
	w.settle()
	for _, c := range w.clusters {
		s, moved := w.spokes[c], slices.Contains(names, c)
		theirs := s.work || w.work(c) != nil || w.pushed(c) || w.from == fromAgent && w.app(c).GetAnnotations()[handedOver] == ""
		if s.towline != moved || theirs == moved || !s.exists && !w.pushed(c) {
			w.Fatalf("%s is %+v with %v; want it moved: %t", c, s, w.app(c), moved)
		}
	}
}

// From every step of either way, both ways lead to their end.
func TestInterruptedAtEveryStep(t *testing.T) {
	forward, back := Options{RemoveAddon: true}, Options{Back: true}
	for _, from := range []source{fromWork, fromAgent, fromPush} {
		for _, first := range []Options{forward, back} {
			t.Run(fmt.Sprintf("%s/back=%t", from, first.Back), func(t *testing.T) {
				t.Parallel()
				for stop, ended := 0, false; !ended; stop++ {
					for _, then := range []Options{forward, back} {
						t.Run(fmt.Sprintf("seed=%d/back=%t", stop, then.Back), func(t *testing.T) {
							random, w := rand.New(rand.NewPCG(uint64(stop), 0)), newWorldOf(t, from, "east")
							before := w.theirs()
							if first.Back {
								w.run(random, forward, toTheEnd)
							}
							ended = len(w.run(random, first, stop)) < stop
							if w.run(random, then, toTheEnd); !then.Back {
								w.wantTowline(w.clusters...)
								if from == fromAgent && (w.agentRuns() || w.get(rhacmGitOps, "argocd/gitops") != nil || w.get(addons, "east/gitops-addon") != nil || w.get(addonConfigs, "east/gitops-addon-config") != nil) {
									t.Errorf("agent mode is left: %v", w.theirs())
								}
								return
							}
							w.wantTowline()
							if diff := cmp.Diff(before, w.theirs()); diff != "" {
								t.Error(diff)
							}
						})
					}
					ended = ended || t.Failed()
				}
			})
		}
	}
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 0)) }

func TestOneClusterAtATime(t *testing.T) {
	for _, from := range []source{fromWork, fromAgent, fromPush} {
		t.Run(string(from), func(t *testing.T) {
			w := newWorld(t, from)
			w.run(seeded(), Options{Clusters: []string{"east"}}, toTheEnd)
			w.wantTowline("east")
			if w.get(fleetClusters, "west") != nil {
				t.Error("west was enrolled")
			}
			w.run(seeded(), Options{Clusters: []string{"west"}}, toTheEnd)
			w.wantTowline("east", "west")
			w.run(seeded(), Options{Clusters: []string{"east"}, Back: true}, toTheEnd)
			w.wantTowline("west")
			w.run(seeded(), Options{}, toTheEnd)
			w.wantTowline("east", "west")
			if got := text(w.get(placements, "towline/argocd.gitops"), "spec.predicates"); got != "null" {
				t.Errorf("the Placement is still narrowed: %s", got)
			}
		})
	}
}

func TestAgentModeEndsInOrder(t *testing.T) {
	w := newWorld(t, fromAgent)
	w.run(seeded(), Options{}, toTheEnd)
	if w.agentRuns() || w.get(rhacmGitOps, "argocd/gitops") == nil || w.get(addons, "east/gitops-addon") == nil {
		t.Errorf("without RemoveAddon: %v", w.theirs())
	}

	writes := newWorld(t, fromAgent).run(seeded(), Options{RemoveAddon: true}, toTheEnd)
	last := -1
	for _, prefix := range []string{"mark it for Towline to deliver to east", "stop its agents", "delete it,", "delete ManagedClusterAddOn east", "delete AddOnDeploymentConfig east"} {
		at := slices.IndexFunc(writes, func(says string) bool { return strings.HasPrefix(says, prefix) })
		if at <= last {
			t.Fatalf("%q is out of order in %q", prefix, writes)
		}
		last = at
	}
}

func TestWorkThatRHACMMadeReadOnlyIsStillOrphaned(t *testing.T) {
	w := newWorld(t, fromWork)
	w.run(seeded(), Options{}, 4)
	for _, c := range w.clusters {
		w.put(applications, "argocd/shop-"+c, `metadata: {labels: {%s: "false", %s: "true"}}`, pullLabel, deliverLabel)
		w.template[c].Labels[pullLabel], w.template[c].Labels[deliverLabel] = "false", "true"
		w.put(manifestWorks, c+"/shop", `spec: {manifestConfigs: [{resourceIdentifier: {group: argoproj.io, resource: applications, namespace: argocd, name: shop-%s}, updateStrategy: {type: ReadOnly}}]}`, c)
	}
	w.settle()
	w.run(seeded(), Options{}, toTheEnd)
	w.wantTowline(w.clusters...)
}

func TestEitherFormOfGitOpsCluster(t *testing.T) {
	long := strings.Repeat("x", 46) + "." + strings.Repeat("y", 30)
	for _, c := range []struct {
		form              resource
		name, spec        string
		enrollment, wants string
	}{
		{rhacmGitOps, "g", `argoServer: {argoNamespace: gitops}`, "argocd.g", `"argoCD":{"namespace":"gitops"},"placementRef"`},
		{rhacmGitOps, "g", `gitopsAddon: {enabled: true, argoCDAgent: {enabled: true, mode: autonomous}}`, "argocd.g", `"argoCD":{"namespace":"argocd"},"mode":"Autonomous"`},
		{ocmGitOps, "g", `argoCDAgentAddon: {mode: managed, agentNamespace: agents}`, "argocd.g", `"argoCD":{"namespace":"agents"},"placementRef"`},
		{ocmGitOps, long, `argoCDAgentAddon: {mode: autonomous}`, (&gitOpsCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: long}}).enrollmentName(), `"mode":"Autonomous"`},
	} {
		w := newWorld(t, fromPush)
		w.drop(rhacmGitOps, "argocd/gitops")
		w.put(bindings, "argocd/other", `spec: {clusterSet: other}`)
		w.put(placements, "argocd/all", `spec: {clusterSets: [edge], numberOfClusters: 2, predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {a: b}}}}]}`)
		w.put(c.form, "argocd/"+c.name, `spec: {placementRef: {name: all}, %s}`, c.spec)
		for _, step := range w.plan(Options{}).Tracks[0].Steps {
			w.must(step.Write.Apply(t.Context(), w.api))
		}
		got := text(w.get(enrollments, "towline/"+c.enrollment), "spec")
		if !strings.Contains(got, c.wants) || !strings.Contains(got, `{"name":"`+c.enrollment+`"}`) || len(c.enrollment) > 63 {
			t.Errorf("%s gave %s: %s", c.spec, c.enrollment, got)
		}
		placement := text(w.get(placements, "towline/"+c.enrollment), "spec")
		for _, want := range []string{`"clusterSets":["edge"]`, `"matchLabels":{"a":"b"}`, `"values":["east","west"]`} {
			if !strings.Contains(placement, want) || w.get(bindings, "towline/other") != nil {
				t.Errorf("the Placement %s lacks %s, or another set was bound", placement, want)
			}
		}
	}
}

func TestWhatCannotMoveIsRefusedAndLeft(t *testing.T) {
	const east = "argocd/shop-east"
	for want, c := range map[string]struct {
		from  source
		back  bool
		spoil func(*world)
	}{
		"is the hub itself": {from: fromPush, spoil: func(w *world) { w.put(managedClusters, "east", `metadata: {labels: {local-cluster: "true"}}`) }},
		"enrol it with":     {from: fromPush, spoil: func(w *world) { w.drop(rhacmGitOps, "argocd/gitops"); w.drop(fleetClusters, "east") }},
		"suspended":         {from: fromAgent, spoil: func(w *world) { w.put(fleetClusters, "east", `spec: {suspended: true}`) }},
		"opts out":          {from: fromWork, spoil: func(w *world) { w.put(applications, east, `metadata: {labels: {%s: "false"}}`, deliverLabel) }},
		"in Git":            {from: fromWork, spoil: func(w *world) { w.put(applications, east, `metadata: {annotations: {%s: root}}`, annotationTrackingID) }},
		"sends it on": {from: fromWork, spoil: func(w *world) {
			w.put(applications, east, `metadata: {annotations: {apps.open-cluster-management.io/destination-name: third}}`)
		}},
		"would put a second": {from: fromWork, spoil: func(w *world) {
			w.put(enrollments, "towline/argocd.gitops", `spec: {argoCD: {namespace: elsewhere}}`)
		}},
		"also has it": {from: fromWork, spoil: func(w *world) {
			w.put(manifestWorks, "west/old", `metadata: {annotations: %s}`, text(w.work("east"), "metadata.annotations"))
		}},
		"outside Argo CD's namespace": {from: fromPush, spoil: func(w *world) {
			w.drop(applications, east)
			w.put(applications, "team/shop-east", `spec: {destination: {name: east}}`)
		}},
		"no AppProject": {from: fromPush, spoil: func(w *world) { w.drop(appProjects, "argocd/shop") }},
		"destinations allow": {from: fromWork, spoil: func(w *world) {
			w.put(appProjects, "argocd/shop", `spec: {destinations: [{server: "https://kubernetes.default.svc", namespace: "*"}, {name: west, namespace: "*"}]}`)
		}},
		"stopped by hand": {from: fromAgent, back: true, spoil: func(w *world) {
			w.drop(policies, "argocd/gitops-argocd-policy")
			w.put(rhacmGitOps, "argocd/gitops", `metadata: {annotations: {%s: null, %s: "true"}}`, annotationRecord, annotationStopped)
		}},
		"has no credential": {from: fromPush, back: true, spoil: func(w *world) { w.secret("east-pusher-cluster-secret", "east", "{}") }},
		"died with": {from: fromPush, back: true, spoil: func(w *world) {
			w.put(secrets, "argocd/east-pusher-cluster-secret", `metadata: {labels: {apps.open-cluster-management.io/data-source: managed-service-account}}`)
			w.drop(serviceAccounts, "east/pusher")
		}},
		"no longer serves": {from: fromAgent, back: true, spoil: func(w *world) {
			w.drop(rhacmGitOps, "argocd/gitops")
			w.drop(secrets, "argocd/cluster-east")
		}},
		"pull model is off": {from: fromWork, back: true, spoil: func(w *world) {
			w.put(configMaps, "acm/multicluster-integrations-config", `data: {config.yaml: "pullModel: {basic: {disabled: true}}"}`)
		}},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, c.from)
			if w.run(seeded(), Options{}, 3); c.back {
				w.run(seeded(), Options{}, toTheEnd)
			}
			w.settle()
			c.spoil(w)
			plan := w.plan(Options{Back: c.back})
			if !slices.ContainsFunc(plan.Refusals, func(r string) bool { return strings.Contains(r, "shop-east") && strings.Contains(r, want) }) {
				t.Errorf("refusals: %q", plan.Refusals)
			}
			for _, track := range plan.Tracks {
				if strings.Contains(track.Subject, "shop-east") || strings.Contains(track.Subject, "GitOpsCluster") || c.back && strings.Contains(track.Subject, "ApplicationSet") {
					t.Errorf("it would still take %+v", track)
				}
			}
			if c.from == fromPush && slices.ContainsFunc(plan.Revocable, func(c Credential) bool { return c.Cluster == "east" }) {
				t.Errorf("revocable: %v", plan.Revocable)
			}
		})
	}
}

func TestWaitsForASyncAndForAStaleCluster(t *testing.T) {
	w := newWorld(t, fromPush)
	w.run(seeded(), Options{}, 3)
	w.settle()
	w.run(seeded(), Options{}, 1)
	w.put(applications, "argocd/shop-east", `operation: {sync: {}}`)
	w.put(fleetClusters, "west", `status: {conditions: [{type: Fresh, status: "False", reason: Lost}]}`)
	var got []string
	for _, track := range w.plan(Options{}).Tracks {
		got = append(got, track.Steps[0].Says)
	}
	if diff := cmp.Diff([]string{"wait for its sync to end", "wait for west to be enrolled and fresh (Lost)"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestCredentialsAreListedOnlyForClustersThatMove(t *testing.T) {
	plan := newWorld(t, fromPush).plan(Options{Clusters: []string{"east"}})
	want := []Credential{{"east", "Secret", "argocd/east-pusher-cluster-secret"}, {"east", "ManagedServiceAccount", "east/pusher"}}
	if diff := cmp.Diff(want, plan.Revocable); diff != "" {
		t.Error(diff)
	}
	for _, from := range []source{fromWork, fromAgent} {
		if got := newWorld(t, from).plan(Options{}).Revocable; got != nil {
			t.Errorf("%s has no push credential, but: %v", from, got)
		}
	}
}

func TestAClustersOwnProjectIsPointedOut(t *testing.T) {
	w := newWorld(t, fromWork)
	w.put(appProjects, "argocd/shop", `metadata: {annotations: null}`)
	if notes := w.plan(Options{}).Notes; len(notes) != 1 || !strings.Contains(notes[0], "towline.io/allow-local-project") {
		t.Errorf("notes: %q", notes)
	}
	w.put(appProjects, "argocd/shop", `metadata: {annotations: {towline.io/allow-local-project: "true"}}`)
	if notes := w.plan(Options{}).Notes; notes != nil {
		t.Errorf("notes: %q", notes)
	}
}

func TestGitOpsClusterStaysUntilItsAgentsAreKnownToHaveStopped(t *testing.T) {
	w, o := newWorld(t, fromAgent), Options{RemoveAddon: true}
	w.run(seeded(), Options{}, toTheEnd)
	w.settle()
	for _, status := range []string{`{compliant: NonCompliant}`, `{compliant: Compliant, details: [{history: [{lastTimestamp: "2026-05-31T23:59:59Z"}]}]}`} {
		w.put(policies, "west/argocd.gitops-argocd-policy", "status: %s", status)
		if plan := w.plan(o); len(plan.Due()) > 0 || !strings.HasPrefix(plan.Tracks[0].Steps[0].Says, "wait for west") {
			t.Errorf("with %s: %+v", status, plan)
		}
	}
	w.drop(policies, "argocd/gitops-argocd-policy")
	if plan := w.plan(o); len(plan.Tracks) > 0 || len(plan.Refusals) != 1 {
		t.Errorf("with no Policy: %+v", plan)
	}
	w.put(rhacmGitOps, "argocd/gitops", `metadata: {annotations: {towline.io/agents-stopped: "true"}}`)
	plan := w.plan(o)
	if len(plan.Due()) != 1 {
		t.Fatalf("on a person's word: %+v", plan)
	}
	if saved := string(plan.Due()[0].Steps[0].Write.patch); strings.Contains(saved, annotationStopped) {
		t.Errorf("that word would outlive the agents: %s", saved)
	}
}

func TestAddonStaysWhileNothingElseWouldBringArgoCD(t *testing.T) {
	w, o := newWorld(t, fromAgent), Options{RemoveAddon: true}
	w.put(rhacmGitOps, "argocd/gitops", `metadata: {annotations: null}`)
	w.run(seeded(), Options{}, toTheEnd)
	w.settle()
	if plan := w.plan(o); len(plan.Tracks) > 0 || len(plan.Refusals) != 1 || !strings.Contains(plan.Refusals[0], "argoCD.install") {
		t.Errorf("%+v", plan)
	}
	w.put(enrollments, "towline/argocd.gitops", `spec: {argoCD: {install: {channel: latest}}}`)
	if w.run(seeded(), o, toTheEnd); w.get(addons, "east/gitops-addon") != nil {
		t.Error("the addon is still there")
	}
}

func TestAgentsThatAreLeftRunningAreOwnedUpTo(t *testing.T) {
	w := newWorld(t, fromAgent)
	for _, clusters := range [][]string{{"east"}, nil} {
		w.run(seeded(), Options{Clusters: clusters}, toTheEnd)
		if plan := w.plan(Options{Clusters: []string{"east"}}); plan.AgentsLeft != (clusters != nil) || plan.AgentsLeft != w.agentRuns() {
			t.Errorf("after moving %v: %+v", clusters, plan)
		}
	}
	w.put(policies, "argocd/gitops-argocd-policy", `spec: {policy-templates: []}`)
	if plan := w.plan(Options{RemoveAddon: true}); !plan.AgentsLeft || len(plan.Tracks) > 0 || len(plan.Refusals) != 1 {
		t.Errorf("with a Policy that has no switch: %+v", plan)
	}
}

func TestStaleClusterHoldsUpNoRunAfterItsAgentWasStopped(t *testing.T) {
	w := newWorld(t, fromAgent)
	w.run(seeded(), Options{}, toTheEnd)
	w.drop(applications, "argocd/shop-east")
	w.put(fleetClusters, "east", `status: {conditions: [{type: Fresh, status: "False"}], apps: null}`)
	if plan := w.plan(Options{}); len(plan.Tracks)+len(plan.Refusals) > 0 || plan.AgentsLeft {
		t.Errorf("%+v", plan)
	}
}

func TestStoppedAgentsExcuseNoOtherMissingWayBack(t *testing.T) {
	w := newWorld(t, fromAgent)
	w.run(seeded(), Options{}, toTheEnd)
	w.put(applications, "argocd/pushed", `{metadata: {annotations: {%s: '{"from": "Push"}', %s: east}}}`, annotationRecord, pullCluster)
	if plan := w.plan(Options{Back: true}); len(plan.Refusals) != 1 || !strings.Contains(plan.Refusals[0], "argocd/pushed") {
		t.Errorf("refusals: %q", plan.Refusals)
	}
}

func TestTowlineKeepsAnApplicationUntilAgentModeCanRouteIt(t *testing.T) {
	w, back := newWorld(t, fromAgent), Options{Clusters: []string{"east"}, Back: true}
	w.run(seeded(), Options{Clusters: back.Clusters}, toTheEnd)
	w.drop(secrets, "argocd/cluster-east")
	if plan := w.plan(back); len(plan.Due()) > 0 || !strings.Contains(plan.Tracks[0].Steps[0].Says, "cluster Secret for east") || len(plan.Notes) != 1 {
		t.Errorf("%+v", plan)
	}
}

func TestGoingBackWaitsForAnOrderThatWasNotReportedYet(t *testing.T) {
	w, back := newWorldOf(t, fromPush, "east"), Options{Back: true}
	w.run(seeded(), Options{}, toTheEnd)
	w.run(seeded(), back, 1)
	w.settle()
	w.put(ledgers, "towline/shop", `spec: {application: {kind: Application, namespace: argocd, name: shop-east}}`)
	if due := w.plan(back).Due(); len(due) > 0 {
		t.Errorf("%+v", due)
	}
	w.drop(ledgers, "towline/shop")
	w.run(seeded(), back, toTheEnd)
	w.wantTowline()
}

func TestCredentialOfAnApplicationThatDoesNotMoveIsNotListed(t *testing.T) {
	for _, meta := range []string{`{annotations: {` + skipReconcile + `: "true"}}`, `{deletionTimestamp: "2026-01-01T00:00:00Z"}`} {
		w := newWorld(t, fromPush)
		w.put(applications, "argocd/shop-east", "metadata: %s", meta)
		if got := w.plan(Options{}).Revocable; len(got) != 2 || got[0].Cluster != "west" || got[1].Cluster != "west" {
			t.Errorf("with %s: %v", meta, got)
		}
	}
}

func TestClusterThatMovedAndWentStaleHoldsUpNoRun(t *testing.T) {
	w := newWorld(t, fromPush)
	w.run(seeded(), Options{}, toTheEnd)
	w.put(fleetClusters, "east", `status: {conditions: [{type: Fresh, status: "False"}], apps: [{name: "argocd/application:shop-east", state: Stale}]}`)
	plan := w.plan(Options{})
	if len(plan.Tracks) > 0 || len(plan.Notes) != 1 || len(plan.Revocable) != 2 || plan.Revocable[0].Cluster != "west" {
		t.Errorf("%+v", plan)
	}
}

func TestWaitGivesTheHubsReason(t *testing.T) {
	w := newWorld(t, fromPush)
	w.run(seeded(), Options{}, toTheEnd)
	w.put(fleetClusters, "east", `status: {apps: null}`)
	w.put(applications, "argocd/shop-east", `status: {conditions: [{type: TowlineDeliveryError, message: the project forbids it}]}`)
	if got := w.plan(Options{}).Tracks[0].Steps[0].Says; !strings.Contains(got, "the project forbids it") {
		t.Error(got)
	}
}
