{{- if not (include "towline.argoCDMissing" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: towline-hub-argocd
  namespace: {{ .Values.argoCD.namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
rules:
- apiGroups: [argoproj.io]
  resources: [appprojects]
  verbs: [list, watch]
# The hub asks only for repository Secrets, but RBAC cannot limit a right to a label.
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch]
{{- if .Values.pinning.enabled }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [argocd-ssh-known-hosts-cm, argocd-tls-certs-cm]
  verbs: [list, watch]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: towline-hub-argocd
  namespace: {{ .Values.argoCD.namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: towline-hub-argocd}
subjects:
- {kind: ServiceAccount, name: towline-hub, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
