# Gives the agent to the clusters that are labelled environment=edge, and installs OpenShift GitOps where it is missing.
#
#   kubectl apply -f manifests/examples/enrollment.yaml
#   towline get clusters
#
# Both objects go in Towline's own namespace. A cluster that an older enrollment selects stays with that one.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: edge
  namespace: towline-system
spec:
  predicates:
  - requiredClusterSelector:
      labelSelector:
        matchLabels: {environment: edge}
  # A cluster that is offline stays selected.
  tolerations:
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: towline.io/v1alpha1
kind: FleetEnrollment
metadata:
  name: edge
  namespace: towline-system
spec:
  placementRef:
    name: edge
  argoCD:
    namespace: openshift-gitops
    # Leave this out to use the Argo CD that each cluster has.
    install:
      channel: gitops-1.21
      approvedCSV: openshift-gitops-operator.v1.21.1
      deployTo:
        namespaces: [orders, payments]
  # A new agent image goes to these clusters first.
  agentUpgrade:
    canarySelector:
      matchLabels: {ring: canary}
    soak: 5m
