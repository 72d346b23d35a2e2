//go:build e2e && long

package tests

import (
	"os/exec"
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

// The demo checks its own claims, and fails at the first that does not hold. It runs alone, since the harness does
// not count the lab that it starts.
func TestLongDemo(t *testing.T) {
	output, err := exec.Command(labtest.Bin("towline-lab"), "demo").CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
	must(t, mentions(string(output), "ok: revision 2 has passed every wave", "revision 3 is rolled back", "Every claim held"))
}
