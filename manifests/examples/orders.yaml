# Runs the workload in the folder orders/ on every cluster of the lab. From the top of the checkout:
#
#   bin/towline-lab up
#   export KUBECONFIG=$PWD/.lab/hub.kubeconfig
#   cp -r manifests/examples/orders .lab/repo/
#   git -C .lab/repo add orders && git -C .lab/repo commit -m 'Add orders'
#   sed "s|REPO_URL|$(cat .lab/repo.url)|" manifests/examples/orders.yaml | kubectl apply -f -
#   bin/towline status orders -n demo --watch
#
# On your own hub, change the namespace, the project and the repository.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: orders
  namespace: demo
spec:
  # It chooses among the clusters of the ManagedClusterSets that are bound to its namespace.
  predicates:
  - requiredClusterSelector:
      labelSelector:
        matchExpressions:
        # To take a cluster out: kubectl label managedcluster spoke-3 orders=off
        - {key: orders, operator: NotIn, values: ["off"]}
  # A cluster that is offline stays selected.
  tolerations:
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata:
  name: orders
  namespace: demo
spec:
  placementRef:
    name: orders # in this namespace
  # The Argo CD Application that each cluster gets. Every string value is a Go template.
  template:
    spec:
      project: demo
      source:
        repoURL: REPO_URL # the lab's is in .lab/repo.url
        targetRevision: main
        path: orders
        kustomize:
          images: ["registry.example.com/orders:1.0"]
          commonAnnotations:
            example.com/cluster: "{{ .cluster.name }}" # also .cluster.labels, .annotations and .claims
      destination:
        namespace: orders # the server is always the cluster itself
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
  # A cluster that leaves the Placement loses the workload once it has stayed out for this long. The default is 1m.
  removal:
    policy: Delete
    grace: 10s
