package sim

import (
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/proto"

	pb "towline.io/towline/proto/towline/v1"
)

// FuzzOrders checks the rules of admission that every agent shares: no order takes an app backwards, another epoch
// changes nothing without a take-over, nothing else is touched, and what is reported can be sent.
func FuzzOrders(f *testing.F) {
	apply := func(epoch string, sequence int64, digest string) *pb.Order {
		return &pb.Order{App: "shop/orders", Version: &pb.Version{Epoch: epoch, Sequence: sequence}, Action: &pb.Order_Apply{Apply: &pb.Apply{Digest: digest}}}
	}
	remove := &pb.Order{App: "shop/orders", Version: &pb.Version{Epoch: "b", Sequence: 9}, Action: &pb.Order_Remove{Remove: &pb.Remove{Cascade: true}}}
	tried := apply("b", 3, "z")
	tried.TakeOver, tried.Trial, tried.Command = true, &pb.Trial{SoakMillis: 1 << 62, TimeoutMillis: -1}, &pb.Command{Sequence: 1}
	for _, orders := range [][]*pb.Order{
		{apply("a", 2, "x"), apply("a", 1, "y"), apply("a", 2, "y"), apply("a", 3, "y")},
		{apply("a", 2, "x"), remove, apply("b", 1, "x"), remove, apply("a", 5, "x")},
		{{}, apply("a", -1, ""), tried, tried},
	} {
		data, err := proto.Marshal(&pb.Orders{Orders: orders})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var message pb.Orders
		if proto.Unmarshal(data, &message) != nil {
			return
		}
		synctest.Test(t, func(t *testing.T) {
			c := newCluster()
			reports := func() map[string]*pb.Report {
				status, byApp := c.outbox.Snapshot(), map[string]*pb.Report{}
				if _, err := proto.Marshal(status); err != nil {
					t.Fatal(err)
				}
				for _, r := range status.Reports {
					byApp[r.App] = r
				}
				return byApp
			}
			for _, order := range message.Orders {
				before := reports()
				c.Accept([]*pb.Order{order})
				after := reports()
				for app, was := range before {
					is := after[app]
					removed := was.State == pb.State_STATE_REMOVED
					changed := is.GetDigest() != was.Digest || (is.GetState() == pb.State_STATE_REMOVED) != removed
					switch sameEpoch := is.GetVersion().GetEpoch() == was.Version.Epoch; {
					case is == nil, app != order.App && changed,
						sameEpoch && (is.Version.Sequence < was.Version.Sequence || changed && is.Version.Sequence == was.Version.Sequence),
						!sameEpoch && changed && !removed && !order.TakeOver:
						t.Fatalf("%v turned %v into %v", order, was, is)
					}
				}
			}
		})
	})
}
