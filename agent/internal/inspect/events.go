package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"towline.io/towline/agent/internal/judge"
	"towline.io/towline/internal/answer"
)

const (
	// maxEventObjects bounds the requests, of which Argo CD needs one for each object.
	maxEventObjects = 100
	maxEvents       = 500
)

// event is a core Event, in the fields of either of its two forms.
type event struct {
	Type, Reason, Message string
	Count                 int32
	LastTimestamp         time.Time
	Metadata              struct{ CreationTimestamp time.Time }
	Series                struct {
		Count            int32
		LastObservedTime time.Time
	}
}

// Events answers with the Events about an app's Application and its objects.
func Events(ctx context.Context, s *Subject) (any, error) {
	result := answer.Events{Events: []answer.Event{}}
	from, nodes, err := s.objects(ctx, &result.Notes)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Or(concern(b)-concern(a), byName(a.Resource, b.Resource)) })
	if len(nodes) > maxEventObjects {
		result.Notef("only %d of %d objects were looked at, the unhealthy first", maxEventObjects, len(nodes))
		nodes = nodes[:maxEventObjects]
	}
	app := s.Application
	nodes = append(nodes, Node{Resource: answer.Resource{Group: "argoproj.io", Kind: "Application", Namespace: app.Namespace, Name: app.Name}, UID: string(app.UID)})

	lists, failures := make([][]event, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(4)
	for i, n := range nodes {
		group.Go(func() error {
			lists[i], failures[i] = from.events(ctx, n)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, n := range nodes {
		if failures[i] != nil {
			result.Notef("Events are missing in namespace %s: %s", cmp.Or(n.Namespace, "default"), judge.Clean(failures[i].Error()))
		}
		for _, e := range lists[i] {
			result.Events = append(result.Events, answer.Event{
				Object: n.Resource, Type: e.Type, Reason: e.Reason, Message: judge.Clean(e.Message), Count: max(e.Count, e.Series.Count, 1),
				LastSeen: cmp.Or(e.Series.LastObservedTime, e.LastTimestamp, e.Metadata.CreationTimestamp),
			})
		}
	}
	slices.SortStableFunc(result.Events, func(a, b answer.Event) int { return a.LastSeen.Compare(b.LastSeen) })
	if n := len(result.Events); n > maxEvents {
		result.Notef("only the newest %d of %d Events are shown", maxEvents, n)
		result.Events = result.Events[n-maxEvents:]
	}
	return result, nil
}

// concern ranks the unhealthy over the healthy, and those over kinds that have no health and seldom an Event.
func concern(n Node) int {
	switch n.Health.Status {
	case "":
		return 0
	case "Healthy":
		return 1
	}
	return 2
}
