# Generated from manifests/chart by `make generate`. DO NOT EDIT.
---
apiVersion: v1
kind: Namespace
metadata:
  name: towline-system
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: towline
      app.kubernetes.io/component: hub
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-hub
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
# Apps and clusters.
- apiGroups: [towline.io]
  resources: [fleetapplications]
  verbs: [get, list, watch, patch]
- apiGroups: [towline.io]
  resources: [fleetclusters]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [towline.io]
  resources: [fleetinspections]
  verbs: [list, watch, delete]
- apiGroups: [towline.io]
  resources: [fleetapplications/status, fleetclusters/status, fleetinspections/status]
  verbs: [update]
# An app's Events go in its own namespace.
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# An app that goes with its namespace or its CRD keeps its workloads.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [fleetapplications.towline.io, applications.argoproj.io, applicationsets.argoproj.io]
  verbs: [get]
# The mirrors of autonomous clusters, in each one's namespace, and the Applications that the hub delivers.
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, list, watch, create, update, patch, delete]
# Membership.
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters, managedclustersets, managedclustersetbindings, placements, placementdecisions]
  verbs: [get, list, watch]
# The addon. RBAC cannot limit create to a name.
- apiGroups: [addon.open-cluster-management.io]
  resources: [addondeploymentconfigs]
  verbs: [get, list, watch]
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons, managedclusteraddons]
  verbs: [get, list, watch, create]
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons, clustermanagementaddons/status, managedclusteraddons/status]
  resourceNames: [towline]
  verbs: [patch]
- apiGroups: [addon.open-cluster-management.io]
  resources: [managedclusteraddons]
  resourceNames: [towline]
  verbs: [update, patch, delete]
# OpenShift asks for this of whoever makes the addon an owner.
- apiGroups: [addon.open-cluster-management.io]
  resources: [managedclusteraddons/finalizers]
  resourceNames: [towline]
  verbs: [update]
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [get, list, watch, create, update, patch, delete]
# The agents' certificates, and no other signer's.
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [get, list, watch, delete]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests/approval, certificatesigningrequests/status]
  verbs: [update]
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  resourceNames: [towline.io/agent]
  verbs: [approve, sign]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-admin
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [towline.io]
  resources: [fleetapplications]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
# An answer may hold logs and manifests, which a viewer of the hub's namespace has no right to.
- apiGroups: [towline.io]
  resources: [fleetinspections]
  verbs: [get, list, watch, create, delete]
# The policy towline-approvals asks for this verb.
- apiGroups: [towline.io]
  resources: [fleetapplications, fleetenrollments]
  verbs: [approve]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions, managedclustersetbindings]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-edit
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [towline.io]
  resources: [fleetapplications]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
# An answer may hold logs and manifests, which a viewer of the hub's namespace has no right to.
- apiGroups: [towline.io]
  resources: [fleetinspections]
  verbs: [get, list, watch, create, delete]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements]
  verbs: [get, list, watch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions, managedclustersetbindings]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-view
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [towline.io]
  resources: [fleetapplications]
  verbs: [get, list, watch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements]
  verbs: [get, list, watch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions, managedclustersetbindings]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-fleet-view
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
- apiGroups: [towline.io]
  resources: [fleetapplications, fleetclusters, fleetenrollments]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: towline-hub
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: towline-hub}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: "towline-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-hub-generators
  namespace: "openshift-gitops"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
# RBAC cannot limit these to the hub's own objects. The policy below does.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, patch, delete]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [argocd-cm, acm-placement, ocm-placement-generator]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-placement-generator
  namespace: "openshift-gitops"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-hub-argocd
  namespace: "openshift-gitops"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [list, watch]
# The hub asks only for repository Secrets, but RBAC cannot limit a right to a label.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [argocd-ssh-known-hosts-cm, argocd-tls-certs-cm]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
- apiGroups: [towline.io]
  resources: [fleetrollouts]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [towline.io]
  resources: [fleetenrollments]
  verbs: [get, list, watch, patch]
- apiGroups: [towline.io]
  resources: [fleetenrollments/status]
  verbs: [update, patch]
# The CAs.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [towline-ca]
  verbs: [update]
# Each replica's sign of life, and the election.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# The hub's own address.
- apiGroups: [route.openshift.io]
  resources: [routes]
  resourceNames: [towline-hub]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-liveness
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
rules:
# A dead hub leaves its last status behind. The CLI tells by the replicas' Leases.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-hub-generators
  namespace: "openshift-gitops"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-hub-generators}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: "towline-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-placement-generator
  namespace: "openshift-gitops"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-placement-generator}
