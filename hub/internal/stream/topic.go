package stream

import (
	"towline.io/towline/api/v1alpha1"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// Topic is state that travels on the streams beside the apps' orders and reports.
type Topic interface {
	// Open begins the topic's part in a stream. wake never blocks, and has Fill and Describe called again.
	Open(cluster string, wake func()) Exchange
}

// Exchange is a topic's part in one stream. Its methods are called from several goroutines, and must not wait for I/O.
type Exchange interface {
	// Absorb takes each status that the agent sends, its Hello's first. An error ends the stream.
	Absorb(*towlinev1.Status) error
	// Fill adds what the agent lacks to a batch, which may have no orders.
	Fill(*towlinev1.Orders)
	// Describe adds to the status that is about to be written.
	Describe(*v1alpha1.FleetClusterStatus)
	// Close is called once the stream has ended. Describe is still called, until the cluster is stale.
	Close()
}

// Follower is an Exchange that depends on the cluster's orders.
type Follower interface {
	// Follow is called before Fill with the orders that were just looked at, by app, whether or not the agent holds
	// them. One is nil if the cluster is not to run the app. complete is true if no order has yet to be looked at.
	Follow(orders map[string]*towlinev1.Apply, complete bool)
}

func (s *session) openTopics() {
	for _, topic := range s.server.Topics {
		s.exchanges = append(s.exchanges, topic.Open(s.cluster, s.wake))
	}
}

func (s *session) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.woken = true
	s.startSending()
	s.writeSoon()
}
