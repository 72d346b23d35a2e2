{{- $exposure := include "towline.exposure" . }}
{{- if and (has $exposure (list "NodePort" "ClusterIP")) (not .Values.expose.address) }}
{{- fail (printf "with expose.type %s the hub cannot find its own address: set expose.address to the host:port that agents dial" $exposure) }}
{{- end }}
{{- if and .Values.expose.route.host (ne $exposure "Route") }}
{{- fail (printf "expose.route.host is set, but the hub would be exposed as %s: set expose.type to Route" $exposure) }}
{{- end }}

{{- /* Without a cluster, as in `helm template`, lookup finds nothing and the hub makes this check when it starts. */}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- if not (.Capabilities.APIVersions.Has "cluster.open-cluster-management.io/v1beta1/Placement") }}
{{- fail "this cluster is not an Open Cluster Management hub: install Towline on the hub of RHACM 2.16 or later, or of OCM 1.2 or later" }}
{{- end }}
{{- if not (.Capabilities.APIVersions.Has "addon.open-cluster-management.io/v1beta1") }}
{{- fail "this hub does not serve addon.open-cluster-management.io/v1beta1: upgrade it to RHACM 2.16 or later, or to OCM 1.2 or later" }}
{{- end }}
{{- end }}
