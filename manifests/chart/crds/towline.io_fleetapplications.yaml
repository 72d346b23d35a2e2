---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fleetapplications.towline.io
spec:
  group: towline.io
  names:
    categories:
    - towline
    kind: FleetApplication
    listKind: FleetApplicationList
    plural: fleetapplications
    shortNames:
    - fapp
    singular: fleetapplication
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.summary.selected
      name: Selected
      type: integer
    - jsonPath: .status.summary.updated
      name: Updated
      type: integer
    - jsonPath: .status.summary.healthy
      name: Healthy
      type: integer
    - jsonPath: .status.summary.failed
      name: Failed
      type: integer
    - jsonPath: .status.summary.stale
      name: Stale
      type: integer
    - jsonPath: .status.heldRemoval.count
      name: Held
      type: integer
    - jsonPath: .spec.placementRef.name
      name: Placement
      priority: 1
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
        description: FleetApplication runs an Argo CD Application on every cluster
          that a Placement selects.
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
            description: FleetApplicationSpec says what to run, and where.
            properties:
              overrides:
                description: Overrides patch the template for some clusters, in order.
                items:
                  description: Override patches the template for the clusters that
                    it selects.
                  properties:
                    patch:
                      description: 'Patch is a JSON merge patch on the template: null
                        removes a field, and a list replaces a list.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    selector:
                      description: Selector matches the ManagedCluster's labels.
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
                  required:
                  - patch
                  - selector
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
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
                description: Removal says what happens on a cluster that leaves.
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
                  policy:
                    description: Policy is Delete, the default, or Orphan.
                    enum:
                    - Delete
                    - Orphan
                    type: string
                type: object
              template:
                description: |-
                  Template is the Application. Each string value in it is a Go template over
                  .cluster.name, .cluster.labels, .cluster.annotations and .cluster.claims.
                properties:
                  metadata:
                    description: TemplateMetadata is the part of an Application's
                      metadata that a team chooses.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations of the Application.
                        maxProperties: 64
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels of the Application.
                        maxProperties: 64
                        type: object
                      name:
                        description: Name of the Application; by default the FleetApplication's.
                          It is never templated.
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: must be a lower-case DNS name, and cannot be templated
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    type: object
                  spec:
                    description: Spec is the Application's spec. Its destination is
                      always the cluster itself, so it names only a namespace.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
                x-kubernetes-validations:
                - message: 'metadata.name is immutable: Argo CD tracks workloads by
                    it'
                  rule: '(has(self.metadata) && has(self.metadata.name) ? self.metadata.name
                    : "") == (has(oldSelf.metadata) && has(oldSelf.metadata.name)
                    ? oldSelf.metadata.name : "")'
            required:
            - placementRef
            - template
            type: object
          status:
            default:
              observedGeneration: 0
            description: FleetApplicationStatus is how the app stands across the fleet.
            properties:
              clusters:
                description: Clusters are those that most need attention, worst first.
                  Healthy ones are not listed.
                items:
                  description: ClusterState is how the app stands on one cluster.
                  properties:
                    layer:
                      description: Layer is where it failed.
                      maxLength: 32
                      type: string
                    message:
                      description: Message says why, cut short.
                      maxLength: 512
                      type: string
                    name:
                      description: Name of the cluster.
                      maxLength: 63
                      type: string
                    since:
                      description: Since is when the state began, by the hub's clock.
                        For a stale cluster it is the last contact.
                      format: date-time
                      type: string
                    state:
                      description: State is Healthy, Progressing, Failed, Stale, Skipped,
                        Removing, Removed or Ahead.
                      maxLength: 32
                      type: string
                  required:
                  - name
                  - state
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions are Ready, Reconciling, Stalled and RemovalHeld.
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
              epoch:
                description: Epoch names this hub's line of orders for the app. It
                  changes on a restore and on a take-over.
                maxLength: 16
                type: string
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
              summary:
                description: Summary counts the clusters.
                properties:
                  failed:
                    description: Failed clusters name a layer and a message.
                    format: int32
                    type: integer
                  healthy:
                    description: Healthy clusters are synced and healthy at the revision
                      that they were given.
                    format: int32
                    type: integer
                  leaving:
                    description: Leaving clusters were ordered to remove the app and
                      have not confirmed. They do not count as selected.
                    format: int32
                    type: integer
                  progressing:
                    description: Progressing clusters are on their way to it.
                    format: int32
                    type: integer
                  selected:
                    description: Selected clusters are in the Placement, or have left
                      it and not yet been let go.
                    format: int32
                    type: integer
                  skipped:
                    description: Skipped clusters are selected, but Towline does not
                      deliver to them.
                    format: int32
                    type: integer
                  stale:
                    description: Stale clusters have no fresh report.
                    format: int32
                    type: integer
                  updated:
                    description: Updated clusters have confirmed that they hold the
                      newest revision.
                    format: int32
                    type: integer
                required:
                - failed
                - healthy
                - leaving
                - progressing
                - selected
                - skipped
                - stale
                - updated
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 63 characters, since it names the Application
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
