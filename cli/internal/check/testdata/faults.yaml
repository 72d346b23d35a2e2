# Each line with a finding says so. No other line may have one.
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata: {name: orders, namespace: shop}
spec:
  placementRef:
    name: prod # want warning placement-namespace
  adopted: true # want error schema
  removal:
    policy: Keep # want error schema
  rollout:
  template:
    spec:
      project: shop
      plugin: {name: crossplane} # want error argocd-field
      source:
        repoUrl: https://git.example.com/orders.git # want warning argocd-field
        path: 'overlays/{{name}}' # want error template
        helm: {valuesObject: {labels: {replicas: 3}}}
      syncPolicy:
        ignoreDifferences: [] # want error argocd-field
        syncOptions:
        - CreateNamespace=true
        - SyncStrategy=Apply # want error sync-option
        - ServerSideAply=true # want warning sync-option
      ignoreDifferences: # want warning respect-ignore
      - kind: CompositeResourceDefinition
        jsonPointers:
        - /status # want warning ignore-status
        - /statuses
        - /spec/versions/0/schema # want warning ignore-one-version
        - spec.replicas # want error json-pointer
        - /spec/containers/*/image # want error json-pointer
        - /metadata/labels/example.com/tier # want error json-pointer
        - /metadata/labels/example.com~1tier
        jqPathExpressions:
        - .spec.versions[].schema
        - .status.ready # want warning ignore-status
  overrides:
  - selector: {}
    patch:
      spec:
        ignoreDifferences: [{kind: Service, jsonPointers: [/spec/ports]}]
        syncPolicy: {selfHeal: true} # want error argocd-field
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: prod, namespace: openshift-gitops}
spec:
  tolerations: # want warning tolerations
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists, tolerationSeconds: 300}
  predicates:
  - requiredClusterSelector:
      labelSelector: # want error selector
        matchExpressions: [{key: ring, operator: Equals, values: [canary]}]
---
apiVersion: towline.io/v1alpha1
kind: FleetApplication
metadata:
  name: typed
  labels:
    example.com/canary: true # want error unquoted
spec:
  template: {spec: {source: {targetRevision: 1.10}}} # want error unquoted
  overrides:
  - selector:
      matchLabels: {country: NO} # want error unquoted
      matchExpressions:
      - key: version
        values:
        - "1.9"
        - 1.10 # want error unquoted
---
apiVersion: towline.io/v1alpha1
kind: FleetEnrollment
metadata: {name: fleet}
spec: # want error schema
  agentConfigs: none # want error schema
---
apiVersion: towline.io/v1alpha1
kind: FleetApp # want error schema
---
apiVersion: cluster.open-cluster-management.io/v1alpha1 # want error schema
kind: Placement
---
apiVersion: towline.io/v1alpha1
kind: FleetEnrollment
metadata: {name: settings}
spec:
  placementRef: {name: towline}
  argoCD:
    settings:
      ignoreDifferences:
      - {kind: Service, jsonPointers: [/status]} # want warning ignore-status
      healthChecks:
      - {group: example.io, kind: Database, lua: 'return {status = "Synced"}'} # want warning health-check
---
apiVersion: argoproj.io/v1alpha1
kind: Application
spec:
  source:
    helm: {parameters: [{name: tag, value: 1.10, forceString: true}]} # want error unquoted
    kustomize: {commonLabels: {canary: true}} # want error unquoted
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data: {application.instanceLabelKey: app.kubernetes.io/instance}
---
apiVersion: argoproj.io/v1alpha1 # want error schema
kind: FleetApplication
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: stores-binding, namespace: shop}
spec: {clusterSet: stores} # want error binding
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceNamespaces: ["*"]
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}] # want error default-project
---
apiVersion: v1
kind: List
items:
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: first}
  spec: &shared
    syncOptions: [] # want error argocd-field, error argocd-field
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: second}
  spec: {template: {spec: {<<: *shared, project: shop}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm} # want warning operator-reverts
data:
  application.instanceLabelKey: example.com/instance # want warning instance-label
  ignore.normalizer.jq.timeout: 5s # want error jq-timeout
  resource.customizations.helth.example.io_Database: "" # want error customization
  resource.customizations.health.example_io_Database: "" # want error customization
  resource.customizations.ignoreDifferences.all: "jsonPointers: [/status]" # want warning ignore-status
  resource.customizations.ignoreDifferences.Service: "jsonPointers: [" # want error customization
  resource.customizations.health.pkg.crossplane.io_Provider: "return {}" # want warning health-check
---
apiVersion: argoproj.io/v1beta1
kind: ArgoCD
metadata: {name: openshift-gitops}
spec:
  resourceIgnoreDifferences:
    all: {jsonPointers: [/status]} # want warning ignore-status
    resourceIdentifiers:
    - {kind: Service, customization: {jsonPointers: [spec]}} # want error json-pointer
  extraConfig:
    resource.customizations: | # want warning health-check, warning ignore-status
      "*.example.io/*": {health.lua: "return 'Synced'", ignoreDifferences: "jsonPointers: [/status]"}
  resourceHealthChecks:
  - {group: "*.example.io", kind: Database} # want error customization
  - group: example.io
    check: | # want warning health-check, warning health-check
      for _, c in ipairs(obj.status.conditions) do if c.type == "Synced" then return {status = "Healthy"} end end
  - group: example.io
    check: |
      if obj.status == nil or obj.status.conditions == nil then return {status = "Progressing"} end
      for _, c in ipairs(obj.status.conditions) do if c.type == "Ready" or c.type == "Synced" then return {} end end
