package spoke

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	commandPending   = pb.CommandState_COMMAND_STATE_PENDING
	commandRunning   = pb.CommandState_COMMAND_STATE_RUNNING
	commandSucceeded = pb.CommandState_COMMAND_STATE_SUCCEEDED
	commandFailed    = pb.CommandState_COMMAND_STATE_FAILED
	commandRefused   = pb.CommandState_COMMAND_STATE_REFUSED
)

func syncCommand(sequence int64) *pb.Command {
	return &pb.Command{Sequence: sequence, TimeoutMillis: 600_000, Verb: &pb.Command_Sync{Sync: &pb.Sync{Prune: true}}}
}

// give sends a command with an order.
func (c *cluster) give(sequence int64, spec string, command *pb.Command) {
	c.Accept([]*pb.Order{{App: orders, Version: &pb.Version{Epoch: "e", Sequence: sequence}, Command: command,
		Action: &pb.Order_Apply{Apply: &pb.Apply{Name: "orders", Spec: []byte(spec), Digest: fmt.Sprint("digest-", sequence)}}}})
}

func (c *cluster) answers(sequence int64, state pb.CommandState, text string) {
	c.Helper()
	c.until(func() (any, bool) {
		got := c.report(orders).GetCommand()
		if got == nil {
			got = c.outbox.Snapshot().GetStanding().GetCommand()
		}
		return got, got.GetSequence() == sequence && got.GetState() == state && strings.Contains(got.GetMessage(), text)
	})
}

// finish ends a commanded sync of a path, as Argo CD does.
func (c *cluster) finish(sequence int64, path, phase string) {
	c.Helper()
	c.edit(fmt.Sprintf(`{"operation":null,"status":{"operationState":{"phase":%q,"message":"hook migrate","startedAt":"2030-01-01T01:00:00Z",
		"operation":{"info":[{"name":"Towline command","value":"%d"}]},"syncResult":{"revision":"","source":{"repoURL":"r","path":%q}}}}}`, phase, sequence, path))
}

// onSync has the agent's requests for a sync go through a function, and counts them.
func (c *cluster) onSync(carry func(*http.Request, http.RoundTripper) (*http.Response, error)) *atomic.Int32 {
	var count atomic.Int32
	c.fault.Store(new(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodPatch {
			return next.RoundTrip(r)
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		if r.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte(`"path":"/operation"`)) {
			return next.RoundTrip(r)
		}
		response, err := carry(r, next)
		if err != nil || response.StatusCode == http.StatusOK {
			count.Add(1)
		}
		return response, err
	}))
	return &count
}

func deliver(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	return next.RoundTrip(r)
}

func loseTheAnswer(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	response, err := next.RoundTrip(r)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	return nil, errors.Join(errors.New("the answer was lost"), response.Body.Close())
}

func TestASyncRunsOnceOverEditsRestartsAndANewApplication(t *testing.T) {
	c := newCluster(t)
	syncs := c.onSync(deliver)
	c.give(1, spec("v1", manual), syncCommand(10))
	c.answers(10, commandPending, "compare")
	c.restart()
	if answer := c.report(orders).GetCommand(); answer != nil {
		t.Fatalf("the hub would not send it again: %v", answer)
	}
	c.give(2, spec("v2", manual), syncCommand(10))
	c.answers(10, commandPending, "compare")
	for range 2 { // the first may have read the old spec
		c.becomes((*argo.Application).Refreshing)
		c.refreshAs("OutOfSync", "Healthy")
	}
	c.answers(10, commandRunning, "")

	c.stop()
	c.finish(10, "v2", "Succeeded")
	c.restart()
	c.give(2, spec("v2", manual), syncCommand(10))
	c.answers(10, commandSucceeded, "")
	c.says(2, progressing, "synced only once") // the order needed none of its own

	c.deleteLocally()
	c.restart()
	c.give(3, spec("v3"), syncCommand(10))
	c.runs(spec("v3"))
	c.reports(orders, 3, progressing)
	c.answers(10, commandSucceeded, "")
	if syncs.Load() != 1 {
		t.Errorf("%d syncs", syncs.Load())
	}
}

func TestASyncWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	for name, meanwhile := range map[string]struct {
		happens func(*cluster)
		state   pb.CommandState
		text    string
	}{
		"it fails": {func(c *cluster) { c.finish(10, "v1", "Failed") }, commandFailed, "hook migrate"},
		"the record is lost": {func(c *cluster) {
			c.finish(10, "v1", "Succeeded")
			c.must(c.user.ConfigMaps.DeleteCollection(c.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		}, commandSucceeded, ""},
		"the Application is deleted": {(*cluster).deleteLocally, commandFailed, "not run again"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.deploy()
			ctx, stop := c.Context(), c.stop
			landed := make(chan struct{})
			syncs := c.onSync(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				response, err := loseTheAnswer(r, next)
				if err != nil { // the agent learns nothing more before it is stopped
					select {
					case landed <- struct{}{}:
					case <-ctx.Done():
					}
					<-r.Context().Done()
				}
				return response, err
			})
			c.give(1, spec("v1"), syncCommand(10))
			<-landed
			stop()
			meanwhile.happens(c)
			c.restart()
			c.give(1, spec("v1"), syncCommand(10))
			c.answers(10, meanwhile.state, meanwhile.text)
			if syncs.Load() != 1 {
				t.Errorf("%d syncs", syncs.Load())
			}
		})
	}
}

