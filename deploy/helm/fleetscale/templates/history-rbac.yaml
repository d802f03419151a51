{{- define "fleetscale.replicaRules" -}}
# To copy the record from another replica.
{{ include "fleetscale.readerRules" . }}
# Never used to delete. Where owner references are checked, making the account the Lease's owner takes this.
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "fleetscale.name" . | quote }}], verbs: [delete]}
{{- if (include "fleetscale.history" . | fromYaml).persistence.enabled }}
# To make and grow the keeper's claim. It is deleted only while it has no volume.
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create]}
- {apiGroups: [""], resources: [persistentvolumeclaims], resourceNames: [{{ include "fleetscale.keeperClaim" . | quote }}], verbs: [get, patch, delete]}
{{- end }}
{{- end -}}

{{- $history := include "fleetscale.history" . | fromYaml }}
{{- $replicaRole := print (include "fleetscale.globalName" .) ":record" }}
{{- include "fleetscale.grant" (dict "root" . "name" $replicaRole "namespace" .Release.Namespace "rules" (include "fleetscale.replicaRules" .)) }}
{{- if $history.serve }}
{{- $name := print (include "fleetscale.name" .) "-history" }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" (include "fleetscale.labels" . | fromYaml) }}
---
# For whoever may use status, why, compare and the dashboard.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
{{ include "fleetscale.readerRules" . }}
{{- with $history.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
