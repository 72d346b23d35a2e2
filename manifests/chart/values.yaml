# Every replica serves agents, and one of them leads.
replicas: 2

# The hub's image. The tag is the chart's appVersion by default, and a digest wins over it.
image:
  repository: towline-hub
  tag: ""
  digest: ""
imagePullPolicy: IfNotPresent
# For the hub's Pods, as [{name: my-secret}].
imagePullSecrets: []

agent:
  image:
    repository: towline-agent
    tag: ""
    digest: ""
  # OCM renews a certificate when a fifth of its life is left, so this outlasts six days without the hub's API.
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
    labels: {}
    annotations:
      # The router's default goes by source address, which sends all clusters behind one proxy to one replica.
      haproxy.router.openshift.io/balance: leastconn
  service:
    annotations: {}
    loadBalancerClass: ""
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
  # How often each repository is polled.
  interval: 1m

# A Placement for a FleetEnrollment to name. It keeps clusters that are offline.
placement:
  create: true
  name: towline
  # These ManagedClusterSets are bound to Towline's namespace. RHACM's set "global" has every cluster.
  clusterSets: [global]
  # Narrows the Placement to the clusters with these labels.
  labelSelector: {}

teamRoles:
  # Adds towline-admin, towline-edit and towline-view to Kubernetes' roles admin, edit and view.
  aggregate: true

# Memory grows with the fleet, so there is no limit by default.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
