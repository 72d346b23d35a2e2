{{- $monitoring := .Values.monitoring -}}
{{- if $monitoring.enabled -}}
{{- $own := include "towline.labels" . | fromYaml -}}
{{- $labels := merge (dict) $own ($monitoring.labels | default dict) -}}
# Apart from the agents' Service, which may be public.
apiVersion: v1
kind: Service
metadata:
  name: towline-hub-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "towline.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- with $monitoring.allowedNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: towline-hub-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "towline.selector" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: agents}, {port: health}]
  - ports: [{port: metrics}]
    from:
    - namespaceSelector:
        matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- end }}
{{- if $monitoring.serviceMonitor.create }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: towline
      app.kubernetes.io/component: metrics
  endpoints:
  - {port: metrics, interval: 30s}
{{- end }}
{{- if $monitoring.alerts.create }}
{{- $group := first (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $unknown := $monitoring.alerts.disabled | default list }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- with $monitoring.alerts.runbookURL }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
{{- end }}
{{- if has $rule.alert $unknown }}
{{- $unknown = without $unknown $rule.alert }}
{{- else }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "monitoring.alerts.disabled names %s, and there is no such alert" (first .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  groups:
  {{- set $group "rules" $rules | list | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.create }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: towline-grafana-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) $labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  towline.json: {{ .Files.Get "files/grafana.json" | toJson }}
{{- end }}
{{- end }}
