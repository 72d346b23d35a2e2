package spoke

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
	pb "towline.io/towline/proto/towline/v1"
)

const manual = `,"syncPolicy":{"syncOptions":["CreateNamespace=true"]}`

func requested(live *argo.Application) bool { return live.Operation != nil }

// sync records, as Argo CD does, the phase of a sync of a path that began at the given minute.
func (c *cluster) sync(path string, minute int, phase string) {
	c.Helper()
	operation := "null"
	if phase == "Running" {
		operation = `{"sync":{}}`
	}
	c.edit(fmt.Sprintf(`{"operation":%s,"status":{"operationState":{"phase":%q,"message":"hook migrate","startedAt":"2030-01-01T00:%02d:00Z",
		"operation":{"initiatedBy":{"automated":true}},"syncResult":{"revision":"","source":{"repoURL":"r","path":%q}}}}}`, operation, phase, minute, path))
}

func TestWithoutAutomationEachRevisionIsSyncedOnce(t *testing.T) {
	c := newCluster(t)
	for i, path := range []string{"v1", "v2"} {
		sequence := int64(2*i + 1)
		c.try(sequence, spec(path, manual))
		c.reports(orders, sequence, progressing)
		c.restart() // the debt outlives the agent
		c.compare("OutOfSync", "Healthy")
		c.becomes(requested)
		if state := c.live().Status.OperationState; state != nil {
			t.Fatalf("the last sync's state would be merged into the new one: %+v", state)
		}
		c.sync(path, i, "Succeeded")
		c.restart() // and so does its payment
		c.says(sequence, progressing, "synced only once")

		c.try(sequence+1, spec(path, manual))
		c.reports(orders, sequence+1, progressing)
		c.compare("OutOfSync", "Healthy")
		c.says(sequence+1, progressing, "synced only once")
		if requested(c.live()) {
			t.Fatalf("%s was synced twice", path)
		}
	}
}

func TestAFailedHookFailsItsOrderButNotARetry(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.sync("v1", 1, "Failed")
	c.says(1, failed, "hook migrate")

	c.try(2, spec("v1"))
	c.reports(orders, 2, progressing)
	c.compare("Synced", "Healthy")
	c.becomes(requested)
	c.says(2, progressing, "syncing")
	c.sync("v1", 2, "Failed")
	c.says(2, failed, "hook migrate")
	c.restart()
	if report := c.report(orders); report.GetState() != failed || requested(c.live()) {
		t.Fatalf("a restart tried again: %v", report)
	}
}

func TestOnlyARollbackTerminatesAStuckSync(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.sync("v1", 1, "Running")
	c.try(2, spec("v2"))
	c.reports(orders, 2, progressing)
	c.compare("OutOfSync", "Healthy")
	c.says(2, progressing, "still running")

	c.try(3, spec("v0"), func(o *pb.Order) { o.Preempt, o.Trial = true, nil })
	c.becomes(func(live *argo.Application) bool {
		return requested(live) && live.Status.OperationState.Phase == "Terminating"
	})
	c.sync("v1", 1, "Failed")
	c.compare("Synced", "Healthy")
	c.reports(orders, 3, healthy)
}

func TestASyncWindowIsWaitedFor(t *testing.T) {
	for name, policy := range map[string]string{"automated": "", "manual": manual} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			project := &argo.AppProject{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
			project.Spec.SyncWindows = []argo.SyncWindow{{Kind: "deny", Schedule: "0 0 * * *", Duration: "48h", Applications: []string{"*"}}}
			_, err := c.user.AppProjects.Create(c.Context(), project, metav1.CreateOptions{})
			c.must(err)
			c.restart() // so that it has seen the project

			c.try(1, spec("v1", policy))
			c.reports(orders, 1, progressing)
			c.compare("OutOfSync", "Missing")
			c.says(1, pb.State_STATE_WAITING, "sync window of project shop")
			if requested(c.live()) {
				t.Fatal("a sync was started in a closed window")
			}

			_, err = c.user.AppProjects.Patch(c.Context(), "shop", types.MergePatchType, []byte(`{"spec":{"syncWindows":null}}`), metav1.PatchOptions{})
			c.must(err)
			c.reports(orders, 1, progressing)
			c.becomes((*argo.Application).Refreshing)
			c.compare("OutOfSync", "Missing")
			c.says(1, progressing, map[string]string{"automated": "OutOfSync", "manual": "syncing"}[name])
		})
	}
}
