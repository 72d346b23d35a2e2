# Runs the workload in the folder orders/ on every cluster of the lab, from an ApplicationSet that is written for RHACM's
# pull model. From the top of the checkout:
#
#   bin/towline-lab up --applicationsets
#   export KUBECONFIG=$PWD/.lab/hub.kubeconfig
#   cp -r manifests/examples/orders .lab/repo/
#   git -C .lab/repo add orders && git -C .lab/repo commit -m 'Add orders'
#   sed "s|REPO_URL|$(cat .lab/repo.url)|" manifests/examples/applicationset.yaml | kubectl apply -f -
#   kubectl get applications.argoproj.io -n argocd --watch
#
# If Argo CD looks before the Placement has a decision, the Applications appear only after 3 minutes, or after
#
#   kubectl annotate applicationset storefront -n argocd argocd.argoproj.io/application-set-refresh=true
#
# On your own hub, change the project and the repository, and put both objects in Argo CD's namespace.
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: storefront
  namespace: argocd # which needs a ManagedClusterSetBinding
spec:
  # Without these, the Application of a cluster that is offline would be deleted.
  tolerations:
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: storefront
  namespace: argocd
spec:
  generators:
  - clusterDecisionResource:
      configMapRef: acm-placement # Towline makes it if it is missing
      labelSelector:
        matchLabels:
          cluster.open-cluster-management.io/placement: storefront
      requeueAfterSeconds: 10
  template:
    metadata:
      name: "storefront-{{name}}"
      labels:
        apps.open-cluster-management.io/pull-to-ocm-managed-cluster: "true"
      annotations:
        apps.open-cluster-management.io/ocm-managed-cluster: "{{name}}"
        argocd.argoproj.io/skip-reconcile: "true" # keeps the hub's own Argo CD off it
    spec:
      project: demo
      source:
        repoURL: REPO_URL # the lab's is in .lab/repo.url
        targetRevision: main
        path: orders
      destination:
        server: "{{server}}"
        namespace: storefront
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
