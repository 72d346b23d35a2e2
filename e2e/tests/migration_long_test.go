//go:build e2e && long

package tests

import (
	"math"
	"testing"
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

	f.migrate(math.MaxInt32, "--remove-addon")
	for writes, done := int32(1), false; !done; writes++ {
		_, done = f.migrate(writes, "--back")
		f.migrate(math.MaxInt32, "--remove-addon")
	}
	f.awaitMoved()
}
