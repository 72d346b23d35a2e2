package admit

import (
	"testing"

	pb "towline.io/towline/proto/towline/v1"
)

func apply(epoch string, sequence int64, digest string) *pb.Order {
	return &pb.Order{App: "shop/orders", Version: &pb.Version{Epoch: epoch, Sequence: sequence}, Action: &pb.Order_Apply{Apply: &pb.Apply{Digest: digest}}}
}

func remove(epoch string, sequence int64) *pb.Order {
	order := apply(epoch, sequence, "")
	order.Action = &pb.Order_Remove{Remove: &pb.Remove{Cascade: true}}
	return order
}

func takeOver(order *pb.Order) *pb.Order {
	order.TakeOver = true
	return order
}

func TestDecide(t *testing.T) {
	running := Held{Epoch: "b", Sequence: 5, Digest: "x", LeftEpoch: "a"}
	removed := Held{Epoch: "b", Sequence: 6, Removed: true, Cascade: true, LeftEpoch: "a"}
	for name, c := range map[string]struct {
		held     Held
		order    *pb.Order
		decision Decision
		next     Held // if obeyed
	}{
		"the first order":                 {Held{}, apply("a", 3, "x"), Obey, Held{Epoch: "a", Sequence: 3, Digest: "x"}},
		"a higher sequence":               {running, apply("b", 6, "y"), Obey, Held{Epoch: "b", Sequence: 6, Digest: "y", LeftEpoch: "a"}},
		"a removal":                       {running, remove("b", 6), Obey, removed},
		"a new epoch of the same content": {running, apply("c", 1, "x"), Obey, Held{Epoch: "c", Sequence: 1, Digest: "x", LeftEpoch: "b"}},
		"a new epoch that takes over":     {running, takeOver(apply("c", 1, "y")), Obey, Held{Epoch: "c", Sequence: 1, Digest: "y", LeftEpoch: "b"}},
		"a new epoch after a removal":     {removed, apply("c", 1, "y"), Obey, Held{Epoch: "c", Sequence: 1, Digest: "y", LeftEpoch: "b"}},

		"the held order":   {held: running, order: apply("b", 5, "x"), decision: Repeat},
		"the held removal": {held: removed, order: remove("b", 6), decision: Repeat},

		"a lower sequence":                     {held: running, order: apply("b", 4, "y"), decision: Refuse},
		"a lower sequence that takes over":     {held: running, order: takeOver(apply("b", 4, "y")), decision: Refuse},
		"other content at the same sequence":   {held: running, order: apply("b", 5, "y"), decision: Refuse},
		"a late removal":                       {held: running, order: remove("b", 4), decision: Refuse},
		"a late order after a removal":         {held: removed, order: apply("b", 5, "x"), decision: Refuse},
		"a new epoch of other content":         {held: running, order: apply("c", 9, "y"), decision: Refuse},
		"a removal from another epoch":         {held: running, order: remove("c", 9), decision: Refuse},
		"the epoch that was left, taking over": {held: running, order: takeOver(apply("a", 9, "x")), decision: Refuse},

		"no order":          {held: running, decision: Ignore},
		"no epoch":          {held: running, order: remove("", 9), decision: Ignore},
		"an unknown action": {held: running, order: &pb.Order{App: "shop/orders", Version: &pb.Version{Epoch: "b", Sequence: 9}}, decision: Ignore},
	} {
		if c.decision != Obey {
			c.next = c.held
		}
		if next, decision := Decide(c.held, c.order); next != c.next || decision != c.decision {
			t.Errorf("%s: got %d and %+v, want %d and %+v", name, decision, next, c.decision, c.next)
		}
	}
}

func TestNoRoomRefusesOnlyWhatWouldRun(t *testing.T) {
	if got := (Held{}).NoRoom("shop/orders"); got.State != pb.State_STATE_FAILED || got.Layer != pb.Layer_LAYER_SPEC {
		t.Errorf("an apply: %v", got)
	}
	if got := (Held{Removed: true}).NoRoom("shop/orders"); got.State != pb.State_STATE_REMOVED {
		t.Errorf("a removal: %v", got)
	}
}