func TestASyncThatNeverArrivedIsTriedAgainAndItsEndIsNotMissed(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.onSync(func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return nil, errors.New("the API server is away")
	})
	c.give(1, spec("v1"), syncCommand(10))
	c.answers(10, commandPending, "away")
	c.fault.Store(nil)
	c.Wake()
	c.answers(10, commandRunning, "")
	c.until(func() (any, bool) { return nil, requested(c.owned(orders)[0]) })
	c.finish(10, "v1", "Succeeded")
	c.edit(`{"operation":{"sync":{}},"status":{"operationState":null}}`)
	c.answers(10, commandSucceeded, "")
}

func TestAWindowHoldsASyncUntilItOpensOrTheCommandExpires(t *testing.T) {
	c := newCluster(t)
	project := &argo.AppProject{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	project.Spec.SyncWindows = []argo.SyncWindow{{Kind: "deny", Schedule: "0 0 * * *", Duration: "48h", Applications: []string{"*"}}}
	_, err := c.user.AppProjects.Create(c.Context(), project, metav1.CreateOptions{})
	c.must(err)
	c.restart()
	c.deploy()
	brief := syncCommand(10)
	brief.TimeoutMillis = 200
	c.give(1, spec("v1"), brief)
	c.answers(10, pb.CommandState_COMMAND_STATE_EXPIRED, "sync window")
	c.give(1, spec("v1"), syncCommand(11))
	c.answers(11, commandPending, "sync window")
	if requested(c.live()) {
		t.Fatal("a sync was started in a closed window")
	}
	_, err = c.user.AppProjects.Patch(c.Context(), "shop", types.MergePatchType, []byte(`{"spec":{"syncWindows":null}}`), metav1.PatchOptions{})
	c.must(err)
	c.answers(11, commandRunning, "")
}

func TestRefreshAndTerminate(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.give(1, spec("v1"), &pb.Command{Sequence: 10, TimeoutMillis: 600_000, Verb: &pb.Command_Refresh{Refresh: &pb.Refresh{Hard: true}}})
	c.becomes(func(live *argo.Application) bool { return live.Annotations[argo.AnnotationRefresh] == "hard" })
	c.answers(10, commandRunning, "")
	c.refresh()
	c.answers(10, commandSucceeded, "")

	stop := func(sequence int64) {
		c.give(1, spec("v1"), &pb.Command{Sequence: sequence, TimeoutMillis: 600_000, Verb: &pb.Command_Terminate{Terminate: &pb.Terminate{}}})
	}
	stop(11)
	c.answers(11, commandSucceeded, "no sync was running")
	c.sync("v1", 1, "Running")
	c.restart()
	stop(11)
	c.give(1, spec("v1"), syncCommand(12))
	c.answers(12, commandPending, "another sync")
	if !c.live().Syncing() {
		t.Fatal("an old command terminated a later sync")
	}
	stop(13)
	c.answers(13, commandRunning, "")
	if phase := c.live().Status.OperationState.Phase; phase != "Terminating" {
		t.Fatalf("the phase is %s", phase)
	}
	c.sync("v1", 1, "Running") // as from a pass that had begun before
	c.becomes(func(live *argo.Application) bool { return live.Status.OperationState.Phase == "Terminating" })
	c.sync("v1", 1, "Failed")
	c.answers(13, commandSucceeded, "")

	c.give(1, spec("v1"), &pb.Command{Sequence: 14, TimeoutMillis: 600_000})
	c.answers(14, commandRefused, "does not know")
}

func TestTheClustersOwnApplicationsAreCommandedOnlyIfItAllows(t *testing.T) {
	c := newCluster(t)
	c.createLocally()
	syncs := c.onSync(deliver)
	give := func(sequence int64, name string) {
		c.Settle(&pb.ClusterSettings{Mode: managed, Command: syncCommand(sequence), Application: name})
	}
	give(10, "orders")
	c.answers(10, commandRefused, "does not allow")
	c.configure(map[string]string{"allowCommands": "true"})
	c.restart()
	give(10, "orders")
	c.answers(10, commandRefused, "does not allow")
	give(11, "../secrets")
	c.answers(11, commandRefused, "no such Application")
	c.order("shop/web", 1, spec("v1"), func(a *pb.Apply) { a.Name = "web" })
	c.reports("shop/web", 1, progressing)
	give(12, "web")
	c.answers(12, commandRefused, "shop/web")

	give(13, "orders")
	c.answers(13, commandRunning, "")
	c.restart()
	c.finish(13, "theirs", "Succeeded")
	c.answers(13, commandSucceeded, "")
	c.deleteLocally()
	c.createLocally()
	c.restart()
	give(13, "orders")
	give(14, "gone")
	c.answers(14, commandRefused, "no such Application")
	if syncs.Load() != 1 {
		t.Errorf("%d syncs", syncs.Load())
	}
}
