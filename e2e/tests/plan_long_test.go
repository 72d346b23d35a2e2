//go:build e2e && long

package tests

import (
	"fmt"
	"testing"

	"towline.io/towline/e2e/internal/labtest"
)

func TestLongPlansComeTrue(t *testing.T) {
	l, clusters := labtest.Start(t, "--spokes=1", "--simulated=11"), []string{"spoke-1"}
	for i := range 11 {
		clusters = append(clusters, fmt.Sprintf("sim-%05d", i+1))
	}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			planRandomChanges(t, l, seed, 10, clusters...)
		})
	}
}
