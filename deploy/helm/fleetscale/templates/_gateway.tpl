{{- /* An upgrade with --reuse-values from a chart without the gateway has only the values that it sets. */}}
{{- define "fleetscale.gatewayDefaults" -}}
namespace: agones-system
replicas: 2
maxWait: 60s
maxHeld: 10000
tls: {enabled: true, secret: allocator-tls, verifyClients: true, clientCASecret: allocator-client-ca}
upstream: {url: "https://agones-allocator.agones-system.svc:443", caSecret: allocator-tls-ca, clientSecret: allocator-tls}
service: {type: ClusterIP, port: 443, sessionAffinity: ClientIP}
allowFrom: []
{{- end }}

{{- /*
The gateway's values, with `name`, `labels` and `secrets` worked out. That has each Secret that is mounted, by its
folder's name. The name leaves room for "-metrics".
*/}}
{{- define "fleetscale.gateway" -}}
{{- $gateway := mergeOverwrite (include "fleetscale.gatewayDefaults" . | fromYaml) (.Values.gateway | default dict | deepCopy) }}
{{- $_ := set $gateway "namespace" ($gateway.namespace | default .Release.Namespace) }}
{{- $name := include "fleetscale.serviceName" . }}
{{- /* Releases of one name in different namespaces all put their gateways beside Agones. */}}
{{- if not (has .Release.Namespace (list "fleetscale" $gateway.namespace)) }}{{ $name = printf "%s-%s" $name .Release.Namespace }}{{ end }}
{{- if gt (len $name) 47 }}{{ $name = printf "%s-%s" (trunc 40 $name) (sha256sum $name | trunc 6) }}{{ end }}
{{- $_ := set $gateway "name" (print $name "-gateway") }}
{{- $_ := set $gateway "labels" (dict "app.kubernetes.io/name" "fleetscale-gateway" "app.kubernetes.io/instance" $name) }}
{{- $_ := set $gateway "resources" ($gateway.resources | default (fromYaml "{requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}")) }}
{{- $secrets := dict }}
{{- if $gateway.tls.enabled }}
{{- $_ := set $secrets "tls" (dict "value" "tls.secret" "name" $gateway.tls.secret "or" "set gateway.tls.enabled to false") }}
{{- if $gateway.tls.verifyClients }}
{{- $_ := set $secrets "client-ca" (dict "value" "tls.clientCASecret" "name" $gateway.tls.clientCASecret "or" "set gateway.tls.verifyClients to false, which lets anyone allocate") }}
{{- end }}
{{- end }}
{{- if hasPrefix "https:" $gateway.upstream.url }}
{{- $_ := set $secrets "upstream-ca" (dict "value" "upstream.caSecret" "name" $gateway.upstream.caSecret "or" "give gateway.upstream.url as http:// if the allocator has disableTLS") }}
{{- with $gateway.upstream.clientSecret }}
{{- $_ := set $secrets "upstream-tls" (dict "value" "upstream.clientSecret" "name" . "or" "leave it empty if the allocator has disableMTLS") }}
{{- end }}
{{- end }}
{{- with $gateway.demandTokensSecret }}
{{- $_ := set $secrets "demand-tokens" (dict "value" "demandTokensSecret" "name" . "or" "leave it empty") }}
{{- end }}
{{- set $gateway "secrets" $secrets | toYaml }}
{{- end }}

{{- /* Refuses values with which its pods could not start. Only an install or upgrade can look for the Secrets. */}}
{{- define "fleetscale.checkGateway" -}}
{{- $gateway := include "fleetscale.gateway" . | fromYaml }}
{{- if not .Values.platforms.agones }}
{{- fail "gateway.enabled needs platforms.agones, since the gateway stands in front of Agones's allocator. Without Agones, a matchmaker writes FleetDemands itself." }}
{{- end }}
{{- $canLook := lookup "v1" "ServiceAccount" $gateway.namespace "default" }}
{{- range $gateway.secrets }}
{{- if not .name }}
{{- fail (printf "gateway.%s is empty. Name a Secret in the namespace %s, or %s." .value $gateway.namespace .or) }}
{{- end }}
{{- if and $canLook (not (lookup "v1" "Secret" $gateway.namespace .name)) }}
{{- fail (printf "gateway.%s names the Secret %s, which is not in the namespace %s. Create it, or set gateway.namespace to where it is, or %s." .value .name $gateway.namespace .or) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "fleetscale.gatewayFlags" -}}
{{- $gateway := include "fleetscale.gateway" . | fromYaml -}}
- {{ print "--upstream=" $gateway.upstream.url | quote }}
- --listen=:8443
- --probe-listen=:8080
- --max-wait={{ $gateway.maxWait }}
- --max-held={{ int $gateway.maxHeld }}
# Nodes go on sending it new connections for a moment after it has been told to stop.
- --shutdown-delay=5s
- --log-format={{ .Values.logFormat }}
{{- if not $gateway.tls.enabled }}
- --disable-tls
{{- else }}
- --tls-cert=/secrets/tls/tls.crt
- --tls-key=/secrets/tls/tls.key
- {{ ternary "--client-ca=/secrets/client-ca" "--disable-mtls" $gateway.tls.verifyClients }}
{{- end }}
{{- if hasPrefix "http:" $gateway.upstream.url }}
- --disable-upstream-tls
{{- else }}
- --upstream-ca=/secrets/upstream-ca
{{- if or $gateway.upstream.serverName (eq $gateway.upstream.caSecret "allocator-tls-ca") }}
- {{ print "--upstream-name=" ($gateway.upstream.serverName | default "") | quote }}
{{- end }}
{{- if $gateway.upstream.clientSecret }}
- --upstream-cert=/secrets/upstream-tls/tls.crt
- --upstream-key=/secrets/upstream-tls/tls.key
{{- end }}
{{- end }}
{{- if $gateway.demandTokensSecret }}
- --demand-tokens=/secrets/demand-tokens
{{- end }}
{{- with .Values.watchNamespace }}
- --namespace={{ . }}
{{- end }}
{{- end }}

{{- /* It reads no server and no Secret, and changes nothing but FleetDemands. */}}
{{- define "fleetscale.gatewayRules" -}}
- {apiGroups: [fleetscale.dev], resources: [fleetautoscalers, gameserversets], verbs: [list, watch]}
- {apiGroups: [agones.dev], resources: [fleets], verbs: [list, watch]}
- {apiGroups: [fleetscale.dev], resources: [fleetdemands], verbs: [get, list, watch, create, patch, delete]}
{{- if not .Values.fleetsOnly }}
# In a release, or after its abort, a set makes servers from an earlier template.
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [get]}
{{- end }}
{{- end }}
