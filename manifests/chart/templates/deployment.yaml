apiVersion: apps/v1
kind: Deployment
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The agents of one replica settle on the others before the next one drains.
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- include "towline.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "towline.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) (.Values.podAnnotations | default dict) (dict "openshift.io/required-scc" "restricted-v2") | toYaml | nindent 8 }}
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
        image: {{ include "towline.image" (list .Values.image .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        command: [/towline-hub]
        args:
        - --namespace=$(POD_NAMESPACE)
        {{- if .Values.expose.address }}
        - {{ printf "--advertise-address=%s" .Values.expose.address | quote }}
        {{- else if eq (include "towline.exposure" .) "Route" }}
        - --advertise-route=towline-hub
        {{- else }}
        - --advertise-service=towline-hub
        {{- end }}
        - --agent-image=$(RELATED_IMAGE_AGENT)
        - --agent-cert-lifetime={{ .Values.agent.certLifetime }}
        - --argocd-namespace={{ .Values.argoCD.namespace }}
        - --generators={{ .Values.argoCD.generators }}
        - --pinning={{ .Values.pinning.enabled }}
        - --pinning-interval={{ .Values.pinning.interval }}
        - --log-level={{ .Values.logging.level }}
        - --log-format={{ .Values.logging.format }}
        {{- if .Values.monitoring.enabled }}
        - --metrics-address=:8080
        {{- end }}
        {{- with .Values.servingCertSecret }}
        - --serving-cert-secret={{ . }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: RELATED_IMAGE_AGENT
          value: {{ include "towline.image" (list .Values.agent.image .Chart.AppVersion) | quote }}
        # Most of the heap is long-lived streams, which Go's default would pay for twice.
        - {name: GOGC, value: "60"}
        ports:
        - {name: agents, containerPort: 8443}
        - {name: health, containerPort: 8081}
        {{- if .Values.monitoring.enabled }}
        - {name: metrics, containerPort: 8080}
        {{- end }}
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
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "towline.selector" $ | nindent 12 }}
      {{- end }}
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: towline-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "towline.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "towline.selector" . | nindent 6 }}
