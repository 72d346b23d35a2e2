package inventory

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/ledger"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// relay is the pass that makes an Application's status what its cluster's stream has said.
func (s *Statuses) relay(ctx context.Context, app string) (again time.Duration, err error) {
	h := s.hearing(s.deliveredTo(app))
	if h == nil {
		return 0, nil
	}
	word, answer := h.heard(app)
	if answer != nil {
		if err := s.writeAnswer(ctx, h.cluster, app, word, answer); err != nil {
			return 0, err
		}
		h.done(app, word, time.Now())
		return 0, nil
	}
	cached := s.apps.cached(nameOf(app))
	if cached == nil {
		return 0, nil
	}
	is := s.situation(app, cached)
	switch is.ended = word.ended; {
	case is.order == "" || is.order != word.order:
		return 0, s.takeBack(ctx, app, func(shown shown, is situation) bool {
			unheard := is.cluster == h.cluster && (is.order == "" || is.order != word.order)
			return unheard && (shown.verdict || !shown.says(is.excuse()))
		})
	case cached.shown.says(cached.shown.sealed(is, word.digest)):
		h.agree(app)
		return 0, nil
	}
	again, overdue := h.ask(app, time.Now())
	if overdue { // the cluster has said that the status is no longer this one
		err = s.takeBack(ctx, app, func(shown shown, is situation) bool { return is.cluster == h.cluster && shown.verdict })
	}
	return again, err
}

func (s *Statuses) writeAnswer(ctx context.Context, cluster, app string, word vouched, encoded []byte) error {
	var answer towlinev1.WholeStatus
	if err := proto.Unmarshal(encoded, &answer); err != nil {
		return err
	}
	live, err := s.apps.get(ctx, nameOf(app))
	if live == nil {
		return err
	}
	is := s.situation(app, live)
	if is.cluster != cluster || is.order == "" || is.order != word.order {
		s.relaying.now(app) // for what the status should say instead
		return nil
	}
	is.ended = word.ended
	err = s.apps.put(ctx, live, reported(live.status, live.hasOperation(), &answer, is, time.Now()))
	if apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		is.obstacle = "the hub's API server refuses the status that it sent"
		return s.apps.put(ctx, live, withdrawn(live.status, is, time.Now()))
	}
	return err
}

// withdraw is the leader's pass.
func (s *Statuses) withdraw(ctx context.Context, app string) (time.Duration, error) {
	return 0, s.takeBack(ctx, app, shown.outdated)
}

// takeBack removes a status's verdicts if that is due, by the cache and then by an uncached read.
func (s *Statuses) takeBack(ctx context.Context, app string, due func(shown, situation) bool) error {
	if cached := s.apps.cached(nameOf(app)); cached == nil || !due(cached.shown, s.situation(app, cached)) {
		return nil
	}
	live, err := s.apps.get(ctx, nameOf(app))
	if live == nil {
		return err
	}
	if is := s.situation(app, live); due(live.shown, is) {
		return s.apps.put(ctx, live, withdrawn(live.status, is, time.Now()))
	}
	return nil
}

func nameOf(app string) types.NamespacedName {
	_, name := ledger.Subject(ledger.ParseApp(app))
	return name
}

func (s *Statuses) situation(app string, live *hubApp) situation {
	stored, _ := s.Ledgers.Get(ledger.ParseApp(app)) // one that cannot be read delivers nothing
	is := situation{cluster: clusterOf(stored.Ledger)}
	c := s.Fleet.Cluster(is.cluster)
	if c.Fleet == nil {
		return is
	}
	is.staleSince = staleSince(c.Fleet.Status)
	member := stored.Members[is.cluster]
	if member == nil || holder(c.Fleet) == "" || !s.Holds(stored.Ledger, live.Unstructured) {
		return is
	}
	if order, err := stored.Order(is.cluster); err == nil { // delivery tells of one that cannot be rendered
		is.order = order.GetApply().GetDigest()
	}
	if report := c.App(app); report != nil && report.Sequence == member.Sequence {
		is.obstacle = obstacleIn(report)
	}
	if stored.Origin.Asked != "" {
		is.command = stored.Command.Sequence
	}
	return is
}

func obstacleIn(report *v1alpha1.AppStatus) string {
	if report == nil || report.State != v1alpha1.AppFailed && report.State != v1alpha1.AppSkipped {
		return ""
	}
	return report.Message
}
