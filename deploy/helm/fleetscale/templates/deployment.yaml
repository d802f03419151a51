{{- define "fleetscale.flags" -}}
{{- $history := include "fleetscale.history" . | fromYaml -}}
- --listen=:8080
- --leader-elect
- --lease-name={{ include "fleetscale.name" . }}
- --lease-namespace={{ .Release.Namespace }}
- --log-format={{ .Values.logFormat }}
{{ include "fleetscale.historyFlags" . }}
{{- if $history.persistence.enabled }}
- --history-peer={{ .Release.Namespace }}/{{ include "fleetscale.serviceName" . }}-keeper
- --history-claim={{ .Release.Namespace }}/{{ include "fleetscale.keeperClaim" . }}
- {{ print "--history-claim-size=" $history.persistence.size | quote }}
{{- with $history.persistence.storageClassName }}
- {{ print "--history-claim-class=" . | quote }}
{{- end }}
{{- end }}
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
{{- /* No claim, which could keep the pod from starting, and no sizeLimit, past which the kubelet would evict it. */ -}}
{{- $volumes := prepend (.Values.extraVolumes | default list) (dict "name" "history" "emptyDir" dict) -}}
{{- $mounts := prepend (.Values.extraVolumeMounts | default list) (dict "name" "history" "mountPath" "/history") -}}
{{- /* The Cluster Autoscaler removes no node with an emptyDir that is not named here. The next pod copies the record. */ -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- $evictable := "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" -}}
{{- $_ := set $annotations $evictable (list "history" (get $annotations $evictable) | compact | join ",") -}}
{{- if $tls -}}
{{- $volumes = prepend $volumes (dict "name" "tls" "secret" (dict "secretName" .Values.webhook.tlsSecret)) -}}
{{- $mounts = prepend $mounts (dict "name" "tls" "mountPath" "/tls" "readOnly" true) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetscale.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "fleetscale.selectorLabels" . | nindent 6 }}
  # An old pod stays until a new one is ready, which is when that has copied the record.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- include "fleetscale.labels" . | nindent 8 }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: {{ include "fleetscale.name" . | quote }}
      securityContext: {{ include "fleetscale.podSecurityContext" . }}
      containers:
      - name: controller
        {{- include "fleetscale.containerSettings" . | nindent 8 }}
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
        - {name: history, containerPort: 8081}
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
        volumeMounts: {{ toJson $mounts }}
      volumes: {{ toJson $volumes }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "fleetscale.selectorLabels" . | nindent 12 }}
      {{- with include "fleetscale.podSettings" . | trim }}{{ nindent 6 . }}{{ end }}
