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
