//go:build e2e && long

package tests

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A migration is stopped after each number of writes, and then sent the other way.
func TestLongMigrationTurnsRoundAtEveryWrite(t *testing.T) {
	f := newFormerFleet(t, rough.Own(t))
	for writes, done := int32(1), false; !done; writes++ {
		_, done = f.migrate(writes, "--remove-addon")
		f.migrate(math.MaxInt32, "--back")
		for _, m := range f.all() {
			m.await(m.asBefore)
		}
	}
	f.awaitBack()
	f.awaitCommit("back")

	f.migrate(math.MaxInt32, "--remove-addon")
	for writes, done := int32(1), false; !done; writes++ {
		_, done = f.migrate(writes, "--back")
		f.migrate(math.MaxInt32, "--remove-addon")
	}
	f.awaitMoved()
	f.awaitCommit("moved")
}

// awaitCommit shows that each cluster still follows Git, and that a sync there restarts nothing.
func (f *formerFleet) awaitCommit(name string) {
	f.t.Helper()
	for _, m := range f.all() {
		m.commit(map[string]string{"v1/probe.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}\n"})
	}
	for _, m := range f.all() {
		m.await(func(a *app) error {
			return a.read(m.spoke, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: name}})
		})
		m.expect(m.untouched)
	}
}
