{{- with (include "fleetscale.history" . | fromYaml).readers }}
{{- $name := print (include "fleetscale.name" $) "-history" }}
{{- $metadata := dict "name" $name "namespace" $.Release.Namespace "labels" (include "fleetscale.labels" $ | fromYaml) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
- {apiGroups: [""], resources: [services], verbs: [list]}
# In a request to the proxy, a Service's name includes its port.
- {apiGroups: [""], resources: [services/proxy], resourceNames: ["{{ include "fleetscale.serviceName" $ }}-metrics:metrics"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects: {{ toJson . }}
{{- end }}
