package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/internal/apitest"
)

// How a command stands, in YAML.
const (
	succeeded = `succeeded: 1, clusters: [{name: edge-1, state: Succeeded}]`
	windowed  = `pending: 1, succeeded: 1, clusters: [{name: edge-2, state: Pending, message: a window holds it}, {name: edge-1, state: Succeeded}]`
	refused   = `failed: 1, succeeded: 60, clusters: [{name: edge-2, state: Refused, message: the glass is broken}, {name: edge-1, state: Succeeded}]`
)

// commandOn waits for a command that is later than a sequence.
func (f *fixture) commandOn(o client.Object, after int64) (command v1alpha1.Command) {
	apitest.Eventually(f.T, func() error {
		if f.refresh(o); sequenceOf(o.GetAnnotations()[v1alpha1.AnnotationCommand]) <= after {
			return errors.New("there is no later command")
		}
		return nil
	})
	f.must(json.Unmarshal([]byte(o.GetAnnotations()[v1alpha1.AnnotationCommand]), &command))
	return command
}

// issue returns once the CLI has written its command.
func (f *fixture) issue(o client.Object, args ...string) (*invocation, v1alpha1.Command) {
	f.refresh(o)
	last, run := sequenceOf(o.GetAnnotations()[v1alpha1.AnnotationCommand]), f.start(args...)
	return run, f.commandOn(o, last)
}

func (f *fixture) answer(app *v1alpha1.FleetApplication, command v1alpha1.Command, outcomes string) {
	f.report(app, fmt.Sprintf(`{command: {sequence: %d, verb: %s, %s}}`, command.Issued.UnixMilli(), command.Verb, outcomes))
}

func (f *fixture) reportCluster(cluster *v1alpha1.FleetCluster, status string) {
	f.refresh(cluster)
	f.must(yaml.UnmarshalStrict([]byte(status), &cluster.Status))
	f.must(f.api.Status().Update(f.Context(), cluster))
}

func TestSyncWaitsForEveryCluster(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", ready)
	run, command := f.issue(app, "sync", "orders", "--prune", "--cluster=edge-2,edge-1", "-l", "ring=a", "--expires=2h")
	if command.Verb != v1alpha1.VerbSync || !command.Prune || command.Selector != "ring=a" || command.Timeout.Duration != 2*time.Hour ||
		!slices.Equal(command.Clusters, []string{"edge-1", "edge-2"}) {
		t.Errorf("issued %+v", command)
	}
	f.answer(app, command, windowed)
	run.awaitLog("1 pending; edge-2: a window holds it")
	f.run(1, "status", "orders").prints("Command: Sync,", "1 succeeded", "edge-2 Pending a window holds it").omits("edge-1")
	f.answer(app, command, succeeded)
	run.exits(0).prints("1 succeeded, 0 failed", "edge-1 Succeeded")

	run, command = f.issue(app, "terminate", "orders")
	f.answer(app, command, refused)
	run.exits(1).prints("edge-2 Refused the glass is broken", "and 59 more").logs("did not succeed on 1 of 61 clusters")
}

func TestCommandThatMissesItsClustersFails(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", ready)
	for _, test := range []struct{ flag, outcomes, want string }{
		{"--cluster=edge-1,egde-2", succeeded, "is not on egde-2,"},
		{"--selector=ring=z", "", "no cluster that has"},
		{"--prune", "", "no cluster has"},
	} {
		run, command := f.issue(app, "sync", "orders", test.flag)
		f.answer(app, command, test.outcomes)
		run.exits(1).logs(test.want)
	}
}

func TestCommandThatDoesNotEnd(t *testing.T) {
	f := newFixture(t)
	app := f.app("orders", ready)
	f.timesOut("has not been taken by the hub", "sync", "orders")

	first, command := f.issue(app, "sync", "orders")
	f.answer(app, command, windowed)
	first.awaitLog("1 pending")
	second, command := f.issue(app, "terminate", "orders")
	f.answer(app, command, "running: 1")
	first.exits(1).prints("edge-2 Pending").logs("was replaced")
	f.must(f.api.Delete(t.Context(), app))
	second.exits(1).logs("replaces the command before, which 1 cluster had not started", "was deleted")

	app = f.app("billing", ready)
	run, _ := f.issue(app, "sync", "billing")
	f.report(app, "{command: {rejected: too early}}")
	run.exits(1).logs("the hub rejects", "too early")
	f.run(1, "status", "billing").prints("Ignored: too early").omits("Command:")
	f.run(0, "sync", "billing", "--wait=false").prints("Asked for a sync", "towline status billing")
}

