//go:build e2e

package tests

import (
	"os/exec"
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

func TestShortSoak(t *testing.T) {
	// The soak has a lab of its own. It takes the calm one's turn so that no more than two are busy.
	calm.Own(t)
	soak := exec.Command(labtest.Bin("towline-lab"), "soak", "--seed=1", "--duration=60s", "--spokes=1", "--simulated=12")
	soak.Stdout, soak.Stderr = t.Output(), t.Output()
	must(t, soak.Run())
}
