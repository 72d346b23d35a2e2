{{/* No name depends on the release's: a hub has one addon called towline, and so one Towline. */}}

{{- define "towline.labels" -}}
app.kubernetes.io/name: towline
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "towline.selector" -}}
app.kubernetes.io/name: towline
app.kubernetes.io/component: hub
{{- end }}

{{/* Takes a list of an image's values and the default tag. */}}
{{- define "towline.image" -}}
{{- $image := first . -}}
{{- if $image.digest -}}
{{ $image.repository }}@{{ $image.digest }}
{{- else -}}
{{ $image.repository }}:{{ $image.tag | default (last .) }}
{{- end -}}
{{- end }}

{{/* expose.type, with Auto resolved. */}}
{{- define "towline.exposure" -}}
{{- if ne .Values.expose.type "Auto" -}}
{{ .Values.expose.type }}
{{- else if .Values.expose.address -}}
ClusterIP
{{- else if .Capabilities.APIVersions.Has "route.openshift.io/v1" -}}
Route
{{- else -}}
LoadBalancer
{{- end -}}
{{- end }}

{{/* Not empty if Helm can see the cluster, and Argo CD's namespace is not there to hold a Role. */}}
{{- define "towline.argoCDMissing" -}}
{{- if and (ne .Values.argoCD.namespace .Release.Namespace) (lookup "v1" "Namespace" "" "kube-system") (not (lookup "v1" "Namespace" "" .Values.argoCD.namespace)) -}}
true
{{- end -}}
{{- end }}
