{{- define "fleetscale.flags" -}}
{{- $history := include "fleetscale.history" . | fromYaml -}}
- --listen=:8080
- --leader-elect
- --lease-name={{ include "fleetscale.name" . }}
- --lease-namespace={{ .Release.Namespace }}
- --log-format={{ .Values.logFormat }}
- --history=/history/record.db
- --history-mib={{ int $history.sizeMiB }}
{{- if not $history.serve }}
- --no-serve-history
{{- end }}
{{- with include "fleetscale.placeholderClass" . }}
- --placeholder-class={{ . }}
{{- end }}
{{- with .Values.watchNamespace }}
- --namespace={{ . }}
{{- end }}
{{- with .Values.selector }}
- {{ print "--selector=" . | quote }}
{{- end }}
{{- range .Values.callouts.allowedHosts }}
- {{ print "--allow-callout-host=" . | quote }}
{{- end }}
{{- if .Values.webhook.enabled }}
- --webhook-listen=:8000
{{- end }}
{{- if and .Values.webhook.enabled .Values.webhook.tlsSecret }}
- --webhook-cert=/tls/tls.crt
- --webhook-key=/tls/tls.key
{{- end }}
{{- end -}}

{{- /* The controller refuses a flag that is given twice, so one in extraArgs takes the place of ours. */ -}}
{{- $overridden := list -}}
{{- range .Values.extraArgs -}}
{{- $flag := toString . | splitList "=" | first | replace "--no-" "--" -}}
{{- $flag = get (dict "-n" "--namespace" "-l" "--selector") (trunc 2 $flag) | default $flag -}}
{{- if ne $flag "--allow-callout-host" }}{{ $overridden = append $overridden $flag }}{{ end -}}
{{- end -}}
{{- $tls := and .Values.webhook.enabled .Values.webhook.tlsSecret -}}
{{- /* An upgrade with --reuse-values from a chart without these two values must not lose its hardening. */ -}}
{{- $restrictedPod := fromYaml "{runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}" -}}
{{- $restrictedContainer := fromYaml "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}" -}}
{{- $podContext := .Values.podSecurityContext | default $restrictedPod -}}
{{- $history := include "fleetscale.history" . | fromYaml -}}
{{- $persistent := $history.persistence.enabled -}}
{{- $volumes := .Values.extraVolumes | default list -}}
{{- $mounts := prepend (.Values.extraVolumeMounts | default list) (dict "name" "history" "mountPath" "/history") -}}
{{- if not $persistent -}}
{{- /* It has no sizeLimit, past which the kubelet would evict the pod. */ -}}
{{- $volumes = prepend $volumes (dict "name" "history" "emptyDir" dict) -}}
{{- else if $podContext.runAsGroup -}}
{{- $podContext = merge (deepCopy $podContext) (dict "fsGroup" $podContext.runAsGroup) -}}
{{- end -}}
{{- if $tls -}}
{{- $volumes = prepend $volumes (dict "name" "tls" "secret" (dict "secretName" .Values.webhook.tlsSecret)) -}}
{{- $mounts = prepend $mounts (dict "name" "tls" "mountPath" "/tls" "readOnly" true) -}}
{{- end -}}
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $persistent }}
metadata:
  {{- include "fleetscale.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "fleetscale.selectorLabels" . | nindent 6 }}
  {{- if $persistent }}
  serviceName: {{ include "fleetscale.serviceName" . }}-metrics
  # A replica whose volume can't be attached must not hold up the others.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
  - metadata: {name: history}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ quote $history.persistence.size }}}}
      {{- with $history.persistence.storageClassName }}
      storageClassName: {{ quote . }}
      {{- end }}
  {{- else }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "fleetscale.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "fleetscale.name" . | quote }}
      securityContext: {{ toJson $podContext }}
      containers:
      - name: controller
        image: {{ include "fleetscale.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - run
        {{- range include "fleetscale.flags" . | fromYamlArray }}
        {{- if not (has (. | splitList "=" | first | replace "--no-" "--") $overridden) }}
        - {{ quote . }}
        {{- end }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        {{- if .Values.webhook.enabled }}
        - {name: webhook, containerPort: 8000}
        {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 3
        resources: {{ toJson .Values.resources }}
        securityContext: {{ toJson (.Values.securityContext | default $restrictedContainer) }}
        {{- with .Values.env }}
        env: {{ toJson . }}
        {{- end }}
        {{- with .Values.envFrom }}
        envFrom: {{ toJson . }}
        {{- end }}
        volumeMounts: {{ toJson $mounts }}
      {{- with $volumes }}
      volumes: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "fleetscale.selectorLabels" . | nindent 12 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
