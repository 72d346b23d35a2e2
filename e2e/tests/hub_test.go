//go:build e2e

package tests

import (
	"context"
	"fmt"
	"sync"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestFailingListsRemoveNothing(t *testing.T) {
	l := rough.Own(t)
	stays, leaves := l.Spokes[0], l.Spokes[1]
	a := ship(t, l, stays.Name, leaves.Name)
	stayed, waiting := a.intact(stays), a.intact(leaves)

	// The hub's watches still work, so it sees the cluster go and cannot confirm that.
	restore := limitHub(t, l, "get", "watch", "create", "update", "patch", "delete")
	refused := hubLogs(t, l, "cannot list resource")
	a.leave(leaves.Name)
	a.await(refused)
	a.hold(stayed, waiting, counts(v1alpha1.Summary{Selected: 2, Updated: 2, Healthy: 2}))

	restore()
	a.await(healthy(1))
	a.expect(stayed, noApplication(leaves), noWorkload(leaves))
}

func TestHubThatStartsBlindOrEmptyRemovesNothing(t *testing.T) {
	l := rough.Own(t)
	spoke := l.Spokes[2]
	a := ship(t, l, spoke.Name)
	intact := a.intact(spoke)

	l.Suspend(t, "hub-1")
	object := &v1alpha1.FleetApplication{ObjectMeta: a.meta()}
	a.patch(l.Hub, object, "metadata: {finalizers: null}")
	must(t, l.Hub.Delete(t.Context(), object))
	must(t, l.Hub.DeleteAllOf(t.Context(), &v1alpha1.FleetRollout{}, client.InNamespace(hubNamespace)))
	must(t, l.Hub.DeleteAllOf(t.Context(), &v1alpha1.FleetCluster{}))

	restore := limitHub(t, l, "get", "create", "update", "patch", "delete")
	refused := hubLogs(t, l, "cannot list resource")
	l.Do(t, "restart", "hub")
	a.await(refused)
	a.expect(intact)

	restore()
	a.await(unclaimed(spoke.Name))
	a.hold(intact)

	a.create()
	a.await(healthy(1))
	a.expect(intact)
}

// limitHub leaves the hub only these verbs outside its own namespace, until restore is called or the test ends.
func limitHub(t *testing.T, l *labtest.Lab, verbs ...string) (restore func()) {
	t.Helper()
	ctx := context.Background() // restore may run after the test's own has ended
	var full rbacv1.ClusterRoleBinding
	must(t, l.Hub.Get(ctx, client.ObjectKey{Name: "towline-hub"}, &full))
	subjects, limited := full.Subjects, metav1.ObjectMeta{Name: "towline-hub-limited"}
	role := &rbacv1.ClusterRole{ObjectMeta: limited, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: verbs}}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: limited, Subjects: subjects,
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
	}
	// The authorizer reads bindings from a cache.
	awaitMayList := func(answer string) {
		labtest.Eventually(t, func() error {
			return mentions(l.Hub.Kubectl(t, "auth", "can-i", "list", "placementdecisions", "--as="+labtest.HubUser).Stdout, answer)
		})
	}
	endForbidden := l.ExpectForbidden()
	must(t, l.Hub.Create(ctx, role))
	must(t, l.Hub.Create(ctx, binding))
	full.Subjects = nil
	must(t, l.Hub.Update(ctx, &full))
	restore = sync.OnceFunc(func() {
		full.Subjects = subjects
		must(t, l.Hub.Update(ctx, &full))
		awaitMayList("yes")
		endForbidden()
		must(t, l.Hub.Delete(ctx, binding))
		must(t, l.Hub.Delete(ctx, role))
	})
	t.Cleanup(restore)
	awaitMayList("no")
	return restore
}

// hubLogs returns a check that the hub has logged some text since now.
func hubLogs(t *testing.T, l *labtest.Lab, text string) check {
	t.Helper()
	offset := len(l.Log(t, "hub-1"))
	return func(*app) error {
		if mentions(l.Log(t, "hub-1")[offset:], text) != nil {
			return fmt.Errorf("the hub has not logged %q", text)
		}
		return nil
	}
}
