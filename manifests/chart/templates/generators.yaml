{{- if and .Values.argoCD.generators (not (include "towline.argoCDMissing" .)) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-hub-generators
  namespace: {{ .Values.argoCD.namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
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
kind: RoleBinding
metadata:
  name: towline-hub-generators
  namespace: {{ .Values.argoCD.namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-hub-generators}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-placement-generator
  namespace: {{ .Values.argoCD.namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
rules:
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-placement-generator
  namespace: {{ .Values.argoCD.namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-placement-generator}
subjects:
# The ApplicationSet controller and argocd-server both run generators, under names that each installer picks.
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:{{ .Values.argoCD.namespace }}"}
{{- /* In its own namespace the hub also writes its CA, and can already read all that is there. */}}
{{- if ne .Values.argoCD.namespace .Release.Namespace }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: towline-generators
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Values.argoCD.namespace | quote }}}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE, DELETE]
      resources: [secrets, configmaps]
  matchConditions:
  - name: hub
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:towline-hub'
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
  name: towline-generators
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  policyName: towline-generators
  validationActions: [Deny]
{{- end }}
{{- end }}
