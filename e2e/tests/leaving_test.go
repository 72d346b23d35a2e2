//go:build e2e

package tests

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1beta1 "open-cluster-management.io/api/cluster/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestUnenrolAndEnrolAgain(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)

	a.unenrol(spoke)
	a.expect(intact, releasedOn(spoke))
	must(t, mentions(l.Towline(t, "get", "cluster", spoke.Name).Must(t), "Left: its Applications were released"))

	a.enrolAgain(spoke)
	a.expect(intact)
	a.usePath("v2")
	a.await(healthy(1), runs(spoke, "v2"))
}

func TestUninstallLeavesWorkloadsForTheNextInstall(t *testing.T) {
	l := rough.Own(t)
	reached, barred := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, reached.Name, barred.Name)
	one, two := a.intact(reached), a.intact(barred)
	enrollment := a.labEnrollment()
	a.patch(l.Hub, &v1alpha1.FleetCluster{ObjectMeta: metav1.ObjectMeta{Name: barred.Name}}, "spec: {revoked: true}")
	a.await(clusterCondition(barred.Name, v1alpha1.ConditionFresh, metav1.ConditionFalse, "Revoked"))

	must(t, mentions(l.Towline(t, "uninstall", "--yes").Must(t), "Not reached: "+barred.Name+"\n", a.id()))
	if left := l.Hub.Kubectl(t, "get", "towline,managedclusteraddons", "--all-namespaces", "--output=name").Must(t); left != "" {
		t.Errorf("left on the hub:\n%s", left)
	}
	a.await(noAgent(reached), noAgent(barred))
	a.expect(one, two, releasedOn(reached))

	must(t, l.Hub.Create(t.Context(), &v1alpha1.FleetEnrollment{
		ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: enrollment.Name}, Spec: enrollment.Spec,
	}))
	a.create()
	a.await(healthy(2), wholeLabFresh)
	a.expect(one, two)
}

func (a *app) labEnrollment() *v1alpha1.FleetEnrollment {
	a.t.Helper()
	enrollment := &v1alpha1.FleetEnrollment{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: "lab"}}
	must(a.t, a.read(a.lab.Hub, enrollment))
	return enrollment
}

// unenrol takes a spoke out of the lab's enrollment, and waits until its agent is gone.
func (a *app) unenrol(spoke *labtest.Cluster) {
	a.t.Helper()
	a.deselect(spoke)
	a.await(noAgent(spoke))
}

func (a *app) deselect(spoke *labtest.Cluster) {
	a.t.Helper()
	enrollment := a.labEnrollment()
	a.patch(a.lab.Hub, enrollment, "spec: {removal: {grace: 1s, budget: 100%}}")
	a.patch(a.lab.Hub, &clusterv1beta1.Placement{ObjectMeta: metav1.ObjectMeta{Namespace: hubNamespace, Name: enrollment.Spec.PlacementRef.Name}},
		"spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchExpressions: [{key: unenrolled, operator: DoesNotExist}]}}}]}")
	a.label(`{unenrolled: "true"}`, spoke.Name)
}

func (a *app) enrolAgain(spoke *labtest.Cluster) {
	a.t.Helper()
	a.label("{unenrolled: null}", spoke.Name)
	a.await(healthy(1), marked(spoke, "towline.io/digest", "towline.io/name-hash", "towline.io/order", "towline.io/owner"))
}

func noAgent(spoke *labtest.Cluster) check {
	return func(a *app) error {
		return errors.Join(
			a.lacks(a.lab.Hub, "addon", &addonv1beta1.ManagedClusterAddOn{ObjectMeta: metav1.ObjectMeta{Namespace: spoke.Name, Name: "towline"}}),
			a.lacks(spoke, "agent", &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "towline-agent"}}))
	}
}

// marked checks all of Towline's annotations on a spoke's Application, in order.
func marked(spoke *labtest.Cluster, want ...string) check {
	return func(a *app) error {
		object := a.application()
		if err := a.read(spoke, object); err != nil {
			return err
		}
		got := slices.DeleteFunc(slices.Sorted(maps.Keys(object.GetAnnotations())), func(key string) bool { return !strings.HasPrefix(key, "towline.io/") })
		if !slices.Equal(got, want) || len(object.GetFinalizers()) > 0 {
			return fmt.Errorf("the Application on %s has %v and the finalizers %v, want %v", spoke.Name, got, object.GetFinalizers(), want)
		}
		return nil
	}
}

// releasedOn checks that a spoke has nothing of the app's but the note, and no record of any app.
func releasedOn(spoke *labtest.Cluster) check {
	return func(a *app) error {
		var records corev1.ConfigMapList
		// An agent that was moved leaves its old records behind, by design.
		if err := spoke.List(a.t.Context(), &records, client.InNamespace(agentNamespace), client.HasLabels{"towline.io/record"}); err != nil || len(records.Items) > 0 {
			return errors.Join(err, fmt.Errorf("%s has %d records", spoke.Name, len(records.Items)))
		}
		return marked(spoke, "towline.io/released")(a)
	}
}

// wholeLabFresh checks that the rough lab is fit for the next test.
func wholeLabFresh(a *app) error {
	if status := a.labEnrollment().Status; int(status.Fresh) != len(a.lab.Spokes)+1 {
		return fmt.Errorf("the enrollment's status is %+v", status)
	}
	return nil
}
