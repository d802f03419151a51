{{- /* Is not empty if this kind of the Prometheus Operator is to be made. "auto" means wherever the kind is served. */}}
{{- define "fleetscale.monitors" -}}
{{- $enabled := (get .root.Values (untitle .kind)).enabled }}
{{- if not (kindIs "bool" $enabled) }}
{{- $enabled = .root.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" .kind) }}
{{- end }}
{{- if $enabled }}true{{ end }}
{{- end }}

{{- /*
The metadata of such an object. Unless labels are given, it gets those that the cluster's Prometheuses select by:
kube-prometheus-stack's ignores whatever lacks its own `release` label. Whoever installs nothing cluster-wide may have
no right to look, and a refused lookup would fail the install.
*/}}
{{- define "fleetscale.monitorMetadata" -}}
{{- $root := .root }}
{{- $labels := (get $root.Values (untitle .kind)).labels | default dict | deepCopy }}
{{- $mayLook := or $root.Values.readNodes (not $root.Values.watchNamespace) }}
{{- if and (not $labels) $mayLook ($root.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus") }}
{{- range (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items }}
{{- $selector := dig "spec" $.selector dict . | default dict }}
{{- $labels = merge $labels ($selector.matchLabels | default dict) }}
{{- range $selector.matchExpressions }}
{{- if and (eq .operator "In") .values }}{{ $labels = merge $labels (dict .key (first .values)) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- $metadata := include "fleetscale.metadata" $root | fromYaml }}
{{- set $metadata "labels" (merge $metadata.labels $labels) | toYaml }}
{{- end }}

{{- $monitor := dict "root" . "kind" "ServiceMonitor" "selector" "serviceMonitorSelector" }}
{{- $rule := dict "root" . "kind" "PrometheusRule" "selector" "ruleSelector" }}
{{- if include "fleetscale.monitors" $monitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "fleetscale.monitorMetadata" $monitor | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fleetscale.selectorLabels" . | nindent 6 }}
  endpoints:
  # Without honorLabels, a fleet's namespace would be replaced with the controller's.
  - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}, honorLabels: true}
{{- end }}
{{- if include "fleetscale.monitors" $rule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "fleetscale.monitorMetadata" $rule | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleetscale.metadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  fleetscale.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
