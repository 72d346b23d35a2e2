package command

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
)

func TestGetApps(t *testing.T) {
	f := newFixture(t)
	f.run(0, "get", "apps").logs("No apps found in namespace").omits("NAME")
	f.run(0, "get", "apps", "-o", "json").prints(`"items": []`)

	f.app("orders", ready)
	f.app("billing", failing)
	f.app("leaver", held)
	f.app("new", "")
	f.run(0, "get", "apps").omits("PLACEMENT").prints("NAME READY REVISION ROLLOUT SELECTED UPDATED HEALTHY PROGRESSING FAILED STALE HELD AGE",
		"orders True - - 3 3 3 0 0 0 0", "billing False - - 4 2 1 0 1 2 0", "leaver Unknown - - 3 0 0 0 0 0 3", "new Unknown - - 0")
	f.run(0, "get", "apps", "-o", "wide").prints("0 0 prod one failed", "has not yet reported on generation 1")
	f.run(0, "get", "apps", "-l", "app=orders").prints("orders").omits("billing")
	f.run(0, "get", "apps", "-A", "-n", "default").prints("NAMESPACE NAME", f.ns+" orders True")
	f.run(0, "get", "app", f.ns+"/orders", "--namespace=").prints("orders True").omits("billing")

	for _, format := range []string{"json", "yaml"} {
		var list v1alpha1.FleetApplicationList
		run := f.run(0, "get", "apps", "-o", format).omits("managedFields")
		if run.decode(&list); list.Kind != "List" || len(list.Items) != 4 || list.Items[0].Kind != "FleetApplication" {
			t.Errorf("%s: got %+v", format, list)
		}
		if json.Valid([]byte(run.out.String())) != (format == "json") {
			t.Errorf("this is not %s:\n%s", format, &run.out)
		}
		var app v1alpha1.FleetApplication
		if f.run(0, "get", "apps", "orders", "-o", format).decode(&app); app.APIVersion != "towline.io/v1alpha1" || app.Status.Summary.Healthy != 3 {
			t.Errorf("%s: got %+v", format, app)
		}
	}
}

func TestGetClusters(t *testing.T) {
	f := newFixture(t)
	mine := "test=" + f.ns
	f.run(0, "get", "clusters", "-l", mine).logs("No enrolled cluster has the labels")

	up, down := f.cluster("up", connected), f.cluster("down", silent)
	f.cluster("new", "{}")
	f.cluster("orphan", strings.Replace(connected, "hub-1", "hub-2", 1))
	f.run(0, "get", "clusters", "-l", mine).prints("NAME LINK FRESH LAST-CONTACT APPS HEALTHY PROGRESSING FAILED STALE UNCLAIMED",
		"-up Connected True <30s 2 1 0 1 0 1", "-down Stale False", "-new NeverConnected False - 0", "-orphan Stale False - 2 0 0 0 2 1")
	f.run(0, "get", "clusters", "-o", "wide").prints("v1.2.3 hub-1", "the link is down", "hub-2, which held the link, has stopped")
	f.run(0, "get", "cluster", up.Name).prints("shop/a Healthy", "shop/b Failed Apply - yes no denied").omits("shop/c")
	f.run(0, "get", "cluster", down.Name).prints("Not fresh: the link is down", "shop/a Stale", "last reported Healthy")

	var list v1alpha1.FleetClusterList
	if f.run(0, "get", "clusters", "-l", mine, "-o", "yaml").decode(&list); len(list.Items) != 4 || list.Items[3].Status.Apps[0].State != v1alpha1.AppHealthy {
		t.Errorf("got %+v", list)
	}
}

func TestGetClustersShowsStandingAndLayers(t *testing.T) {
	f := newFixture(t)
	const layers = `{argoCD: [{name: Subscription, ready: true}, {name: InstallPlan, ready: false, reason: Waiting, version: 1.20.0, message: approve it}], `
	up, down := f.cluster("up", layers+connected[1:]), f.cluster("down", layers+silent[1:])
	f.patch(down, `{"spec":{"revoked":true}}`)
	f.patch(f.cluster("going", connected), `{"metadata":{"labels":{"towline.io/enrollment":"all"},"annotations":{"towline.io/leaving":"now"}}}`)
	left := f.cluster("gone", silent)
	f.patch(left, `{"metadata":{"annotations":{"towline.io/leaving":"then"}}}`)

	f.run(0, "get", "clusters", "-l", "test="+f.ns).prints("1 InstallPlan:Waiting", "-down Revoked", "-going Leaving", "-gone Left")
	f.run(0, "get", "cluster", up.Name).prints("Subscription True", "InstallPlan False Waiting 1.20.0 approve it")
	f.run(0, "get", "cluster", down.Name).prints("until spec.revoked is unset", "Subscription Unknown").omits("InstallPlan:Waiting")
	f.run(0, "get", "cluster", left.Name).prints("Left without being reached")
}

