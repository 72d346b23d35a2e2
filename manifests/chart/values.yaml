# Every replica serves agents, and one of them leads. They prefer separate nodes and zones, and a disruption budget
# lets one go at a time.
replicas: 2

image:
  # The hub's image, with no tag or digest.
  repository: towline-hub
  # The chart's appVersion by default.
  tag: ""
  # Wins over the tag.
  digest: ""
# For the hub's Pods.
imagePullPolicy: IfNotPresent
# For the hub's Pods, as [{name: my-secret}].
imagePullSecrets: []

agent:
  image:
    # The agent's image, with no tag or digest.
    repository: towline-agent
    # The chart's appVersion by default.
    tag: ""
    # Wins over the tag.
    digest: ""
  # The lifetime of an agent's certificate; at least 1m. OCM renews one when a fifth of its life is left, so 720h
  # outlasts six days without the hub's API.
  certLifetime: 720h

# How agents reach the hub. Whatever is in between must pass TLS through.
expose:
  # Route, LoadBalancer, NodePort or ClusterIP. Auto is ClusterIP if an address is given,
  # and otherwise Route on OpenShift and LoadBalancer elsewhere.
  type: Auto
  # The host:port that agents dial. By default the hub reads it from the Route or the LoadBalancer.
  address: ""
  route:
    # The router chooses one by default.
    host: ""
    # These choose a router shard.
    labels: {}
    # The router's own default balances by source address, which sends all clusters behind one proxy to one replica.
    annotations:
      haproxy.router.openshift.io/balance: leastconn
  service:
    # As in a Service.
    annotations: {}
    # As in a Service.
    loadBalancerClass: ""
    # As in a Service.
    loadBalancerSourceRanges: []
    # Kubernetes chooses one if this is 0.
    nodePort: 0

# A kubernetes.io/tls Secret in Towline's namespace, with ca.crt, to serve in place of the hub's own certificate.
servingCertSecret: ""

argoCD:
  # The hub's own Argo CD namespace, where Towline reads AppProjects, repository Secrets, CAs and SSH host keys.
  namespace: openshift-gitops
  # Keep there what ApplicationSet generators read: a cluster Secret with no credential for each enrolled cluster, and
  # the Placement generator's ConfigMaps and Role.
  generators: true

# The hub resolves branches, tags and ranges, so that a push goes through an app's waves.
pinning:
  # Turn this off only if the hub cannot reach the repositories: a push then reaches every cluster at once.
  enabled: true
  # How often each repository is polled; at least 1s.
  interval: 1m

# A Placement for a FleetEnrollment to name. It keeps clusters that are offline.
placement:
  # Whether to make it.
  create: true
  # What a FleetEnrollment's placementRef names.
  name: towline
  # These ManagedClusterSets are bound to Towline's namespace, also when no Placement is made. RHACM's set "global"
  # has every cluster.
  clusterSets: [global]
  # Narrows the Placement to the clusters with these labels.
  labelSelector: {}

teamRoles:
  # Adds towline-admin, towline-edit and towline-view to Kubernetes' roles admin, edit and view.
  aggregate: true

# The hub's log. An agent's is set in its AddOnDeploymentConfig.
logging:
  # debug, info, warn or error.
  level: info
  # text or json.
  format: text

monitoring:
  # Serves the hub's metrics inside its cluster, over plain HTTP. Nothing below is made without it.
  enabled: false
  # If any are named, a NetworkPolicy lets only these namespaces read the metrics, which name apps and clusters.
  allowedNamespaces: []
  # For the ServiceMonitor, the PrometheusRule and the dashboard, where Prometheus or Grafana selects by label.
  labels: {}
  serviceMonitor:
    # Needs the Prometheus Operator's CRDs.
    create: true
  alerts:
    # Makes a PrometheusRule, which needs those CRDs too.
    create: true
    # The names of alerts to leave out.
    disabled: []
    # Where your operators read docs/runbook.md. Each alert then links to its entry.
    runbookURL: ""
  dashboard:
    # Makes a ConfigMap with the label that Grafana's sidecar looks for.
    create: true

# The hub's requests and limits. Memory grows with the fleet, so there is no limit by default.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
# For the hub's Pods.
nodeSelector: {}
# For the hub's Pods.
tolerations: []
# For the hub's Pods.
affinity: {}
# For the hub's Pods.
priorityClassName: ""
# For the hub's Pods.
podLabels: {}
# For the hub's Pods.
podAnnotations: {}