func TestACommandIsIssuedAfterTheLast(t *testing.T) {
	now := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		last       int64
		annotation string
		want       time.Duration
	}{
		{0, "nonsense", 0},
		{now.UnixMilli(), "", time.Millisecond},
		{0, `{"issued":"2030-01-07T12:00:01.000000Z"}`, 1001 * time.Millisecond},
		{0, `{"issued":"2031-01-07T12:00:00.000000Z"}`, 0},
	} {
		if got := issueTime(now, test.last, test.annotation).Sub(now); got != test.want {
			t.Errorf("%+v: issued %s from now", test, got)
		}
	}
}

func TestLocalCommand(t *testing.T) {
	f := newFixture(t)
	cluster := f.cluster("up", connected)
	sync := []string{"sync", "billing", "--local", "--cluster", cluster.Name}
	f.run(1, sync...).logs("does not allow commands")
	f.wantAnnotation(cluster, v1alpha1.AnnotationCommand, "")

	f.reportCluster(cluster, "{commandsAllowed: true}")
	for state, code := range map[v1alpha1.CommandState]int{v1alpha1.CommandSucceeded: 0, v1alpha1.CommandRefused: 1} {
		run, command := f.issue(cluster, sync...)
		if command.Application != "billing" || command.Clusters != nil {
			t.Errorf("issued %+v", command)
		}
		f.run(0, "get", "cluster", cluster.Name).prints("allows commands", "not answered")
		f.reportCluster(cluster, fmt.Sprintf("{command: {sequence: %d, state: %s, message: so it is}}", command.Issued.UnixMilli(), state))
		run.exits(code).prints(fmt.Sprintf("%s %s so it is", cluster.Name, state))
	}
	f.killHub()
	f.run(1, append(sync, "--expires=1ms")...).prints("Expired the cluster is stale")
}

func TestLocalCommandFansOut(t *testing.T) {
	f := newFixture(t)
	a, b, closed, other := f.cluster("a", connected), f.cluster("b", connected), f.cluster("closed", connected), f.cluster("other", connected)
	name := f.ns + "-billing"
	has := fmt.Sprintf("local: {total: 1, applications: [{name: %s}]}", name)
	f.reportCluster(a, "{commandsAllowed: true, "+has+"}")
	f.reportCluster(b, "{commandsAllowed: true, "+has+"}")
	f.reportCluster(closed, "{"+has+"}")
	f.reportCluster(other, "{commandsAllowed: true}")
	sync := func(flags ...string) *invocation {
		run, command := f.issue(b, append([]string{"sync", name, "--local"}, flags...)...)
		if command.Application != name || command.Selector != "" || command.Clusters != nil || !f.commandOn(a, 0).Issued.Time.Equal(command.Issued.Time) {
			t.Errorf("issued %+v", command)
		}
		for _, cluster := range []*v1alpha1.FleetCluster{b, a} {
			f.reportCluster(cluster, fmt.Sprintf("{command: {sequence: %d, state: Succeeded}}", command.Issued.UnixMilli()))
		}
		return run
	}
	for _, flags := range [][]string{nil, {"-l", "test=" + f.ns}} {
		sync(flags...).exits(1).prints(a.Name+" Succeeded", b.Name+" Succeeded", closed.Name+" Refused the cluster does not allow").
			omits(other.Name).logs("did not succeed on 1 of 3 clusters")
	}
	sync("--cluster", a.Name+","+b.Name).exits(0).prints("2 succeeded, 0 failed")
	f.wantAnnotation(closed, v1alpha1.AnnotationCommand, "")
	f.wantAnnotation(other, v1alpha1.AnnotationCommand, "")
	f.run(1, "sync", name, "--local", "--wait=false").logs("only 2 of 3 clusters allow commands")
	f.run(1, "sync", name, "--local", "-l", "test=none").logs("no chosen cluster has")
}

func TestACommandSaysThatItLeavesOutSkippedClusters(t *testing.T) {
	f := newFixture(t)
	f.app("orders", "{summary: {selected: 3, healthy: 1, skipped: 2}}")
	f.run(0, "sync", "orders", "--wait=false").logs("skips 2 selected clusters", "autonomous", "--local")
}