func TestDeadHubIsNeverHealthy(t *testing.T) {
	f := newFixture(t)
	f.app("orders", ready)
	f.app("billing", failing)
	name := f.cluster("up", connected).Name
	f.killHub()

	f.run(0, "get", "apps").prints("orders Unknown - - 3 3 0 0 0 3", "billing Unknown - - 4 2 0 0 0 4").logs("warning: no hub is running (last seen at")
	f.run(0, "get", "clusters", name).prints("Stale False 20h 2 0 0 0 2", "shop/a Stale - 20h")
	f.run(1, "status", "orders").prints("Ready: Unknown: no hub is running", "0 healthy").omits("all is well")
	f.run(1, "status", "billing").prints("edge-1 Stale - 20h last reported Failed at Render: no such path")
	f.run(1, "status", "orders", "--hub-namespace", "default").logs("set --hub-namespace")

	for _, format := range []string{"json", "yaml"} {
		for _, run := range []*invocation{f.run(0, "get", "app", "orders", "-o", format), f.run(1, "status", "orders", "-o", format)} {
			var app v1alpha1.FleetApplication
			run.decode(&app)
			if n := app.Status.Summary; n.Healthy != 0 || n.Stale != 3 ||
				!meta.IsStatusConditionPresentAndEqual(app.Status.Conditions, v1alpha1.ConditionReady, metav1.ConditionUnknown) {
				t.Errorf("got:\n%s", &run.out)
			}
		}
		var cluster v1alpha1.FleetCluster
		f.run(0, "get", "cluster", name, "-o", format).omits(`"True"`).decode(&cluster)
		if s := cluster.Status; s.Apps[0].State != v1alpha1.AppStale || s.Link.LastContact.IsZero() {
			t.Errorf("got %+v", s)
		}
	}
}

func TestClusterTextCannotControlTheTerminal(t *testing.T) {
	f := newFixture(t)
	const text = `"x\e[2J\u009b\r\b\u202e\ufeff\nforged marker"`
	f.app("orders", fmt.Sprintf(`{clusters: [{name: %[1]s, state: %[1]s, layer: %[1]s, message: %[1]s}],
conditions: [{type: Ready, status: "False", reason: R, message: %[1]s}]}`, text))
	name := f.cluster("up", fmt.Sprintf(`{agent: {version: %[1]s}, apps: [{name: %[1]s, state: Failed, message: %[1]s}],
conditions: [{type: Fresh, status: "False", reason: R, message: %[1]s}]}`, text)).Name
	for _, format := range []string{"wide", "json", "yaml"} {
		for _, run := range []*invocation{
			f.run(0, "get", "apps", "-o", format), f.run(0, "get", "cluster", name, "-o", format), f.run(1, "status", "orders", "-o", format),
		} {
			all := run.prints("marker").out.String() + run.log.String()
			if strings.ContainsAny(all, "\x1b\u009b\r\b\u202e") || strings.Contains(all, "\nforged") {
				t.Errorf("%s: %q", format, all)
			}
		}
	}
}

func TestGetShowsModesAndLocalApps(t *testing.T) {
	f := newFixture(t)
	const local = `{mode: Autonomous, modeLocked: true, local: {total: 3, healthy: 1, applications: [
{name: billing, project: own, sync: Synced, health: Healthy, revision: "` + commit1 + `"}, {name: mail, health: Degraded}]}, `
	up, mine := f.cluster("up", local+connected[1:]), "test="+f.ns
	f.cluster("down", local+silent[1:])
	f.patch(up, `{"spec":{"suspended":true}}`)
	f.run(0, "get", "clusters", "-l", mine).prints("Autonomous,Locked 3", "Autonomous,Locked,Suspended 3")
	f.run(0, "get", "cluster", up.Name).prints("Locked: the cluster's owner", "until spec.suspended is unset", "3 local Applications, 1 healthy")
	f.run(0, "get", "local-apps", "-l", mine).prints("-up billing own Synced Healthy 111111111111 - no", "-down billing own Unknown Unknown").logs("only 2 of its 3")
	f.run(0, "get", "local-apps", "mail", "--cluster", up.Name).prints("Degraded").omits("billing").omits("-down")
	f.run(0, "get", "local-apps", "mail", "--cluster", up.Name+", "+f.ns+"-down").prints("-down mail", "-up mail")

	f.killHub()
	f.run(0, "get", "local-apps", "--cluster", up.Name).prints("Unknown Unknown 111111111111 - 20h")
	var list struct{ Items []localApp }
	f.run(0, "get", "local-apps", "--cluster", up.Name, "-o", "json").omits("Healthy").decode(&list)
	if len(list.Items) != 2 || !list.Items[0].Stale || list.Items[0].StaleSince.IsZero() {
		t.Errorf("got %+v", list)
	}
}

func TestStatusShowsAdoptedAndSkippedClusters(t *testing.T) {
	f := newFixture(t)
	f.app("orders", `{summary: {selected: 2, healthy: 1, skipped: 1, adopted: 1}, clusters: [{name: edge-2, state: Skipped, message: the glass is broken}]}`)
	f.run(1, "status", "orders").prints("1 skipped; 0 leaving; 1 adopted", "edge-2 Skipped - - the glass is broken")
}
