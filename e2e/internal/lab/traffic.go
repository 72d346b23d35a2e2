package lab

import (
	"context"
	"fmt"
)

const countTraffic Verb = "count-traffic"

// Traffic returns the bytes of TCP payload that a real spoke's gRPC link has carried, both ways together.
// Like Send, it changes the working directory.
func Traffic(ctx context.Context, path, spoke string) (int64, error) {
	var r reply
	err := send(ctx, path, Order{Verb: countTraffic, Target: spoke}, &r)
	return r.Traffic, err
}

func (s *supervisor) traffic(name string) (int64, error) {
	spoke := s.spoke(name)
	if spoke == nil {
		return 0, fmt.Errorf("there is no real spoke %q", name)
	}
	return spoke.link.Carried(), nil
}
