{{- /* No team may write a status, which others trust, or a ManagedClusterSetBinding, which is its boundary. */}}
{{- range $role := list "admin" "edit" "view" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-{{ $role }}
  labels:
    {{- include "towline.labels" $ | nindent 4 }}
    {{- if $.Values.teamRoles.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
- apiGroups: [towline.io]
  resources: [fleetapplications]
  verbs: [get, list, watch{{ if ne $role "view" }}, create, update, patch, delete, deletecollection{{ end }}]
{{- if ne $role "view" }}
# An answer may hold logs and manifests, which a viewer of the hub's namespace has no right to.
- apiGroups: [towline.io]
  resources: [fleetinspections]
  verbs: [get, list, watch, create, delete]
{{- end }}
{{- if eq $role "admin" }}
# The policy towline-approvals asks for this verb.
- apiGroups: [towline.io]
  resources: [fleetapplications, fleetenrollments]
  verbs: [approve]
{{- end }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements]
  verbs: [get, list, watch{{ if eq $role "admin" }}, create, update, patch, delete, deletecollection{{ end }}]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions, managedclustersetbindings]
  verbs: [get, list, watch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: towline-fleet-view
  labels:
    {{- include "towline.labels" . | nindent 4 }}
rules:
- apiGroups: [towline.io]
  resources: [fleetapplications, fleetclusters, fleetenrollments]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-liveness
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
rules:
# A dead hub leaves its last status behind. The CLI tells by the replicas' Leases.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-liveness
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-liveness}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
