package command

import (
	"net/http"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestMigrateRefusesBadInput(t *testing.T) {
	f := newFixture(t)
	f.run(1, "migrate", "--cluster=nowhere").logs(`ManagedCluster "nowhere" not found`)
	f.run(1, "migrate", "--remove-addon", "--back").logs("none of the others")
	f.killHub()
	f.run(1, "migrate", "--yes").logs("no hub is running")
}

func TestASlowWorkstationDoesNotBackdateAMigration(t *testing.T) {
	f := newFixture(t)
	atServer := time.Now().Add(30 * time.Minute).Truncate(time.Second)
	f.front(nil, func(response *http.Response) error {
		response.Header.Set("Date", atServer.UTC().Format(http.TimeFormat))
		return nil
	})
	c := &migration{session: newSession(genericiooptions.NewTestIOStreamsDiscard())}
	c.connection.KubeConfig, c.hubNamespace = &f.kubeconfig, f.ns
	f.must(c.connect())
	if _, err := c.next(t.Context()); err != nil || c.options.Now.Before(atServer) {
		t.Errorf("the plan is dated %s, at %s by the server: %v", c.options.Now, atServer, err)
	}
}

// This server has no kind of Argo CD's or RHACM's.
func TestMigrateFindsNothingOnAHubWithoutThem(t *testing.T) {
	f := newFixture(t)
	f.run(0, "migrate").prints("There is nothing to move.")
	f.run(0, "migrate", "--back").prints("There is nothing to move.")
}
