package command

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/cli/internal/view"
)

// installed is a hub with one of everything, and a second cluster that is silent.
type installed struct {
	*fixture
	orders     *v1alpha1.FleetApplication
	enrollment *v1alpha1.FleetEnrollment
	up, down   *v1alpha1.FleetCluster
	all        []client.Object
}

func install(t *testing.T) installed {
	f := soleFixture(t)
	in := installed{fixture: f, orders: f.app("orders", ready), up: f.cluster("up", connected), down: f.cluster("down", silent)}
	in.enrollment = &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "all", Finalizers: []string{"towline.io/enrollment"}}}
	in.enrollment.Spec.PlacementRef.Name = "all"
	ledger := &v1alpha1.FleetRollout{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: f.ns + ".orders"},
		Spec:       v1alpha1.FleetRolloutSpec{Application: v1alpha1.ApplicationRef{Namespace: f.ns, Name: "orders"}, Format: 1, Payload: []byte("x")},
	}
	addon := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "towline"}}
	for _, object := range []client.Object{in.enrollment, ledger, addon} {
		f.create(object)
	}
	f.patch(in.up, `{"metadata":{"labels":{"towline.io/enrollment":"all"}}}`)
	f.patch(in.down, `{"metadata":{"labels":{"towline.io/enrollment":"lost"}}}`)
	in.all = []client.Object{in.orders, in.enrollment, in.up, in.down, ledger, addon}
	return in
}

func (in installed) wantUntouched(objects ...client.Object) {
	in.Helper()
	for _, object := range objects {
		version := object.GetResourceVersion()
		if in.refresh(object); object.GetResourceVersion() != version {
			in.Errorf("was changed: %+v", object)
		}
	}
}

func (in installed) wantGone() {
	in.Helper()
	for _, object := range in.all {
		if err := in.api.Get(in.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			in.Errorf("%v: %+v", err, object)
		}
	}
}

func TestUninstallDeletesNoAppBeforeEveryClusterHasLeft(t *testing.T) {
	in := install(t)
	in.run(0, "uninstall", "--dry-run", "--yes").prints("Delete 1 FleetEnrollment", "return soon: "+in.down.Name, "nothing was changed")
	in.run(1, "uninstall").logs("add --yes")
	in.run(1, "uninstall", "--yes", "--hub-namespace=default").logs("set --hub-namespace")
	in.terminal = "n\n"
	in.run(1, "uninstall").logs("not confirmed")
	in.wantUntouched(in.all...)

	in.terminal = "y\n"
	in.run(1, "uninstall", "--timeout=1ms").logs("still waiting", "Go on with: towline uninstall")
	run := in.start("uninstall")
	run.awaitLog("clusters to release")
	for _, cluster := range []*v1alpha1.FleetCluster{in.up, in.down} {
		if in.refresh(cluster); !view.IsLeaving(cluster) || !view.IsEnrolled(cluster) {
			t.Errorf("got %+v", cluster.ObjectMeta)
		}
	}
	in.up.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReleased, Status: metav1.ConditionTrue, Reason: "Done", LastTransitionTime: metav1.Now()}}
	in.must(in.api.Status().Update(t.Context(), in.up))
	in.patch(in.up, `{"metadata":{"labels":null}}`)
	in.killHub()
	run.awaitLog("the hub, which has stopped")
	in.wantUntouched(in.orders)

	in.patch(in.down, `{"metadata":{"labels":null}}`)
	run.exits(0).prints("1 cluster released", "Not reached: "+in.down.Name, in.ns+"/orders", "helm uninstall")
	in.wantGone()
}

func TestUninstallWithoutAHubStrandsNothing(t *testing.T) {
	in := install(t)
	in.killHub()
	theirs := &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: in.ns, Name: "other"}}
	in.create(theirs)
	in.patch(in.orders, `{"metadata":{"finalizers":["towline.io/removal","example.com/theirs"]}}`)

	run := in.start("uninstall", "--yes")
	run.awaitLog("which has the finalizers example.com/theirs")
	in.release(in.orders)
	run.exits(0).prints("Release nothing", in.down.Name+", "+in.up.Name)
	in.wantGone()
	in.wantUntouched(theirs)
	in.run(0, "uninstall").prints("no enrollment, app or cluster")
}
