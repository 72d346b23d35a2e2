package evidence

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/check"
	"towline.io/towline/internal/answer"
	pb "towline.io/towline/proto/towline/v1"
)

// proveResponse runs the app's checks anew, so that each request id is that of a request made for this evidence.
func proveResponse(ctx context.Context, run func(context.Context, string, *pb.Check) check.Result, namespace string, encoded [][]byte) (p answer.Proof) {
	checks, results := make([]*pb.Check, len(encoded)), make([]check.Result, len(encoded))
	var group sync.WaitGroup
	for i := range encoded {
		checks[i] = &pb.Check{}
		_ = proto.Unmarshal(encoded[i], checks[i]) // a damaged one is of no known kind, and fails
		group.Go(func() { results[i] = run(ctx, namespace, checks[i]) })
	}
	group.Wait()
	for i, result := range results {
		p.Note(checks[i].GetName(), "result", result.Message)
	}
	if i := slices.IndexFunc(results, func(r check.Result) bool { return !r.Passed }); i >= 0 {
		return p.Conclude(answer.Failed, "check %q fails", checks[i].GetName())
	}
	if !slices.ContainsFunc(checks, func(c *pb.Check) bool { return c.GetHttp() != nil }) {
		return p.Conclude(answer.Unproven, "the app has no HTTP check, so no request was sent to it")
	}
	return p.Conclude(answer.Proven, "the app has answered as its checks expect")
}