subjects:
# The ApplicationSet controller and argocd-server both run generators, under names that each installer picks.
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:openshift-gitops"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-hub-argocd
  namespace: "openshift-gitops"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-hub-argocd}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: "towline-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-hub}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: "towline-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-liveness
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-liveness}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: v1
kind: Service
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: towline
    app.kubernetes.io/component: hub
  ports:
  - name: agents
    port: 443
    targetPort: agents
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The agents of one replica settle on the others before the next one drains.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: towline
      app.kubernetes.io/component: hub
  template:
    metadata:
      labels:
        app.kubernetes.io/component: hub
        app.kubernetes.io/name: towline
      annotations:
        openshift.io/required-scc: restricted-v2
    spec:
      serviceAccountName: towline-hub
      # 5 s of preStop, then the 30 s that the hub allows itself, of which draining takes up to 10.
      terminationGracePeriodSeconds: 40
      # No user or group is named: OpenShift assigns them, and elsewhere the image's apply.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: hub
        image: "towline-hub:v0.1.0"
        imagePullPolicy: IfNotPresent
        command: [/towline-hub]
        args:
        - --namespace=$(POD_NAMESPACE)
        - --advertise-route=towline-hub
        - --agent-image=$(RELATED_IMAGE_AGENT)
        - --agent-cert-lifetime=720h
        - --argocd-namespace=openshift-gitops
        - --generators=true
        - --pinning=true
        - --pinning-interval=1m
        - --log-level=info
        - --log-format=text
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: RELATED_IMAGE_AGENT
          value: "towline-agent:v0.1.0"
        # Most of the heap is long-lived streams, which Go's default would pay for twice.
        - {name: GOGC, value: "60"}
        ports:
        - {name: agents, containerPort: 8443}
        - {name: health, containerPort: 8081}
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        # A restart makes every agent of the replica reconnect, so a busy one gets a minute.
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        # Routers stop sending agents here before the drain tells them to reconnect.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: towline
            app.kubernetes.io/component: hub
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: towline
            app.kubernetes.io/component: hub
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata:
  name: "global"
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  clusterSet: "global"
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: "towline"
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  clusterSets: ["global"]
  tolerations:
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: towline-hub
  namespace: "towline-system"
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: v0.1.0
  annotations:
    haproxy.router.openshift.io/balance: leastconn
spec:
  to: {kind: Service, name: towline-hub}
  port: {targetPort: agents}
  # The hub knows a cluster only by its client certificate.
  tls: {termination: passthrough, insecureEdgeTerminationPolicy: None}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: towline-approvals
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [towline.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [fleetapplications, fleetapplications/status, fleetenrollments, fleetenrollments/status]
  variables:
  # An approval that is kept as it is, or withdrawn, needs no right.
  - name: given
    expression: >-
      ['towline.io/promote', 'towline.io/approve-removal'].filter(key,
      object.metadata.?annotations[?key].orValue('') != '' &&
      (oldObject == null || object.metadata.annotations[key] != oldObject.metadata.?annotations[?key].orValue('')))
  validations:
  # A restore brings old approvals back, and a backup tool's role may list only the usual verbs. It also writes
  # the ledgers, and whoever may do that can already pass any gate.
  - expression: >-
      size(variables.given) == 0 ||
      authorizer.group('towline.io').resource(request.resource.resource).namespace(request.namespace).name(object.metadata.name).check('approve').allowed() ||
      authorizer.group('towline.io').resource('fleetrollouts').namespace('towline-system').check('create').allowed()
    reason: Forbidden
    messageExpression: >-
      'setting ' + variables.given[0] + ' needs the verb "approve" on ' + request.resource.resource + ' in namespace "' + request.namespace + '"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: towline-generators
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: "openshift-gitops"}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE, DELETE]
      resources: [secrets, configmaps]
  matchConditions:
  - name: hub
    expression: request.userInfo.username == 'system:serviceaccount:towline-system:towline-hub'
  validations:
  - expression: >-
      request.resource.resource != 'secrets' || [object, oldObject].all(s, s == null ||
      s.metadata.name == s.metadata.?labels[?'towline.io/cluster'].orValue('') + '-towline-cluster' &&
      s.metadata.?labels[?'argocd.argoproj.io/secret-type'].orValue('') == 'cluster' &&
      s.type == 'Opaque' && !s.?data.?config.hasValue())
    reason: Forbidden
    message: Towline's hub may write only its own cluster Secrets, which hold no credential
  - expression: request.resource.resource != 'configmaps' || object.metadata.name in ['acm-placement', 'ocm-placement-generator']
    reason: Forbidden
    message: Towline's hub may create only the ConfigMaps of the Placement generator
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: towline-approvals
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  policyName: towline-approvals
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: towline-generators
  labels:
    app.kubernetes.io/name: towline
    app.kubernetes.io/version: "v0.1.0"
spec:
  policyName: towline-generators
  validationActions: [Deny]
