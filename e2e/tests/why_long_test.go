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

func TestLongWhyNamesASuspensionAndARevokedLink(t *testing.T) {
	l, spoke := rough.Borrow(t)
	a := ship(t, l, spoke.Name)
	chain := func(want string, fragments ...string) check {
		return func(a *app) error { return chainEnds(a.towline("why", spoke.Name, "-o=json"), want, fragments...) }
	}
	lift := a.alter(spoke, "spec: {suspended: true}", "spec: {suspended: null}")
	a.await(chain("enrollment Broken", "suspended"))
	lift()
	lift = a.alter(spoke, "spec: {revoked: true}", "spec: {revoked: null}")
	a.await(chain("link Broken", "revoked"), stale(spoke.Name))
	if result := a.towline("evidence"); result.Code != 1 || mentions(result.Stdout, "Unproven: cluster "+spoke.Name+" is stale") != nil {
		t.Errorf("the evidence from a stale cluster: %+v", result)
	}
	lift()
	a.await(chain("check OK"))
}
