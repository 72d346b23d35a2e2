{{- range .Values.placement.clusterSets }}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata:
  name: {{ quote . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" $ | nindent 4 }}
spec:
  clusterSet: {{ quote . }}
{{- end }}
{{- if .Values.placement.create }}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: {{ .Values.placement.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  {{- with .Values.placement.clusterSets }}
  clusterSets: {{ toJson . }}
  {{- end }}
  {{- with .Values.placement.labelSelector }}
  predicates:
  - requiredClusterSelector:
      labelSelector:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  tolerations:
  - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  - {key: cluster.open-cluster-management.io/unavailable, operator: Exists}
{{- end }}
