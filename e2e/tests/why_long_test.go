//go:build e2e && long

package tests

import "testing"

func TestLongWhyNamesACutLink(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	heal := l.Break(t, "cut", spoke.Name)
	a.await(func(a *app) error {
		return chainEnds(a.towline("why", spoke.Name, "-o=json"), "link Broken", "stale", "last heard")
	})
	heal()
	a.await(func(a *app) error { return chainEnds(a.towline("why", spoke.Name, "-o=json"), "check OK") })
}
