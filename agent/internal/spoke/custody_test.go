package spoke

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/agent/internal/argo"
)

func TestAgentThatMovesBackForgetsItsOldRecords(t *testing.T) {
	c := newCluster(t)
	c.deploy()
	c.stop()
	// What an agent in another namespace leaves behind.
	_, err := c.user.ArgoCDLeases.Patch(t.Context(), custodyLease, types.MergePatchType, []byte(`{"spec":{"holderIdentity":"elsewhere"}}`), metav1.PatchOptions{})
	c.must(err)
	c.edit(`{"spec":{"source":{"path":"v2"}}}`)

	for range 2 { // the second agent finds its own name in the Lease
		c.restart()
		if live := c.live(); !argo.SameSpec(live.Spec, []byte(spec("v2"))) || c.report(orders) != nil {
			t.Fatalf("the spec is %s, and the report %v", live.Spec, c.report(orders))
		}
	}
	c.order(orders, 3, spec("v3"))
	c.runs(spec("v3"))
}
