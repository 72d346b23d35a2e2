//go:build e2e

package tests

import (
	"math/rand/v2"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

// The one backup is current for one app, and old in different ways for two.
func TestRestoredHubRemovesAndDowngradesNothing(t *testing.T) {
	l := rough.Own(t)
	one, two, three := l.Spokes[0], l.Spokes[1], l.Spokes[2]
	current, old, narrow := newApp(t, l, three.Name), newApp(t, l, one.Name), newApp(t, l, two.Name, three.Name)
	for _, a := range []*app{current, old, narrow} {
		a.create()
	}
	current.await(healthy(1))
	old.await(healthy(1))
	narrow.await(healthy(2))
	ca, objects := backUp(t, l)

	old.join(two.Name)
	old.usePath("v2")
	old.await(healthy(2), runs(one, "v2"), runs(two, "v2"))
	same := current.intact(three)
	newer := []check{old.intact(one), old.intact(two), hasPath(one, "v2"), hasPath(two, "v2")}
	kept := []check{narrow.intact(two), narrow.intact(three)}

	l.Suspend(t, "hub-1")
	lose(t, l, ca)
	lose(t, l, objects...)
	// The clusters' labels are older too: for one app as old as its ledger, and for the other older still.
	old.leave(two.Name)
	narrow.leave(three.Name)
	bringBack(t, l, ca)
	l.Do(t, "restart", "hub")
	seed := rand.Uint64()
	t.Log("seed", seed)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	for _, object := range objects {
		bringBack(t, l, object)
	}

	held := condition(v1alpha1.ConditionRemovalHeld, metav1.ConditionTrue, "HubRestored", "1 of 2 clusters")
	current.await(healthy(1), wholeLabFresh)
	old.await(condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonHubBehind), unclaimed(two.Name))
	narrow.await(held)
	narrow.hold(append(kept, held)...)
	old.expect(newer...)
	current.expect(same)

	// The operator brings the hub up to date, and nothing has to restart.
	narrow.join(three.Name)
	old.join(two.Name)
	old.usePath("v2")
	narrow.await(append(kept, healthy(2))...)
	old.await(append(newer, healthy(2))...)
}

// backUp takes the CA, Towline's kinds and the Placements. RHACM's backup takes the last by their API group,
// and the others only by a label.
func backUp(t *testing.T, l *labtest.Lab) (ca *unstructured.Unstructured, objects []*unstructured.Unstructured) {
	t.Helper()
	var list unstructured.UnstructuredList
	must(t, list.UnmarshalJSON([]byte(l.Hub.Kubectl(t, "get", "towline,placements", "--all-namespaces", "--output=json").Must(t))))
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	ca = &unstructured.Unstructured{}
	must(t, ca.UnmarshalJSON([]byte(l.Hub.Kubectl(t, "get", "secret", "towline-ca", "--namespace="+hubNamespace, "--output=json").Must(t))))
	for _, object := range append(objects, ca) {
		if _, labelled := object.GetLabels()["cluster.open-cluster-management.io/backup"]; !labelled && object.GetKind() != "Placement" {
			t.Errorf("RHACM would not back up %s %s", object.GetKind(), object.GetName())
		}
	}
	return ca, objects
}

// lose makes objects vanish with no controller's say.
func lose(t *testing.T, l *labtest.Lab, objects ...*unstructured.Unstructured) {
	t.Helper()
	for _, object := range objects {
		must(t, l.Hub.Patch(t.Context(), object.DeepCopy(), noFinalizers))
		must(t, l.Hub.Delete(t.Context(), object))
	}
}

// bringBack restores an object with a new UID and no status, over any that the hub has made meanwhile.
func bringBack(t *testing.T, l *labtest.Lab, object *unstructured.Unstructured) {
	t.Helper()
	delete(object.Object, "status")
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	if err := l.Hub.Create(t.Context(), object.DeepCopy()); !apierrors.IsAlreadyExists(err) {
		must(t, err)
		return
	}
	labtest.Eventually(t, func() error { // the hub writes it too
		made := object.DeepCopy()
		if err := l.Hub.Get(t.Context(), client.ObjectKeyFromObject(object), made); err != nil {
			return err
		}
		object.SetResourceVersion(made.GetResourceVersion())
		return l.Hub.Update(t.Context(), object)
	})
}
