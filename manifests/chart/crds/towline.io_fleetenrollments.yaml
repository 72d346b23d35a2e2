---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fleetenrollments.towline.io
spec:
  group: towline.io
  names:
    categories:
    - towline
    kind: FleetEnrollment
    listKind: FleetEnrollmentList
    plural: fleetenrollments
    shortNames:
    - fenroll
    singular: fleetenrollment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.placementRef.name
      name: Placement
      type: string
    - jsonPath: .status.enrolled
      name: Enrolled
      type: integer
    - jsonPath: .status.fresh
      name: Fresh
      type: integer
    - jsonPath: .status.heldRemoval.count
      name: Held
      type: integer
    - jsonPath: .status.conditions[?(@.type=="AgentUpToDate")].reason
      name: Agent
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FleetEnrollment gives the agent to every cluster that a Placement selects. It counts only in Towline's namespace.
          Of two that select the same cluster, the older keeps it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: FleetEnrollmentSpec says which clusters get the agent, and
              where their Argo CD is.
            properties:
              agentConfigs:
                description: |-
                  AgentConfigs name AddOnDeploymentConfigs in this namespace, for each cluster whose ManagedClusterAddOn names none.
                  A later one overrides what it sets. While one is missing, those clusters keep the manifests that they have.
                items:
                  description: AgentConfigRef names an AddOnDeploymentConfig in the
                    enrollment's namespace.
                  properties:
                    name:
                      description: Name is the AddOnDeploymentConfig's.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              agentUpgrade:
                description: AgentUpgrade says how a new agent image is tried before
                  every cluster gets it.
                properties:
                  canarySelector:
                    description: |-
                      CanarySelector picks the canaries by their ManagedClusters' labels; at most 100 are used.
                      The default is 5% of the enrollment's clusters, rounded up, and at most 10.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  soak:
                    description: Soak is how long all canaries must stay connected
                      and fresh on the new image. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration, such as 90s or 5m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s')
                  timeout:
                    description: Timeout is how long a canary may take to come back
                      before the upgrade is reported as halted. The default is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 90s or 5m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                type: object
              argoCD:
                default: {}
                description: ArgoCD describes Argo CD on those clusters.
                properties:
                  install:
                    description: |-
                      Install installs OpenShift GitOps through OLM, and an instance, where they are missing. What exists is never
                      changed, and nothing is ever uninstalled. Without it, the agent uses the instance that is there.
                    properties:
                      approval:
                        default: Manual
                        description: Approval is Manual if each InstallPlan, the first
                          included, waits to be approved.
                        enum:
                        - Automatic
                        - Manual
                        type: string
                      approvedCSV:
                        description: |-
                          ApprovedCSV names the one version, such as openshift-gitops-operator.v1.21.1, whose InstallPlan the agent
                          approves for a Subscription that it made. A new Subscription starts at that version.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - message: must name a ClusterServiceVersion, such as openshift-gitops-operator.v1.21.1
                          rule: self.matches('^openshift-gitops-operator[.]v[0-9][-.a-z0-9]*$')
                      channel:
                        default: gitops-1.21
                        description: Channel is the operator's update channel. A minor
                          version's channel brings only its patches.
                        maxLength: 63
                        pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                        type: string
                      deployTo:
                        description: DeployTo says where a new instance may deploy.
                        properties:
                          clusterRole:
                            description: ClusterRole makes the instance cluster-scoped,
                              and is bound to its application controller in every
                              namespace.
                            maxLength: 128
                            pattern: ^[a-zA-Z0-9][-_.:a-zA-Z0-9]*$
                            type: string
                          namespaces:
                            description: Namespaces are created if need be, and given
                              to the instance unless another one manages them.
                            items:
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            maxItems: 100
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: set
                        type: object
                        x-kubernetes-validations:
                        - message: set either namespaces, or clusterRole for the whole
                            cluster
                          rule: has(self.namespaces) != has(self.clusterRole)
                      source:
                        default: redhat-operators
                        description: Source is the CatalogSource that has the operator.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      sourceNamespace:
                        default: openshift-marketplace
                        description: SourceNamespace is that CatalogSource's namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - deployTo
                    type: object
                    x-kubernetes-validations:
                    - message: 'approvedCSV needs approval: Manual, since OLM otherwise
                        installs every version'
                      rule: '!has(self.approvedCSV) || self.approval == ''Manual'''
                  namespace:
                    default: openshift-gitops
                    description: Namespace is the instance's namespace, where the
                      agent puts Applications.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  reportOperator:
                    description: |-
                      ReportOperator also reports the Subscription, InstallPlan and ClusterServiceVersion of an operator that is
                      already there. It lets the agent read those kinds in every namespace. Install implies it.
                    type: boolean
                  settings:
                    description: |-
                      Settings are written to the instance on every cluster, canaries first. An empty value removes all that Towline
                      wrote. Without the field, Towline leaves the instance's settings as they are.
                    properties:
                      compareOptions:
                        description: CompareOptions apply to every diff.
                        properties:
                          ignoreAggregatedRoles:
                            description: IgnoreAggregatedRoles ignores the rules of
                              a ClusterRole that has an aggregationRule.
                            type: boolean
                          ignoreResourceStatusField:
                            description: IgnoreResourceStatusField says whose status
                              is left out of the diff. Argo CD's default is all.
                            enum:
                            - all
                            - crd
                            - none
                            type: string
                        type: object
                      healthChecks:
                        description: HealthChecks replace Argo CD's own, or judge
                          kinds that have none.
                        items:
                          description: HealthCheck is a script that judges resources.
                          properties:
                            group:
                              description: Group is an API group, "*.example.io" for
                                those under a domain, or "*". The default is the core
                                group.
                              maxLength: 140
                              pattern: ^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                              type: string
                            kind:
                              description: Kind is a kind, or "*".
                              maxLength: 63
                              pattern: ^(\*|[A-Z][A-Za-z0-9]*)$
                              type: string
                            lua:
                              description: Lua reads the resource from obj, and returns
                                a table with status and message.
                              maxLength: 16384
                              minLength: 1
                              type: string
                            useOpenLibs:
                              description: UseOpenLibs gives the script all of Lua's
                                libraries, which include access to the controller's
                                files.
                              type: boolean
                          required:
                          - kind
                          - lua
                          type: object
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      ignoreDifferences:
                        description: IgnoreDifferences are fields to leave out of
                          the diff. Rules for the same kind add up.
                        items:
                          description: IgnoreRule names fields in the three ways that
                            Argo CD knows.
                          properties:
                            group:
                              description: Group is an API group, "*.example.io" for
                                those under a domain, or "*". The default is the core
                                group.
                              maxLength: 140
                              pattern: ^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                              type: string
                            jqPathExpressions:
                              description: JQPathExpressions are paths such as .spec.containers[].image.
                              items:
                                maxLength: 1024
                                type: string
                              maxItems: 50
                              type: array
                              x-kubernetes-list-type: atomic
                            jsonPointers:
                              description: JSONPointers are paths such as /spec/replicas.
                                A "/" in a key is written "~1".
                              items:
                                maxLength: 1024
                                type: string
                              maxItems: 50
                              type: array
                              x-kubernetes-list-type: atomic
                            kind:
                              description: Kind is a kind, or "*".
                              maxLength: 63
                              pattern: ^(\*|[A-Z][A-Za-z0-9]*)$
                              type: string
                            managedFieldsManagers:
                              description: ManagedFieldsManagers are field managers,
                                all of whose fields are ignored.
                              items:
                                maxLength: 128
                                minLength: 1
                                type: string
                              maxItems: 50
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - kind
                          type: object
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      knownTypeFields:
                        description: KnownTypeFields are fields of custom resources
                          to normalise before the diff. Entries for the same kind
                          add up.
                        items:
                          description: KnownTypeFields are the fields of one kind
                            that hold a type of Kubernetes's own.
                          properties:
                            fields:
                              description: Fields are those fields, each with its
                                type.
                              items:
                                description: KnownTypeField gives a field its type.
                                properties:
                                  field:
                                    description: Field is a path such as spec.template.spec.
                                      It passes through lists with no index.
                                    maxLength: 512
                                    pattern: ^[^.\s]+(\.[^.\s]+)*$
                                    type: string
                                  type:
                                    description: Type is core/Quantity, meta/v1/Duration,
                                      or one of the core group such as core/v1/PodSpec.
                                    maxLength: 80
                                    pattern: ^(core/Quantity|meta/v1/Duration|core/v1/[A-Z][A-Za-z0-9]*)$
                                    type: string
                                required:
                                - field
                                - type
                                type: object
                              maxItems: 50
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                            group:
                              description: Group is an API group, "*.example.io" for
                                those under a domain, or "*". The default is the core
                                group.
                              maxLength: 140
                              pattern: ^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                              type: string
                            kind:
                              description: Kind is a kind, or "*".
                              maxLength: 63
                              pattern: ^(\*|[A-Z][A-Za-z0-9]*)$
                              type: string
                          required:
                          - fields
                          - kind
                          type: object
                        maxItems: 100
                        type: array
                        x-kubernetes-list-type: atomic
                      presets:
                        description: Presets are health checks that come with Towline.
                        items:
                          description: Preset applies a ready health check to some
                            kinds.
                          properties:
                            groups:
                              description: Groups are those that your CompositeResourceDefinitions
                                name.
                              items:
                                description: GroupPattern is an API group, "*.example.io"
                                  for those under a domain, or "*". Empty is the core
                                  group.
                                maxLength: 140
                                pattern: ^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                                type: string
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: set
                            kinds:
                              description: Kinds narrows it to some kinds of those
                                groups. The default is all.
                              items:
                                description: KindPattern is a kind, or "*".
                                maxLength: 63
                                pattern: ^(\*|[A-Z][A-Za-z0-9]*)$
                                type: string
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: set
                            name:
                              description: Name is Crossplane, which judges composite
                                resources and claims by their conditions.
                              enum:
                              - Crossplane
                              type: string
                          required:
                          - groups
                          - name
                          type: object
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      trackingMethod:
                        description: |-
                          TrackingMethod is how Argo CD marks an Application's resources. It replaces the cluster's own choice, which comes
                          back when this is taken out. Tracking by label alone is not offered: it could prune resources that others labelled.
                        enum:
                        - annotation
                        - annotation+label
                        type: string
                    type: object
                  settingsRollout:
                    description: SettingsRollout says how changed settings are tried
                      before every cluster gets them.
                    properties:
                      canarySelector:
                        description: |-
                          CanarySelector picks the canaries by their ManagedClusters' labels; at most 100 are used.
                          The default is 5% of the enrollment's clusters, rounded up, and at most 10.
                        properties:
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      soak:
                        description: |-
                          Soak is how long the canaries must have the settings with no app failing. It should outlast the interval at which
                          Argo CD refreshes its Applications. The default is 5m.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration, such as 90s or 5m
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('0s')
                    type: object
                type: object
              checks:
                description: Checks says how the agents run the apps' checks.
                properties:
                  prometheus:
                    description: Prometheus answers Prometheus checks, which fail
                      without it. Every team that deploys to the cluster can query
                      all its metrics.
                    properties:
                      openShiftMonitoring:
                        description: |-
                          OpenShiftMonitoring makes the agent send its service account's token and trust only OpenShift's service CA,
                          and gives it the right to query the cluster's monitoring.
                        type: boolean
                      url:
                        description: URL is the part before /api/v1/query, such as
                          https://thanos-querier.openshift-monitoring.svc:9091.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http or https URL with no credentials,
                            query or $
                          rule: self.matches('^https?://[^/@?#$ ]+(/[^?#$ ]*)?$')
                            && isURL(self)
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - message: openShiftMonitoring sends a token, so the url must
                        be https
                      rule: '!has(self.openShiftMonitoring) || !self.openShiftMonitoring
                        || self.url.startsWith(''https://'')'
                  tunnel:
                    description: |-
                      Tunnel is the host:port of an HTTP CONNECT proxy in the cluster, through which HTTP checks reach Services.
                      It is for namespaces that admit a gateway but not the agent. The default is a direct connection.
                    maxLength: 260
                    type: string
                    x-kubernetes-validations:
                    - message: must be host:port, such as gateway.mesh.svc:3128
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*)?:[1-9][0-9]{0,4}$')
                        && int(self.split(':')[1]) <= 65535
                type: object
              mode:
                description: Mode is Managed, the default, or Autonomous. A FleetCluster
                  can override it.
                enum:
                - Managed
                - Autonomous
                maxLength: 32
                type: string
              placementRef:
                description: PlacementRef names the Placement, in this namespace,
                  that selects the clusters.
                properties:
                  name:
                    description: Name of the Placement.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              removal:
                description: Removal limits how clusters lose the agent. Their workloads
                  keep running.
                properties:
                  budget:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Budget is how many clusters may leave in any hour without approval: a number, or a percent of the fleet,
                      rounded down. The default is 10%, but at least 10 clusters.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of clusters, or a percent from 0%
                        to 100%
                      rule: 'type(self) == int ? self >= 0 && self <= 1000000 : self.matches(''^(100|[1-9]?[0-9])%$'')'
                  grace:
                    description: Grace is how long a reachable cluster must stay out
                      of the Placement before it leaves. The default is 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 90s or 5m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                type: object
            required:
            - placementRef
            type: object
          status:
            default:
              observedGeneration: 0
            description: FleetEnrollmentStatus counts the enrollment's clusters.
            properties:
              conditions:
                description: Conditions are Ready, Reconciling, Stalled, RemovalHeld,
                  AgentUpToDate and SettingsUpToDate.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              enrolled:
                description: Enrolled clusters belong to this enrollment.
                format: int32
                type: integer
              fresh:
                description: Fresh clusters are enrolled and heard from.
                format: int32
                type: integer
              heldRemoval:
                description: HeldRemoval is set while the condition RemovalHeld is
                  True.
                properties:
                  clusters:
                    description: Clusters are the first of the set, by name.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                  count:
                    description: Count is the size of the set.
                    format: int32
                    type: integer
                  id:
                    description: ID names exactly this set. The annotation towline.io/approve-removal
                      approves it.
                    maxLength: 32
                    type: string
                required:
                - count
                - id
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              overlapping:
                description: Overlapping clusters are selected, but an older enrollment
                  keeps them.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters, since it becomes a label
            value
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
