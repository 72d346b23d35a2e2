//go:build e2e

package tests

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/e2e/internal/labtest"
	"towline.io/towline/internal/wire"
	pb "towline.io/towline/proto/towline/v1"
)

func TestCertificateSpeaksOnlyForItsCluster(t *testing.T) {
	l, spoke := rough.Borrow(t)
	mine, theirs := ship(t, l, spoke.Name), ship(t, l, bystander)
	theirs.never("failed", anyFailed)
	claim := theirs.claim(bystander)
	hub, config := agentCredentials(t, spoke)
	l.Break(t, "cut", spoke.Name) // or the real agent would take its stream back

	// The report is about the very order that the other cluster holds.
	report := &pb.Report{App: theirs.id(), State: pb.State_STATE_FAILED, Layer: pb.Layer_LAYER_WORKLOAD}
	theirs.expect(onCluster(bystander, func(_ *app, s v1alpha1.FleetClusterStatus) error {
		for _, held := range s.Apps {
			if held.Name == theirs.id() {
				report.Version = &pb.Version{Epoch: held.Epoch, Sequence: held.Sequence}
			}
		}
		return nil
	}))
	if report.Version == nil {
		t.Fatalf("%s does not report %s", bystander, theirs.id())
	}

	if _, err := greet(t, hub, &tls.Config{RootCAs: config.RootCAs}, report); err == nil {
		t.Error("the hub welcomed a client without a certificate")
	}
	stream, err := greet(t, hub, config, report)
	must(t, err)
	theirs.await(unclaimed(spoke.Name))

	// An order for each app follows, the other cluster's first. Only this cluster's may arrive.
	theirs.usePath("v2")
	theirs.await(healthy(1))
	mine.usePath("v2")
	for arrived := false; !arrived; {
		message, err := stream.Recv()
		must(t, err)
		for _, order := range message.GetOrders().GetOrders() {
			if order.GetApp() == theirs.id() {
				t.Fatalf("%s was sent an order for %s: %v", spoke.Name, bystander, order)
			}
			arrived = arrived || order.GetApp() == mine.id() && strings.Contains(string(order.GetApply().GetSpec()), mine.name+"/v2")
		}
	}
	if now := theirs.claim(bystander); now != claim {
		t.Errorf("the claim on %s went from %d to %d", bystander, claim, now)
	}
}

// agentCredentials reads the hub's address, its CA and the cluster's certificate from the agent's Deployment.
func agentCredentials(t *testing.T, spoke *labtest.Cluster) (hub string, config *tls.Config) {
	t.Helper()
	read := func(name string, object client.Object) {
		must(t, spoke.Get(t.Context(), client.ObjectKey{Namespace: agentNamespace, Name: name}, object))
	}
	var (
		agent  appsv1.Deployment
		secret corev1.Secret
		ca     corev1.ConfigMap
	)
	read("towline-agent", &agent)
	for _, arg := range agent.Spec.Template.Spec.Containers[0].Args {
		if address, ok := strings.CutPrefix(arg, "--hub="); ok {
			hub = address
		}
	}
	for _, volume := range agent.Spec.Template.Spec.Volumes {
		if volume.Secret != nil {
			read(volume.Secret.SecretName, &secret)
		} else if volume.ConfigMap != nil {
			read(volume.ConfigMap.Name, &ca)
		}
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	must(t, err)
	config = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM([]byte(ca.Data["ca.crt"])) {
		t.Fatalf("the agent has no CA: %v", ca.Data)
	}
	return hub, config
}

// greet opens a stream that claims to be the bystander's, and keeps it alive until the test ends.
func greet(t *testing.T, hub string, config *tls.Config, report *pb.Report) (pb.LinkService_ConnectClient, error) {
	t.Helper()
	conn, err := grpc.NewClient(hub, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(func() { cancel(); conn.Close() })
	stream, err := pb.NewLinkServiceClient(conn).Connect(metadata.AppendToOutgoingContext(ctx, "cluster", bystander))
	if err != nil {
		return nil, err
	}
	err = stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Hello{Hello: &pb.Hello{
		MinProtocol: wire.MinProtocol, MaxProtocol: wire.MaxProtocol,
		Status: &pb.Status{Reports: []*pb.Report{report}, Argocd: &pb.ArgoCD{Reconciling: true}},
	}}})
	if err != nil {
		return nil, err
	}
	go func() {
		for stream.Send(&pb.AgentMessage{Body: &pb.AgentMessage_Heartbeat{Heartbeat: &pb.Heartbeat{}}}) == nil {
			time.Sleep(wire.HeartbeatInterval)
		}
	}()
	_, err = stream.Recv()
	return stream, err
}
