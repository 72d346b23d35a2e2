package spoke

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/agent/internal/argo"
	"towline.io/towline/agent/internal/standing"
	pb "towline.io/towline/proto/towline/v1"
)

const (
	managed    = pb.Mode_MODE_MANAGED
	autonomous = pb.Mode_MODE_AUTONOMOUS
	skipped    = pb.State_STATE_SKIPPED
)

// configure writes the owner's ConfigMap, or deletes it if there is no data.
func (c *cluster) configure(data map[string]string) {
	c.Helper()
	if data == nil {
		c.must(c.user.ConfigMaps.Delete(c.Context(), standing.ConfigName, metav1.DeleteOptions{}))
		return
	}
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: standing.ConfigName}, Data: data}
	_, err := c.user.ConfigMaps.Update(c.Context(), cm, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = c.user.ConfigMaps.Create(c.Context(), cm, metav1.CreateOptions{})
	}
	c.must(err)
}

func (c *cluster) stands(want *pb.Standing) {
	c.Helper()
	c.until(func() (any, bool) { got := c.outbox.Snapshot().GetStanding(); return got, proto.Equal(got, want) })
}

func (c *cluster) remembers(text string) {
	c.Helper()
	c.until(func() (any, bool) {
		cm, err := c.user.ConfigMaps.Get(c.Context(), "towline-agent-standing", metav1.GetOptions{})
		return cm, err == nil && strings.Contains(cm.Data["record"], text)
	})
}

func (c *cluster) holdsNothing() {
	c.Helper()
	c.until(func() (any, bool) {
		records, err := c.user.ConfigMaps.List(c.Context(), metav1.ListOptions{LabelSelector: "towline.io/record"})
		return records, err == nil && len(records.Items) == 0 && c.report(orders) == nil
	})
}

// countWrites counts the agent's writes to Applications from now on.
func (c *cluster) countWrites() *atomic.Int32 {
	var writes atomic.Int32
	c.fault.Store(new(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/applications") && !r.URL.Query().Has("dryRun") {
			writes.Add(1)
		}
		return next.RoundTrip(r)
	}))
	return &writes
}

func TestAnAutonomousClusterLetsGoAndLaterTakesBack(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	uid := c.live().UID
	c.Settle(&pb.ClusterSettings{Mode: autonomous})
	c.holdsNothing()
	c.edit(`{"spec":{"source":{"path":"local"}}}`)
	c.remembers(`"autonomous":true`)

	c.restart()
	c.stands(&pb.Standing{Mode: autonomous})
	c.orderRemoval(orders, 3, true)
	c.Settle(&pb.ClusterSettings{Mode: managed})
	c.order(orders, 2, spec("v2")) // the removal would shut this out, had it been admitted
	c.runs(spec("v2"))
	if live := c.live(); live.UID != uid || Owner(live) != orders || c.report(orders).GetAdopted() {
		t.Errorf("the Application: %+v", live)
	}
}

func TestTheOwnersLockOverrulesTheHub(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.configure(map[string]string{"mode": "Managed"})
	c.stands(&pb.Standing{Mode: managed, Locked: true})
	c.Settle(&pb.ClusterSettings{Mode: autonomous})
	c.order(orders, 2, spec("v2"))
	c.runs(spec("v2"))

	c.configure(map[string]string{"mode": "autonomus"})
	c.says(2, skipped, "unknown mode")
	c.stands(&pb.Standing{Mode: managed, Locked: true})

	c.stop()
	c.configure(map[string]string{"mode": "Autonomous"})
	c.restart()
	c.Settle(&pb.ClusterSettings{Mode: managed})
	c.stands(&pb.Standing{Mode: autonomous, Locked: true})
	c.holdsNothing()
	c.runs(spec("v2"))

	c.configure(nil)
	c.stands(&pb.Standing{Mode: managed})
}

func TestWhatIsSparedIsNeverWrittenTo(t *testing.T) {
	for name, way := range map[string]struct {
		spare, lift func(*cluster)
		message     string
	}{
		"suspension": {
			func(c *cluster) {
				c.Settle(&pb.ClusterSettings{Mode: managed, Suspended: true})
				c.remembers("suspended")
			},
			func(c *cluster) { c.Settle(&pb.ClusterSettings{Mode: managed}) },
			"suspended the cluster",
		},
		"broken glass": {
			func(c *cluster) { c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":"incident 7"}}}`) },
			func(c *cluster) { c.edit(`{"metadata":{"annotations":{"towline.io/break-glass":null}}}`) },
			"incident 7",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.deploy()
			way.spare(c)
			c.says(1, skipped, way.message)
			c.stop()
			writes := c.countWrites()
			c.edit(`{"spec":{"source":{"path":"local"}}}`)
			c.restart()
			c.says(1, skipped, way.message)
			c.order(orders, 2, spec("v2"))
			c.says(2, skipped, way.message)
			c.give(2, spec("v2"), syncCommand(10))
			c.answers(10, pb.CommandState_COMMAND_STATE_REFUSED, way.message)
			c.orderRemoval(orders, 3, true)
			c.says(3, skipped, way.message)
			c.order(orders, 4, spec("v4"))
			c.says(4, skipped, way.message)
			if writes.Load() > 0 {
				t.Fatalf("%d writes left %+v", writes.Load(), c.live())
			}
			way.lift(c)
			c.runs(spec("v4"))
		})
	}
}

func TestASuspendedClusterMakesNoApplicationButCanLeave(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.Settle(&pb.ClusterSettings{Mode: managed, Suspended: true})
	c.order("shop/web", 1, spec("v1"), func(a *pb.Apply) { a.Name = "web" })
	c.reports("shop/web", 1, skipped)
	c.orderRemoval("shop/web", 2, true)
	c.reports("shop/web", 2, removed)
	c.Release()
	c.holdsNothing()
	c.becomes(func(live *argo.Application) bool { return Owner(live) == "" })
}

func TestTheSettingsAreRecordedAgainAndADamagedRecordSuspends(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.Settle(&pb.ClusterSettings{Mode: managed, Suspended: true})
	c.remembers("suspended")
	c.must(c.user.ConfigMaps.Delete(t.Context(), "towline-agent-standing", metav1.DeleteOptions{}))
	c.remembers("suspended")

	c.stop()
	_, err := c.user.ConfigMaps.Update(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "towline-agent-standing"}, Data: map[string]string{"record": "{"},
	}, metav1.UpdateOptions{})
	c.must(err)
	c.restart()
	c.reports(orders, 1, skipped)
	c.Settle(&pb.ClusterSettings{Mode: managed})
	c.reports(orders, 1, healthy)
}

func TestATemplateCannotSetWhatOnlyTheClusterMay(t *testing.T) {
	c := newCluster(t)
	c.deploy(func(a *pb.Apply) {
		a.Annotations = map[string]string{annotationBreakGlass: "x", annotationAdopted: "x", "towline.io/last-command": `{"sequence":99}`}
	})
	for name := range c.live().Annotations {
		if name == annotationBreakGlass || name == annotationAdopted || name == "towline.io/last-command" {
			t.Errorf("the template set %s", name)
		}
	}
}
