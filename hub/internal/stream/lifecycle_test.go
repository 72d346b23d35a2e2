package stream

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"towline.io/towline/api/v1alpha1"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

func TestRevokingEndsTheStreamAndMakesTheClusterStaleAtOnce(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	stream := s.dial(server, hello(s.give(server, "orders", s.cluster, 1)))
	s.await("one#1 true shop/orders=Healthy")

	s.edit(`{"spec":{"revoked":true}}`)
	wantEnd(t, stream, codes.PermissionDenied)
	s.await("one#1 false shop/orders=Stale")
	s.awaitReason(v1alpha1.ConditionFresh, "Revoked")
	wantEnd(t, s.dial(server, hello()), codes.PermissionDenied)
}

func TestALeavingClusterIsAskedToReleaseAndGetsNoOrder(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	stream := s.dial(server, hello())
	s.await("one#1 true")
	s.edit(`{"metadata":{"annotations":{"towline.io/leaving":"2030-01-07T12:00:00Z"}}}`)
	for released := false; !released; {
		message, err := stream.Recv()
		must(t, err)
		released = message.GetRelease() != nil
	}

	s.give(server, "orders", s.cluster, 1)
	must(t, stream.Send(&towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Status{Status: &towlinev1.Status{Released: true}}}))
	must(t, stream.Send(&towlinev1.AgentMessage{Body: &towlinev1.AgentMessage_Heartbeat{Heartbeat: &towlinev1.Heartbeat{}}}))
	if message, err := stream.Recv(); err != nil || message.GetHeartbeat() == nil {
		t.Fatalf("after the Release came %v, %v", message, err)
	}
	s.clock.Step(2 * minWriteGap)
	s.awaitReason(v1alpha1.ConditionReleased, "AgentConfirmed")

	s.edit(`{"metadata":{"annotations":null}}`)
	wantEnd(t, stream, codes.Aborted)
}

func TestAnUnsupportedProtocolShowsOnTheFleetCluster(t *testing.T) {
	s := newSite(t)
	wantEnd(t, s.dial(s.replica("one"), &towlinev1.Hello{MinProtocol: 90, MaxProtocol: 99}), codes.FailedPrecondition)
	s.awaitReason(v1alpha1.ConditionConnected, "UnsupportedProtocol")
}

func TestANewerAgentIsServedInTheProtocolThatBothSpeak(t *testing.T) {
	s := newSite(t)
	server := s.replica("one")
	unknown := protowire.AppendBytes(protowire.AppendTag(nil, 99, protowire.BytesType), []byte("later"))
	report := s.give(server, "orders", s.cluster, 1)
	report.State = 99
	greeting := hello(report)
	greeting.MaxProtocol = 99
	greeting.ProtoReflect().SetUnknown(unknown)
	stream := s.dial(server, greeting)
	if message, err := stream.Recv(); err != nil || message.GetWelcome().GetProtocol() != 1 {
		t.Fatalf("%v, %v", message, err)
	}

	later := &towlinev1.AgentMessage{}
	later.ProtoReflect().SetUnknown(unknown)
	must(t, stream.Send(later))
	s.await("one#1 true shop/orders=Stale")
	s.give(server, "orders", s.cluster, 2)
	if got := nextOrders(t, stream); got != "shop/orders@2" {
		t.Errorf("sent %s", got)
	}
}

func TestShuttingDownTellsTheAgentWhy(t *testing.T) {
	s := newSite(t)
	mgr, server := s.assemble("one")
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- mgr.Start(ctx) }()
	stream := s.dial(server, hello())
	s.await("one#1 true")

	stop()
	var err error
	for err == nil {
		_, err = stream.Recv()
	}
	if got, want := status.Convert(err).Message(), status.Convert(errDraining).Message(); got != want || server.Ready(nil) == nil {
		t.Errorf("the stream ended with %q, and readiness is %v", got, server.Ready(nil))
	}
	must(t, <-done)
}
