# Generated from manifests/chart by `make generate`. DO NOT EDIT.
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fleetinspections.towline.io
spec:
  group: towline.io
  names:
    categories:
    - towline
    kind: FleetInspection
    listKind: FleetInspectionList
    plural: fleetinspections
    singular: fleetinspection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.question
      name: Question
      type: string
    - jsonPath: .spec.application
      name: App
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FleetInspection is one short-lived question about what is in its namespace. The hub answers it once, in its status,
          and deletes it within two minutes. Whoever may create and read one needs no right on any cluster.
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
            description: FleetInspectionSpec is a question.
            properties:
              application:
                description: Application names a FleetApplication in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              cluster:
                description: Cluster names a ManagedCluster.
                maxLength: 63
                minLength: 1
                type: string
              logs:
                description: Logs chooses among an app's logs.
                properties:
                  container:
                    description: Container is a container of those Pods. The default
                      is all of them.
                    maxLength: 63
                    type: string
                  lines:
                    description: Lines is how many of each container's last lines
                      are read. The default is 100.
                    format: int32
                    maximum: 5000
                    minimum: 1
                    type: integer
                  pod:
                    description: Pod is one of the app's Pods. The default is all
                      of them.
                    maxLength: 253
                    type: string
                  previous:
                    description: Previous reads the logs from before each container's
                      last restart.
                    type: boolean
                  sinceSeconds:
                    description: SinceSeconds leaves out older lines.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              proposal:
                description: Proposal is the change that the question Plan is about,
                  as JSON that is private to Towline's programs.
                maxLength: 524288
                type: string
              question:
                description: Question is what is asked. The hub answers Plan, Why
                  and Clusters, and the cluster's agent the rest.
                enum:
                - Plan
                - Why
                - Clusters
                - Tree
                - Logs
                - Events
                - Diff
                - Drift
                - Evidence
                - Upgrade
                type: string
            required:
            - question
            type: object
            x-kubernetes-validations:
            - message: a question cannot be changed; create another FleetInspection
              rule: self == oldSelf
            - message: this question needs an application
              rule: self.question in ['Plan', 'Upgrade'] || has(self.application)
            - message: this question needs a cluster
              rule: self.question in ['Plan', 'Clusters'] || has(self.cluster)
            - message: logs is only for the question Logs
              rule: self.question == 'Logs' || !has(self.logs)
            - message: proposal is only for the question Plan
              rule: self.question == 'Plan' || !has(self.proposal)
          status:
            description: FleetInspectionStatus is written once.
            properties:
              answer:
                description: Answer is gzipped JSON of at most 384 KiB, private to
                  Towline's programs.
                format: byte
                maxLength: 524288
                type: string
              message:
                description: Message says why there is no answer.
                maxLength: 2048
                type: string
              outcome:
                description: Outcome is Answered, Stale, Busy or Failed. It is absent
                  while the question is open.
                maxLength: 32
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fleetrollouts.towline.io
spec:
  group: towline.io
  names:
    categories:
    - towline
    kind: FleetRollout
    listKind: FleetRolloutList
    plural: fleetrollouts
    singular: fleetrollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.application.kind
      name: Kind
      type: string
    - jsonPath: .spec.application.namespace
      name: Namespace of app
      type: string
    - jsonPath: .spec.application.name
      name: App
      type: string
    - jsonPath: .spec.sequence
      name: Sequence
      type: integer
    - jsonPath: .spec.clusters
      name: Clusters
      type: integer
    - jsonPath: .spec.heldRemoval.count
      name: Held
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FleetRollout is the ledger of one FleetApplication: which cluster is given which revision, and which is leaving.
          It lives in Towline's namespace, is named <namespace>.<name> after its app, and is written by the hub's leader alone.
          It has no status, since backups drop that. An Application that the hub delivers has one too, and so has its ApplicationSet,
          or its namespace if it is in no set, once any of their Applications has left.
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
            description: FleetRolloutSpec is the stored ledger.
            properties:
              application:
                description: Application is what the ledger is for, by name, so that
                  it still matches after a restore.
                properties:
                  kind:
                    description: Kind is absent for a FleetApplication.
                    enum:
                    - Application
                    - ApplicationSet
                    - Namespace
                    type: string
                  name:
                    description: Name of the app.
                    maxLength: 253
                    type: string
                  namespace:
                    description: Namespace of the app.
                    maxLength: 63
                    type: string
                required:
                - name
                - namespace
                type: object
              clusters:
                description: Clusters is how many clusters the ledger names, for display.
                format: int32
                type: integer
              format:
                description: Format is the version of the payload.
                format: int32
                minimum: 1
                type: integer
              heldRemoval:
                description: HeldRemoval is set while the removal of an ApplicationSet's
                  or a namespace's Applications waits for approval.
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
                  message:
                    description: Message says why they are held.
                    maxLength: 512
                    type: string
                required:
                - count
                - id
                - message
                type: object
              payload:
                description: Payload is private to the hub.
                format: byte
                maxLength: 1048576
                type: string
              sequence:
                description: Sequence is the number of the newest order, for display.
                format: int64
                type: integer
            required:
            - application
            - format
            - payload
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must be <namespace>.<name> of a FleetApplication, and
            have no dot for any other kind
          rule: 'has(self.spec.application.kind) ? !self.metadata.name.contains(''.'')
            : self.metadata.name == self.spec.application.__namespace__ + ''.'' +
            self.spec.application.name'
    served: true
    storage: true
    subresources: {}
