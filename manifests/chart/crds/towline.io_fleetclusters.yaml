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
              revoked:
                description: |-
                  Revoked ends the cluster's stream, refuses new ones and stops the renewal of its certificate.
                  Its workloads keep running.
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
                    epoch:
                      description: Epoch and Sequence identify the order that this
                        is about.
                      maxLength: 16
                      type: string
                    layer:
                      description: Layer is where it failed.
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
            type: object
        type: object
        x-kubernetes-validations:
        - message: the name must be a ManagedCluster's, at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
