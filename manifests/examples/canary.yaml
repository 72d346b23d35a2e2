# Takes each commit to the folder payments/ through a canary. From the top of the checkout:
#
#   bin/towline-lab up
#   export KUBECONFIG=$PWD/.lab/hub.kubeconfig
#   kubectl label managedcluster spoke-1 ring=canary
#   cp -r manifests/examples/payments .lab/repo/
#   git -C .lab/repo add payments && git -C .lab/repo commit -m 'Add payments'
#   sed "s|REPO_URL|$(cat .lab/repo.url)|" manifests/examples/canary.yaml | kubectl apply -f -
#   bin/towline status payments -n demo --watch
#
# Then commit another tag. In the lab, an image with http-500 in its name fails the check.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: payments
  namespace: demo
spec: # every cluster of the ManagedClusterSets that are bound to its namespace
  # A cluster that is offline stays selected.
  tolerations:
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata:
  name: payments
  namespace: demo
spec:
  placementRef:
    name: payments
  template:
    spec:
      project: demo
      source:
        repoURL: REPO_URL
        targetRevision: main # the hub pins it, so a cluster sees a commit only in its turn
        path: payments
      destination:
        namespace: payments
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
  rollout:
    waves:
    - name: canary
      selector:
        matchLabels: {ring: canary}
      soak: 10s # in production, long enough for real traffic to show a fault
    - name: rest
      maxConcurrent: 200
      maxFailures: 2%
      # To wait for `towline promote`, add: approval: Manual
    timeout: 5m
    onFailure: Rollback
  # A cluster is healthy only while its agent gets this answer from the Service.
  checks:
  - name: ready
    http: {service: payments, port: 8080, path: /healthz, status: 200}
