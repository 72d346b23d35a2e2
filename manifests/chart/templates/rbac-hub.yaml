apiVersion: v1
kind: ServiceAccount
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-hub
  labels:
    {{- include "towline.labels" . | nindent 4 }}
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
kind: ClusterRoleBinding
metadata:
  name: towline-hub
  labels:
    {{- include "towline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: towline-hub}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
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
{{- if not .Values.expose.address }}
# The hub's own address.
{{- if eq (include "towline.exposure" .) "Route" }}
- apiGroups: [route.openshift.io]
  resources: [routes]
{{- else }}
- apiGroups: [""]
  resources: [services]
{{- end }}
  resourceNames: [towline-hub]
  verbs: [list, watch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-hub}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: {{ .Release.Namespace | quote }}}
