{{- define "fleetscale.name" -}}
{{- if contains "fleetscale" .Release.Name }}{{ .Release.Name }}{{ else }}{{ printf "%s-fleetscale" .Release.Name | trunc 53 | trimSuffix "-" }}{{ end -}}
{{- end }}

{{- /*
A Service's name may not hold a dot or start with a digit, though a release's may. Where it has to differ, a hash keeps
releases such as a.b and a-b apart. There is room left for "-metrics".
*/}}
{{- define "fleetscale.serviceName" -}}
{{- $name := include "fleetscale.name" . }}
{{- if regexMatch "^[a-z][-a-z0-9]*$" $name }}{{ $name }}{{ else }}
{{- printf "fleetscale-%s-%s" (.Release.Name | replace "." "-" | trunc 35) (sha256sum .Release.Name | trunc 6) }}
{{- end }}
{{- end }}

{{- /* Cluster-wide names must also tell apart releases of one name in different namespaces. */}}
{{- define "fleetscale.globalName" -}}
{{ printf "%s:%s" .Release.Namespace (include "fleetscale.name" .) }}
{{- end }}

{{- define "fleetscale.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- if not .Values.image.repository }}
{{- fail (printf `image.repository is not set, and this chart comes with no published image. From the project's root, build one and push it where your nodes can pull it:

  docker build -f deploy/Dockerfile -t REGISTRY/fleetscale:%[1]s .
  docker push REGISTRY/fleetscale:%[1]s

Then run helm again with --set image.repository=REGISTRY/fleetscale` $tag) }}
{{- end }}
{{- printf "%s:%s" .Values.image.repository $tag }}
{{- end }}

{{- define "fleetscale.selectorLabels" -}}
app.kubernetes.io/name: fleetscale
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fleetscale.labels" -}}
{{ include "fleetscale.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "fleetscale.metadata" -}}
name: {{ include "fleetscale.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fleetscale.labels" . | nindent 2 }}
{{- end }}

{{- /* A role and its binding to an account, by default the controller's. Without a namespace, they are cluster-wide. */}}
{{- define "fleetscale.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (ne .namespace "") }}
{{- $metadata := dict "name" .name "labels" (include "fleetscale.labels" .root | fromYaml) }}
{{- if .namespace }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{ .rules | trim }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }}}
subjects:
{{- $account := .account | default (dict "name" (include "fleetscale.name" .root) "namespace" .root.Release.Namespace) }}
- {kind: ServiceAccount, name: {{ quote $account.name }}, namespace: {{ quote $account.namespace }}}
{{- end }}

{{- /* An upgrade with --reuse-values from a chart without the two security contexts must not lose its hardening. */}}
{{- define "fleetscale.podSecurityContext" -}}
{{- $restricted := fromYaml "{runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}" -}}
{{ .Values.podSecurityContext | default $restricted | toJson }}
{{- end }}

{{- define "fleetscale.imageSettings" -}}
{{- $restricted := fromYaml "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}" -}}
image: {{ include "fleetscale.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ .Values.securityContext | default $restricted | toJson }}
{{- end }}

{{- /* This and the next are what the controller's pods and the keeper's have in common. */}}
{{- define "fleetscale.containerSettings" -}}
{{ include "fleetscale.imageSettings" . }}
{{- with .Values.env }}
env: {{ toJson . }}
{{- end }}
{{- with .Values.envFrom }}
envFrom: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "fleetscale.podSettings" -}}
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
{{- end }}

{{- /* Its name is cluster-wide, and may hold no colon. */}}
{{- define "fleetscale.placeholderClass" -}}
{{- if and (include "fleetscale.headroomRights" . | fromYaml).placeholders (or .Values.readNodes (not .Values.watchNamespace)) -}}
{{ if ne .Release.Namespace "fleetscale" }}{{ .Release.Namespace }}.{{ end }}{{ include "fleetscale.name" . }}-placeholder
{{- end }}
{{- end }}
