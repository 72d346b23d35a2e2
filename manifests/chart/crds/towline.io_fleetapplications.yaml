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
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.rollout.phase
      name: Rollout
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
              adopt:
                description: |-
                  Adopt takes over an Application of the same name that is already on a cluster, if it has no other owner and is in
                  the same project. Its workloads stay. Without this, such a cluster fails at layer Conflict.
                type: boolean
              checks:
                description: Checks must pass on a cluster for the app to be healthy
                  there.
                items:
                  description: Check is proof beyond Argo CD's health. The agent runs
                    it, and the app is healthy on a cluster only while it passes.
                  properties:
                    http:
                      description: HTTP sends a GET request to a Service in the Application's
                        destination namespace.
                      properties:
                        path:
                          description: Path, with any query. The default is /.
                          maxLength: 1024
                          pattern: ^/[!-~]*$
                          type: string
                        port:
                          description: Port of the Service.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        service:
                          description: Service is the name of the Service.
                          maxLength: 63
                          pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        status:
                          description: Status is the one expected. The default is
                            200.
                          format: int32
                          maximum: 599
                          minimum: 200
                          type: integer
                      required:
                      - port
                      - service
                      type: object
                    name:
                      description: Name of the check.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    prometheus:
                      description: Prometheus runs a query at the address that the
                        cluster's FleetEnrollment names.
                      properties:
                        max:
                          description: Max is the highest value that passes, as a
                            quoted decimal number.
                          maxLength: 32
                          pattern: ^-?[0-9]+([.][0-9]+)?$
                          type: string
                        min:
                          description: Min is the lowest value that passes, as a quoted
                            decimal number.
                          maxLength: 32
                          pattern: ^-?[0-9]+([.][0-9]+)?$
                          type: string
                        query:
                          description: Query is an instant query, in PromQL.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: set min, max or both
                        rule: has(self.min) || has(self.max)
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a check needs exactly one of http and prometheus
                    rule: has(self.http) != has(self.prometheus)
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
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
              rollout:
                description: Rollout takes each change through waves. Without it,
                  every cluster gets a change at once and none is rolled back.
                properties:
                  notify:
                    description: Notify names the webhooks, set up by an administrator,
                      that are told of each transition.
                    items:
                      maxLength: 63
                      type: string
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: set
                  onFailure:
                    description: OnFailure is Rollback, the default, or Halt.
                    enum:
                    - Rollback
                    - Halt
                    type: string
                  timeout:
                    description: Timeout is how long a cluster may take to become
                      healthy, counted while it is reachable. The default is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of at least 1s, such as 90s or 5m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                  waves:
                    description: Waves run in order. A cluster belongs to the first
                      that takes it; those that none takes go last.
                    items:
                      description: Wave is a group of clusters that get a change together.
                        With no selector and no size it takes all that are left.
                      properties:
                        approval:
                          description: Approval is Automatic, the default, or Manual,
                            which holds the wave until it is promoted.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        maxConcurrent:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxConcurrent is how many clusters may be on their way at once: a number, or a percent of the wave, rounded up.
                            The default is all.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number of clusters from 1, or a percent
                              from 1% to 100%
                            rule: 'type(self) == int ? self >= 1 && self <= 1000000
                              : self.endsWith(''%'')'
                        maxFailures:
                          anyOf:
                          - type: integer
                          - type: string
                          description: 'MaxFailures is how many clusters may fail:
                            a number, or a percent of the wave, rounded down. The
                            default is 0.'
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number of clusters, or a percent from
                              0% to 100%
                            rule: 'type(self) == int ? self >= 0 && self <= 1000000
                              : self.endsWith(''%'')'
                        maxOffline:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            MaxOffline is how many clusters the wave may pass without: a number, or a percent of the wave, rounded down.
                            The default is 50%, and for an optional wave no limit.
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number of clusters, or a percent from
                              0% to 100%
                            rule: 'type(self) == int ? self >= 0 && self <= 1000000
                              : self.endsWith(''%'')'
                        name:
                          description: Name of the wave.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        optional:
                          description: Optional lets the wave pass although it is
                            empty or offline. Otherwise it needs at least one fresh
                            success.
                          type: boolean
                        selector:
                          description: Selector takes the clusters whose ManagedCluster
                            has these labels.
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
                        size:
                          anyOf:
                          - type: integer
                          - type: string
                          description: 'Size takes at most this many clusters: a number,
                            or a percent of the rollout''s, rounded up.'
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number of clusters from 1, or a percent
                              from 1% to 100%
                            rule: 'type(self) == int ? self >= 1 && self <= 1000000
                              : self.endsWith(''%'')'
                        soak:
                          description: Soak is how long each cluster must stay healthy.
                            It starts again after a relapse.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration, such as 90s or 5m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('0s')
                        timeout:
                          description: Timeout replaces the rollout's for this wave.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration of at least 1s, such as 90s
                              or 5m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                              && duration(self) >= duration('1s')
                        windows:
                          description: |-
                            Windows are the times at which the wave's clusters may be given a change. The default is always.
                            A rollback does not wait for one.
                          items:
                            description: Window is a recurring maintenance window.
                            properties:
                              duration:
                                description: Duration is how long it stays open.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a duration of at least 1s, such
                                    as 30m or 4h
                                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                                    && duration(self) >= duration('1s')
                              schedule:
                                description: Schedule is when it opens, in cron's
                                  five fields.
                                maxLength: 128
                                type: string
                                x-kubernetes-validations:
                                - message: must have cron's five fields, such as '0
                                    22 * * MON-FRI'
                                  rule: self.matches('^[-0-9A-Za-z*/,?]+( +[-0-9A-Za-z*/,?]+){4}$')
                              timeZone:
                                description: TimeZone is an IANA name, such as Europe/Berlin.
                                  The default is UTC.
                                maxLength: 64
                                type: string
                            required:
                            - duration
                            - schedule
                            type: object
                          maxItems: 8
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              template:
                description: |-
                  Template is the Application. Each string value in it is a Go template over
                  .cluster.name, .cluster.labels, .cluster.annotations and .cluster.claims.
                properties:
                  metadata:
                    description: Metadata is the Application's name, labels and annotations.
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
                      description: Layer is where it failed or waits.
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
                      description: State is Healthy, Progressing, Waiting, Failed,
                        Stale, Skipped, Removing, Removed or Ahead.
                      maxLength: 32
                      type: string
                  required:
                  - name
                  - state
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              command:
                description: Command is the newest one in the annotation towline.io/command.
                properties:
                  clusters:
                    description: Clusters are the first outcomes, worst first.
                    items:
                      description: ClusterCommand is how a command stands on one cluster.
                      properties:
                        message:
                          description: Message says why, cut short.
                          maxLength: 512
                          type: string
                        name:
                          description: Name of the cluster.
                          maxLength: 63
                          type: string
                        state:
                          description: State is Pending, Running, Succeeded, Failed,
                            Refused or Expired.
                          maxLength: 32
                          type: string
                      required:
                      - name
                      - state
                      type: object
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                  expires:
                    description: Expires is when clusters may no longer start it.
                    format: date-time
                    type: string
                  failed:
                    description: Failed clusters have ended it badly, refused it,
                      or let it expire.
                    format: int32
                    type: integer
                  pending:
                    description: Pending clusters have not started it.
                    format: int32
                    type: integer
                  rejected:
                    description: Rejected says why the annotation is not obeyed. The
                      rest then describes the last command that was.
                    maxLength: 512
                    type: string
                  running:
                    description: Running clusters have started it.
                    format: int32
                    type: integer
                  sequence:
                    description: 'Sequence identifies the command: the Unix milliseconds
                      of its time of issue.'
                    format: int64
                    type: integer
                  succeeded:
                    description: Succeeded clusters have ended it well.
                    format: int32
                    type: integer
                  verb:
                    description: Verb is Sync, Refresh or Terminate.
                    maxLength: 32
                    type: string
                required:
                - failed
                - pending
                - running
                - succeeded
                type: object
              conditions:
                description: Conditions are Ready, Reconciling, Stalled, RemovalHeld
                  and Pinned.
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
              history:
                description: History has the latest revisions, newest first.
                items:
                  description: RevisionStatus is one version of the template, with
                    its sources pinned.
                  properties:
                    copyOf:
                      description: CopyOf is the revision that an undo made this one
                        from.
                      format: int64
                      type: integer
                    created:
                      description: Created is when it was pinned.
                      format: date-time
                      type: string
                    generation:
                      description: Generation is that of the spec that it was made
                        from.
                      format: int64
                      type: integer
                    message:
                      description: Message says why it did not complete.
                      maxLength: 1024
                      type: string
                    number:
                      description: Number of the revision.
                      format: int64
                      type: integer
                    phase:
                      description: Phase is Progressing, Completed, RolledBack, Halted
                        or Superseded.
                      maxLength: 32
                      type: string
                    restorable:
                      description: Restorable is true while an undo can return to
                        it.
                      type: boolean
                    sources:
                      description: Sources are the first few that were pinned.
                      items:
                        description: PinnedSource is a source with what its target
                          revision stood for.
                        properties:
                          chart:
                            description: Chart is set for a Helm repository.
                            maxLength: 256
                            type: string
                          pin:
                            description: Pin is the commit, chart version or digest
                              that clusters are given.
                            maxLength: 256
                            type: string
                          repoURL:
                            description: RepoURL is the repository, without any credentials.
                            maxLength: 256
                            type: string
                          targetRevision:
                            description: TargetRevision is the branch, tag or range
                              that the template names.
                            maxLength: 256
                            type: string
                        required:
                        - pin
                        - repoURL
                        type: object
                      maxItems: 4
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - created
                  - generation
                  - number
                  - phase
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              refreshed:
                description: Refreshed is the last value of the annotation towline.io/refresh
                  for which the sources have been resolved.
                maxLength: 64
                type: string
              revision:
                description: Revision is the one that the clusters should run.
                format: int64
                type: integer
              rollout:
                description: Rollout is the one in flight, or the last.
                properties:
                  gate:
                    description: Gate names the approval or soak that it waits at.
                      The annotation towline.io/promote passes it.
                    maxLength: 128
                    type: string
                  id:
                    description: ID names this rollout in the annotations that abort,
                      retry or fully promote it.
                    maxLength: 16
                    type: string
                  message:
                    description: Message says why.
                    maxLength: 1024
                    type: string
                  phase:
                    description: Phase is how it stands.
                    maxLength: 32
                    type: string
                  revision:
                    description: Revision is the one that it rolls out.
                    format: int64
                    type: integer
                  waves:
                    description: Waves are the spec's, and one named "remaining" if
                      they leave clusters out.
                    items:
                      description: WaveStatus counts a wave's clusters.
                      properties:
                        clusters:
                          description: Clusters is the size of the wave.
                          format: int32
                          type: integer
                        failed:
                          description: Failed clusters have failed at the revision.
                          format: int32
                          type: integer
                        healthy:
                          description: Healthy clusters have proved the revision.
                          format: int32
                          type: integer
                        name:
                          description: Name of the wave.
                          maxLength: 63
                          type: string
                        phase:
                          description: Phase is Pending, Completed, or the rollout's
                            own if it is at this wave.
                          maxLength: 32
                          type: string
                        progressing:
                          description: Progressing clusters were given the revision
                            and are not healthy yet.
                          format: int32
                          type: integer
                        soaking:
                          description: Soaking clusters are healthy at the revision,
                            but not yet for long enough.
                          format: int32
                          type: integer
                        stale:
                          description: Stale clusters have no fresh report.
                          format: int32
                          type: integer
                      required:
                      - clusters
                      - failed
                      - healthy
                      - name
                      - phase
                      - progressing
                      - soaking
                      - stale
                      type: object
                    maxItems: 21
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - id
                - phase
                - revision
                type: object
              stableRevision:
                description: StableRevision is the last that passed every wave.
                format: int64
                type: integer
              summary:
                description: Summary counts the clusters.
                properties:
                  adopted:
                    description: Adopted clusters had the Application before the app
                      took it over.
                    format: int32
                    type: integer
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
                    description: Updated clusters have confirmed that they hold status.revision.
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
            x-kubernetes-map-type: atomic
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
