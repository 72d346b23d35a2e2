package command

import (
	"testing"
)

func TestMigrateRefusesBadInput(t *testing.T) {
	f := newFixture(t)
	f.run(1, "migrate", "--cluster=nowhere").logs(`ManagedCluster "nowhere" not found`)
	f.run(1, "migrate", "--cluster=").logs(`ManagedCluster "" not found`)
	f.run(1, "migrate", "--timeout=-1s").logs("cannot be negative")
	f.run(1, "migrate", "--remove-addon", "--back").logs("none of the others")
	f.killHub()
	f.run(1, "migrate", "--yes").logs("no hub is running")
}

// This server has no kind of Argo CD's or RHACM's.
func TestMigrateFindsNothingOnAHubWithoutThem(t *testing.T) {
	f := newFixture(t)
	f.run(0, "migrate").prints("There is nothing to move.")
	f.run(0, "migrate", "--back").prints("There is nothing to move.")
}
