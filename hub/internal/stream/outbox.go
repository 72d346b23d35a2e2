package stream

import (
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	"towline.io/towline/hub/internal/ledger"
	"towline.io/towline/internal/version"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// outbox remembers only which apps to look at. An order is rendered from the ledger as it is when its turn comes,
// so an agent that reads slowly, or never, costs no memory and gets nothing out of date.
type outbox struct {
	greeting  *towlinev1.Welcome
	heartbeat bool
	release   bool
	pending   sets.Set[string]
	// listed is true once every app of the cluster has been pending.
	listed bool
	// settings are unsettled until they are sent.
	settings  settings
	unsettled bool
	// woken is true if a topic may have something to send.
	woken bool
	// leaving is true once a Release is due, and no order may follow.
	leaving bool
	// sending is true while a goroutine drains the outbox. An idle session has none.
	sending bool
	// assured is when the agent was last given a sign of life.
	assured time.Time
}

func (s *session) welcome(hello *towlinev1.Hello, protocol int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.woken, s.assured = true, s.server.clock.Now()
	s.agent = agentOf(hello, protocol, s.agent.CertificateExpiry)
	s.greeting = &towlinev1.Welcome{
		Protocol: protocol, HubVersion: version.String(),
		ReconnectSpreadMillis: int32(spread(int(s.server.clusters.Load())).Milliseconds()),
	}
	s.startSending()
}

// answer follows a heartbeat with one, and any other message too if the hub has been quiet: on a slow or throttled
// link the agent's heartbeat can wait behind its reports for longer than wire.StaleAfter.
func (s *session) answer(message *towlinev1.AgentMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.server.clock.Now(); message.GetHeartbeat() != nil || now.Sub(s.assured) >= wire.HeartbeatInterval {
		s.heartbeat, s.assured = true, now
		s.startSending()
	}
}

func heartbeat() *towlinev1.HubMessage {
	return &towlinev1.HubMessage{Body: &towlinev1.HubMessage_Heartbeat{Heartbeat: &towlinev1.Heartbeat{}}}
}

// reconsider has an app's order looked at again.
func (s *session) reconsider(app string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue(app)
}

// reconsiderAll begins a stream's orders.
func (s *session) reconsiderAll() {
	ledgers := s.server.Ledgers.Naming(s.cluster)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range ledgers {
		s.pending.Insert(l.App.String())
	}
	s.listed, s.woken = true, true
	s.startSending()
}

func (s *session) queue(app string) {
	s.pending.Insert(app)
	s.startSending()
}

func (s *session) startSending() {
	if !s.sending && s.agent.Protocol != 0 && s.ctx.Err() == nil {
		s.sending = true
		go s.send()
	}
}

func (s *session) send() {
	for message := s.next(); message != nil && s.ctx.Err() == nil; message = s.next() {
		if err := s.transmit(message); err != nil {
			s.end(errClosed)
		}
	}
}

// next returns the next message, or nil once the outbox is empty and marked idle.
func (s *session) next() *towlinev1.HubMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.greeting != nil:
			greeting := s.greeting
			s.greeting = nil
			return &towlinev1.HubMessage{Body: &towlinev1.HubMessage_Welcome{Welcome: greeting}}
		case s.unsettled:
			s.unsettled = false
			return &towlinev1.HubMessage{Body: &towlinev1.HubMessage_Settings{Settings: s.settings.message(s.standing, s.server.clock.Now())}}
		case s.settings.mode != "" && !s.leaving && (s.woken || len(s.pending) > 0):
			if batch := s.batch(); proto.Size(batch) > 0 {
				s.assured = s.server.clock.Now()
				return &towlinev1.HubMessage{Body: &towlinev1.HubMessage_Orders{Orders: batch}}
			}
		case s.release:
			s.release = false
			return &towlinev1.HubMessage{Body: &towlinev1.HubMessage_Release{Release: &towlinev1.Release{}}}
		case s.heartbeat:
			s.heartbeat = false
			return heartbeat()
		default:
			s.sending = false
			return nil
		}
	}
}

// batch lets go of the lock while it renders, which must not hold up reports, nor whoever wakes the whole fleet.
func (s *session) batch() *towlinev1.Orders {
	var batch towlinev1.Orders
	seen := map[string]*towlinev1.Apply{}
	for size := 0; size < wire.BatchBytes && !s.leaving; {
		app, ok := s.pending.PopAny()
		if !ok {
			break
		}
		held := s.reports[app]
		s.mu.Unlock()
		order := s.orderFor(app, held, seen)
		s.mu.Lock()
		if order != nil {
			batch.Orders, size = append(batch.Orders, order), size+proto.Size(order)
		}
	}
	s.woken = false
	complete := s.listed && len(s.pending) == 0
	s.mu.Unlock()
	defer s.mu.Lock()
	for _, exchange := range s.exchanges {
		if follower, ok := exchange.(Follower); ok {
			follower.Follow(seen, complete)
		}
		exchange.Fill(&batch)
	}
	return &batch
}

// orderFor returns the app's order if it differs from what the agent holds. It notes in seen what the cluster is to run.
func (s *session) orderFor(app string, held *towlinev1.Report, seen map[string]*towlinev1.Apply) *towlinev1.Order {
	l := s.ledger(app)
	if l == nil {
		seen[app] = nil
		s.server.unwritten.Add(s.cluster) // what the agent holds is now unclaimed
		return nil
	}
	order, err := l.Order(s.cluster)
	if err != nil {
		s.server.log.Error(err, "Cannot render an order; the cluster keeps what it has", "cluster", s.cluster)
		return nil
	}
	seen[app] = order.GetApply()
	if l.Commanded.Has(s.cluster) && order.GetApply() != nil {
		order.Command = l.Command.Due(held.GetCommand(), s.server.clock.Now())
	}
	if order.Command == nil {
		order.Command = l.Command.Withdrawal(held.GetCommand())
	}
	if order.Command == nil && proto.Equal(order.Version, held.GetVersion()) && order.GetApply().GetDigest() == held.GetDigest() {
		s.server.unwritten.Add(s.cluster) // it may have shown as unclaimed, or as ahead
		return nil
	}
	return order
}

// crossed reports whether a report is the first to say that the agent waits to start a command that is already replaced.
func (s *session) crossed(r *towlinev1.Report) bool {
	if r.Command == nil || r.Command.Sequence == s.reports[r.App].GetCommand().GetSequence() {
		return false
	}
	l := s.ledger(r.App)
	return l != nil && l.Command.Withdrawal(r.Command) != nil
}

// ledger returns the app's ledger if this cluster is a member of it. That is the only way that anything reaches a cluster.
func (s *session) ledger(app string) *ledger.Ledger {
	if stored, _ := s.server.Ledgers.Get(ledger.ParseApp(app)); stored.Ledger != nil && stored.Members[s.cluster] != nil {
		return stored.Ledger
	}
	return nil
}
