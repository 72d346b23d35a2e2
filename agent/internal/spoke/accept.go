package spoke

import (
	"time"

	"google.golang.org/protobuf/proto"

	"towline.io/towline/agent/internal/admit"
	"towline.io/towline/agent/internal/store"
	"towline.io/towline/agent/internal/trial"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

// Accept implements link.Cluster.
func (s *Spoke) Accept(orders []*pb.Order) {
	defer s.supplier.Changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.started || s.standing.Autonomous {
		return
	}
	s.releasing = false
	for _, o := range orders {
		s.accept(o)
	}
}

func (s *Spoke) accept(o *pb.Order) {
	key := o.GetApp()
	a, known := s.apps[key]
	if !known {
		a = &app{}
	}
	held, decision := admit.Decide(a.order.held, o)
	if !known {
		if held, decision = admit.TakeBack(s.noted(key), o); decision == admit.Refuse {
			s.outbox.Answer(held.Refusal(o))
			return
		}
	}
	switch decision {
	case admit.Ignore:
		return
	case admit.Refuse:
		a.refused, a.repeat = o.GetVersion(), true
	case admit.Repeat:
		a.refused, a.repeat, a.letGo = nil, true, false
		a.order.terms, a.order.preempt = trial.TermsOf(o), o.GetPreempt()
	case admit.Obey:
		if !known && len(s.apps) >= wire.MaxApps && (!held.Removed || len(s.owned(key)) == 0) {
			s.outbox.Answer(held.NoRoom(key))
			return
		}
		a.order, a.refused, a.letGo = order{held, desired(o.GetApply()), trial.TermsOf(o), o.GetPreempt()}, nil, false
		s.apps[key] = a
	}
	if decision != admit.Refuse {
		a.asked = a.asked.Or(o.GetCommand(), time.Now())
	}
	s.queue.Add(key)
}

func desired(apply *pb.Apply) *store.Application {
	if apply == nil {
		return nil
	}
	application := &store.Application{
		Name: apply.GetName(), Labels: apply.GetLabels(), Annotations: apply.GetAnnotations(),
		Spec: string(apply.GetSpec()), Digest: apply.GetDigest(), Adopt: apply.GetAdopt(),
	}
	for _, c := range apply.GetChecks() {
		encoded, _ := proto.Marshal(c) // it came from the wire
		application.Checks = append(application.Checks, encoded)
	}
	return application
}
