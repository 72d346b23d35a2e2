package stream

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"towline.io/towline/api/v1alpha1"
	"towline.io/towline/hub/internal/condition"
	"towline.io/towline/internal/wire"
	towlinev1 "towline.io/towline/proto/towline/v1"
)

// negotiate returns the newest protocol that both sides speak.
func negotiate(hello *towlinev1.Hello) (int32, error) {
	protocol := min(hello.MaxProtocol, wire.MaxProtocol)
	if protocol < max(hello.MinProtocol, wire.MinProtocol) {
		return 0, status.Errorf(codes.FailedPrecondition, "the agent speaks protocol %d to %d and the hub %d to %d; upgrade the older one",
			hello.MinProtocol, hello.MaxProtocol, wire.MinProtocol, wire.MaxProtocol)
	}
	return protocol, nil
}

// showRefusal says on the FleetCluster why its agent has no stream. It takes no claim, so an agent that keeps
// dialling costs one write; and the next dial makes up for a write that fails.
func (s *Server) showRefusal(ctx context.Context, cluster, agentVersion string, refusal error) {
	current := s.Fleet.Cluster(cluster).Fleet
	if current == nil || meta.IsStatusConditionTrue(current.Status.Conditions, v1alpha1.ConditionConnected) {
		return
	}
	next := current.DeepCopy()
	cause := condition.Cause{Reason: "UnsupportedProtocol", Message: status.Convert(refusal).Message()}
	next.Status.Agent = v1alpha1.Agent{Version: wire.Clip(agentVersion, maxVersionBytes)}
	condition.Set(&next.Status.Conditions, 0, v1alpha1.ConditionConnected, metav1.ConditionFalse, cause)
	markStale(&next.Status, cause)
	date(next.Status.Apps, current.Status.Apps, next.Status.Link.LastContact)
	if equality.Semantic.DeepEqual(current.Status, next.Status) {
		return
	}
	if err := ignoreRace(s.client.Status().Update(ctx, next)); err != nil {
		s.log.Error(err, "Cannot show that an agent was refused", "cluster", cluster)
	}
}

// agentOf bounds what an agent says of itself.
func agentOf(hello *towlinev1.Hello, protocol int32, expiry metav1.Time) v1alpha1.Agent {
	cas := slices.DeleteFunc(slices.Clone(hello.TrustedCas), func(id string) bool { return len(id) > maxCAIDBytes })
	return v1alpha1.Agent{
		Version: wire.Clip(hello.AgentVersion, maxVersionBytes), Protocol: protocol, CertificateExpiry: expiry,
		Image: wire.Clip(hello.AgentImage, wire.MaxTextBytes), TrustedCAs: slices.Clone(cas[:min(len(cas), maxCAs)]),
	}
}

// componentsOf bounds what it says of its Argo CD.
func componentsOf(installation *towlinev1.Installation) (components []v1alpha1.Component) {
	for _, c := range installation.Components[:min(len(installation.Components), maxComponents)] {
		components = append(components, v1alpha1.Component{
			Name: wire.Clip(c.Name, maxVersionBytes), Ready: c.Ready, Reason: wire.Clip(c.Reason, maxVersionBytes),
			Version: wire.Clip(c.Version, maxVersionBytes), Message: wire.Clip(c.Message, wire.MaxTextBytes),
		})
	}
	return components
}
