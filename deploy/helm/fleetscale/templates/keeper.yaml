{{- define "fleetscale.keeperLabels" -}}
app.kubernetes.io/name: fleetscale-keeper
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fleetscale.keeperPod" -}}
{{- $context := include "fleetscale.podSecurityContext" . | fromYaml }}
{{- if $context.runAsGroup }}{{ $context = merge $context (dict "fsGroup" $context.runAsGroup) }}{{ end -}}
metadata:
  labels:
    {{- include "fleetscale.keeperLabels" . | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  serviceAccountName: {{ include "fleetscale.serviceName" . }}-keeper
  securityContext: {{ toJson $context }}
  containers:
  - name: keeper
    {{- include "fleetscale.containerSettings" . | nindent 4 }}
    args:
    - keep-record
    - --log-format={{ .Values.logFormat }}
    {{- include "fleetscale.historyFlags" . | nindent 4 }}
    ports:
    - {name: history, containerPort: 8081}
    resources: {requests: {cpu: 10m, memory: 96Mi}, limits: {memory: 256Mi}}
    volumeMounts: {{ prepend (.Values.extraVolumeMounts | default list) (dict "name" "history" "mountPath" "/history") | toJson }}
  {{- $volume := dict "name" "history" "persistentVolumeClaim" (dict "claimName" (include "fleetscale.keeperClaim" .)) }}
  volumes: {{ prepend (.Values.extraVolumes | default list) $volume | toJson }}
  {{- with include "fleetscale.podSettings" . | trim }}{{ nindent 2 . }}{{ end }}
{{- end -}}

{{- if (include "fleetscale.history" . | fromYaml).persistence.enabled }}
{{- $name := print (include "fleetscale.serviceName" .) "-keeper" }}
{{- $labels := include "fleetscale.keeperLabels" . | fromYaml }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
{{- $pod := include "fleetscale.keeperPod" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules:
{{ include "fleetscale.readerRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
# The replicas find the keeper by this. Nothing connects to it.
apiVersion: v1
kind: Service
metadata: {{ toJson $metadata }}
spec:
  clusterIP: None
  selector: {{ toJson $labels }}
  ports:
  - {name: history, port: 8081, targetPort: history}
---
# `helm --wait` does not wait for a StatefulSet that updates OnDelete, so a claim that never binds fails no upgrade.
# Its name changes with its pod, so an upgrade replaces it whole, even if that pod has never started.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- /* A longer name than 52 characters would not fit in a label of its pod. */}}
  name: {{ include "fleetscale.serviceName" . | trunc 36 | trimSuffix "-" }}-keeper-{{ sha256sum $pod | trunc 8 }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    {{- $pod | nindent 4 }}
{{- end }}
