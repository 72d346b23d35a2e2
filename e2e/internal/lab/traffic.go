package lab

import (
	"context"
	"fmt"

	"towline.io/towline/e2e/internal/relay"
)

const countTraffic Verb = "count-traffic"

// Traffic returns what a real spoke's gRPC link has carried. Up is to the hub.
// Like Send, it changes the working directory.
func Traffic(ctx context.Context, path, spoke string) (relay.Traffic, error) {
	var r reply
	err := send(ctx, path, Order{Verb: countTraffic, Target: spoke}, &r)
	return r.Traffic, err
}

func (s *supervisor) traffic(name string) (relay.Traffic, error) {
	spoke := s.spoke(name)
	if spoke == nil {
		return relay.Traffic{}, fmt.Errorf("there is no real spoke %q", name)
	}
	return spoke.link.Carried(), nil
}
