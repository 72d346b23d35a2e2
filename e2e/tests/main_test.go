//go:build e2e

// Package tests runs Towline's programs against real Kubernetes and Argo CD, in two labs at once.
package tests

import (
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

var (
	// calm is for tests that break nothing but their own app. They Join it.
	calm = labtest.Share("--spokes=2", "--applicationsets")
	// rough is for faults. A test Borrows a spoke to break, or Owns the lab to break the hub.
	rough = labtest.Share("--spokes=3", "--simulated=1", "--applicationsets")
)

// bystander is the cluster of the rough lab that no borrower breaks.
const bystander = "sim-00001"

func TestMain(m *testing.M) { labtest.Main(m, calm, rough) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
