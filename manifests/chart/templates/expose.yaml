{{- $exposure := include "towline.exposure" . -}}
{{- $service := .Values.expose.service -}}
apiVersion: v1
kind: Service
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ eq $exposure "Route" | ternary "ClusterIP" $exposure }}
  {{- if eq $exposure "LoadBalancer" }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "towline.selector" . | nindent 4 }}
  ports:
  - name: agents
    port: 443
    targetPort: agents
    {{- if and $service.nodePort (has $exposure (list "NodePort" "LoadBalancer")) }}
    nodePort: {{ $service.nodePort }}
    {{- end }}
{{- if eq $exposure "Route" }}
{{- $route := .Values.expose.route }}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "towline.labels" . | fromYaml) ($route.labels | default dict) | toYaml | nindent 4 }}
  {{- with $route.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $route.host }}
  host: {{ quote . }}
  {{- end }}
  to: {kind: Service, name: towline-hub}
  port: {targetPort: agents}
  # The hub knows a cluster only by its client certificate.
  tls: {termination: passthrough, insecureEdgeTerminationPolicy: None}
{{- end }}
