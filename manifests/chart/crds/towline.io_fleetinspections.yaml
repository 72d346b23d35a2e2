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
