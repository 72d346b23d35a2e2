//go:build e2e

package tests

import (
	"fmt"
	"testing"
	"time"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
)

func TestQuietLabWritesOnlyLeases(t *testing.T) {
	// This spans three heartbeats and six of Argo CD's comparisons.
	const quiet = 30 * time.Second
	l := calm.Own(t)
	a := ship(t, l, l.Spokes[0].Name, l.Spokes[1].Name)
	// A failure that recurs must be as quiet as health.
	a.edit("{overrides: [{selector: {matchLabels: {name: spoke-2}}, patch: {spec: {source: {path: nowhere}}}}]}")
	steady := counts(v1alpha1.Summary{Selected: 2, Updated: 2, Healthy: 1, Failed: 1})
	a.await(steady)

	began := time.Now()
	time.Sleep(quiet)
	// A write that was already under way starts the period again. One that recurs never lets it end.
	labtest.Eventually(t, func() error {
		leases := 0
		for _, w := range l.HubWrites(t, time.Now().Add(-quiet)) {
			if w.Object.Resource != "leases" {
				return fmt.Errorf("%s into the quiet: %+v", w.Time.Sub(began).Round(time.Second), w)
			}
			if w.User.Username == labtest.HubUser {
				leases++
			}
		}
		if leases == 0 {
			return fmt.Errorf("the audit log has none of the hub's Leases in %s, so it proves nothing", quiet)
		}
		return nil
	})
	a.expect(steady)
}
