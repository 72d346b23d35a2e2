---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fleetclusters.towline.io
spec:
  group: towline.io
  names:
    categories:
    - towline
    kind: FleetCluster
    listKind: FleetClusterList
    plural: fleetclusters
    shortNames:
    - fcluster
    singular: fleetcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Connected")].status
      name: Connected
      type: string
    - jsonPath: .status.conditions[?(@.type=="Fresh")].status
      name: Fresh
      type: string
    - jsonPath: .status.conditions[?(@.type=="Fresh")].reason
      name: Reason
      type: string
    - jsonPath: .status.link.lastContact
      name: Last contact
      type: date
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .spec.suspended
      name: Suspended
      priority: 1
      type: boolean
    - jsonPath: .status.agent.version
      name: Agent
      type: string
    - jsonPath: .status.link.replica
      name: Replica
      priority: 1
      type: string
    - jsonPath: .status.agent.certificateExpiry
      name: Certificate expiry
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: FleetCluster is the hub's view of one enrolled cluster. It is
          named as the ManagedCluster.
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
            description: FleetClusterSpec is an administrator's.
            properties:
              mode:
                description: Mode overrides the enrollment's. A lock on the cluster
                  itself overrules both.
                enum:
                - Managed
                - Autonomous
                maxLength: 32
                type: string
              revoked:
                description: |-
                  Revoked ends the cluster's stream, refuses new ones and stops the renewal of its certificate.
                  Its workloads keep running.
                type: boolean
              suspended:
                description: Suspended stops Towline from writing anything to the
                  cluster's Argo CD. The agent still reports.
                type: boolean
            type: object
          status:
            description: FleetClusterStatus is written by the hub replica that holds
              the cluster's stream.
            properties:
              agent:
                description: Agent describes the agent that last connected.
                properties:
                  certificateExpiry:
                    description: CertificateExpiry is when the certificate that opened
                      the stream expires.
                    format: date-time
                    type: string
                  image:
                    description: Image is the one that the hub gave the agent, before
                      any registry mirror.
                    maxLength: 512
                    type: string
                  protocol:
                    description: Protocol is the version of the wire protocol in use.
                    format: int32
                    type: integer
                  trustedCAs:
                    description: 'TrustedCAs are the CAs by which the agent knows
                      the hub: the first 16 hex digits of each certificate''s SHA-256.'
                    items:
                      maxLength: 16
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  version:
                    description: Version of the agent.
                    maxLength: 64
                    type: string
                type: object
              apps:
                description: Apps are the apps that the agent holds, sorted by name.
                items:
                  description: AppStatus is the agent's answer to the newest order
                    for one app.
                  properties:
                    adopted:
                      description: Adopted is true if the Application was there before
                        the app, which took it over.
                      type: boolean
                    command:
                      description: Command is the answer to the newest command for
                        the app that reached the cluster.
                      properties:
                        message:
                          description: Message says why, cut short.
                          maxLength: 512
                          type: string
                        sequence:
                          description: Sequence identifies the command.
                          format: int64
                          type: integer
                        state:
                          description: State is Pending, Running, Succeeded, Failed,
                            Refused or Expired.
                          maxLength: 32
                          type: string
                      required:
                      - sequence
                      - state
                      type: object
                    epoch:
                      description: Epoch identifies, with the sequence, the order
                        that this is about.
                      maxLength: 16
                      type: string
                    layer:
                      description: Layer is where it failed or waits.
                      maxLength: 32
                      type: string
                    message:
                      description: Message says why, cut short.
                      maxLength: 512
                      type: string
                    name:
                      description: Name is the FleetApplication's namespace/name.
                      maxLength: 320
                      type: string
                    sequence:
                      description: Sequence is the order's number within its epoch.
                      format: int64
                      type: integer
                    since:
                      description: Since is when the state began, by the hub's clock.
                        For a stale cluster it is the last contact.
                      format: date-time
                      type: string
                    soaked:
                      description: Soaked is true once the app has been healthy for
                        as long as its wave asks.
                      type: boolean
                    state:
                      description: State is Healthy, Progressing, Waiting, Failed,
                        Stale, Skipped, Removing, Removed or Ahead.
                      maxLength: 32
                      type: string
                    unclaimed:
                      description: Unclaimed is true when no ledger on this hub gives
                        the cluster that app. It is left running.
                      type: boolean
                  required:
                  - name
                  - state
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-type: atomic
              argoCD:
                description: ArgoCD is the cluster's Argo CD, layer by layer, as the
                  agent last reported it.
                items:
                  description: Component is one layer of a cluster's Argo CD. Each
                    can be ready while the next is not.
                  properties:
                    message:
                      description: Message says what to do.
                      maxLength: 512
                      type: string
                    name:
                      description: Name is Subscription, InstallPlan, ClusterServiceVersion,
                        Instance, Controller or Access. A client must tolerate others.
                      maxLength: 64
                      type: string
                    ready:
                      description: Ready is true if this layer has done its part.
                      type: boolean
                    reason:
                      description: Reason says why, in one word.
                      maxLength: 64
                      type: string
                    version:
                      description: Version of what it installs or runs.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - ready
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              command:
                description: Command is the answer to the newest command in the annotation
                  towline.io/command.
                properties:
                  message:
                    description: Message says why, cut short.
                    maxLength: 512
                    type: string
                  sequence:
                    description: Sequence identifies the command.
                    format: int64
                    type: integer
                  state:
                    description: State is Pending, Running, Succeeded, Failed, Refused
                      or Expired.
                    maxLength: 32
                    type: string
                required:
                - sequence
                - state
                type: object
              commandsAllowed:
                description: CommandsAllowed is true if the cluster's owner lets the
                  hub command the Applications that Towline does not own.
                type: boolean
              conditions:
                description: Conditions are Connected and Fresh, and Released on a
                  cluster that is leaving or has left.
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
              link:
                description: Link says which replica holds the stream.
                properties:
                  claim:
                    description: Claim rises with each new stream, so that the newer
                      of two wins.
                    format: int64
                    type: integer
                  lastContact:
                    description: LastContact is when the agent was last heard. Heartbeats
                      cause no write, so it is set only once the link is lost.
                    format: date-time
                    type: string
                  replica:
                    description: Replica names the hub process that holds the claim,
                      and its Lease. If that Lease has lapsed, the status is stale.
                    maxLength: 253
                    type: string
                type: object
              local:
                description: Local is what the cluster's Argo CD holds that Towline
                  does not own.
                properties:
                  applications:
                    description: Applications are sorted by name. If there are too
                      many, healthy ones are left out first.
                    items:
                      description: LocalApplication is one of a cluster's own Applications,
                        in Argo CD's words.
                      properties:
                        health:
                          description: Health is Healthy, Progressing, Degraded, Suspended,
                            Missing or Unknown, which it always is while the cluster
                            is stale.
                          maxLength: 32
                          type: string
                        message:
                          description: Message says what is wrong, cut short. Only
                            the first few Applications have one.
                          maxLength: 256
                          type: string
                        name:
                          description: Name of the Application.
                          maxLength: 253
                          type: string
                        operation:
                          description: Operation is the phase of its last sync, unless
                            that succeeded.
                          maxLength: 32
                          type: string
                        project:
                          description: Project is its AppProject.
                          maxLength: 253
                          type: string
                        revision:
                          description: Revision is the commit or chart version that
                            its first source was last compared with.
                          maxLength: 80
                          type: string
                        sync:
                          description: Sync is Synced, OutOfSync or Unknown, which
                            it always is while the cluster is stale.
                          maxLength: 32
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  healthy:
                    description: Healthy counts those that are both Synced and Healthy.
                      It is zero while the cluster is stale.
                    format: int32
                    type: integer
                  message:
                    description: Message says what is not reported or not mirrored,
                      and why.
                    maxLength: 512
                    type: string
                  projects:
                    description: Projects are the first AppProjects of an autonomous
                      cluster, by name.
                    items:
                      description: LocalProject is one of a cluster's own AppProjects.
                        Its lists are cut short.
                      properties:
                        name:
                          description: Name of the AppProject.
                          maxLength: 253
                          type: string
                        namespaces:
                          description: Namespaces are the patterns of the namespaces
                            that it may deploy to.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                        sourceRepos:
                          description: SourceRepos are the patterns of the repositories
                            that it allows.
                          items:
                            maxLength: 256
                            type: string
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  total:
                    description: Total counts the Applications, listed or not.
                    format: int32
                    type: integer
                type: object
              mode:
                description: Mode is the one that the agent last said it is in.
                maxLength: 32
                type: string
              modeLocked:
                description: ModeLocked is true if the cluster's owner has chosen
                  the mode, so that the hub cannot change it.
                type: boolean
              settings:
                description: Settings is how the enrollment's Argo CD settings stand,
                  as the agent last reported it.
                properties:
                  digest:
                    description: Digest identifies the settings.
                    maxLength: 64
                    type: string
                  message:
                    description: Message says where they were written, or why not.
                    maxLength: 512
                    type: string
                  state:
                    description: State is Pending, Applied, Failed or Skipped.
                    maxLength: 32
                    type: string
                required:
                - digest
                - state
                type: object
            type: object
            x-kubernetes-map-type: atomic
        type: object
        x-kubernetes-validations:
        - message: the name must be a ManagedCluster's, at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
