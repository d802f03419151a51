{{- /* An upgrade with --reuse-values from a chart without these values gets their defaults. */}}
{{- define "fleetscale.history" -}}
{{ .Values.history | default (fromYaml "{sizeMiB: 512, persistence: {enabled: false}, serve: true}") | toYaml }}
{{- end }}

{{- /* The flags that the replicas and the keeper share. The controller would refuse to start with more than 1 TiB. */}}
{{- define "fleetscale.historyFlags" -}}
{{- $history := include "fleetscale.history" . | fromYaml -}}
- --history=/history/record.db
- --history-mib={{ minf $history.sizeMiB 1048576 | int }}
- --history-listen=127.0.0.1:8081
- --history-peer={{ .Release.Namespace }}/{{ include "fleetscale.serviceName" . }}-metrics
{{- end }}

{{- /*
The keeper's claim. Its name is that of a replica's claim from when the replicas were a StatefulSet, so that such a
record is carried over. Of several, it is the leader's in the upgrade from that StatefulSet, and later the one last used.
*/}}
{{- define "fleetscale.keeperClaim" -}}
{{- $name := include "fleetscale.name" . }}
{{- $claim := printf "history-%s-0" $name }}
{{- $latest := "" }}
{{- range (lookup "v1" "PersistentVolumeClaim" .Release.Namespace "").items }}
{{- $used := dig "annotations" "fleetscale.dev/used-at" "" .metadata }}
{{- if and (gt $used $latest) (regexMatch (printf "^history-%s-[0-9]+$" (regexQuoteMeta $name)) .metadata.name) }}
{{- $claim = .metadata.name }}
{{- $latest = $used }}
{{- end }}
{{- end }}
{{- $lease := lookup "coordination.k8s.io/v1" "Lease" .Release.Namespace $name }}
{{- $leader := dig "spec" "holderIdentity" "" $lease | toString | splitList "_" | first }}
{{- if regexMatch (printf "^%s-[0-9]+$" (regexQuoteMeta $name)) $leader }}
{{- $claim = print "history-" $leader }}
{{- end }}
{{- $claim }}
{{- end }}

{{- /*
What it takes to find a release's pods and to reach their loopback. A WebSocket port-forward needs `get`, and from
Kubernetes 1.35 on `create` too. A Deployment's pods have no names that a rule could list.
*/}}
{{- define "fleetscale.readerRules" -}}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
- {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
{{- end }}
