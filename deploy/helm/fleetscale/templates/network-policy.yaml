{{- define "fleetscale.egress" -}}
# A policy sees the port of the DNS server's pod, which is 5353 on OpenShift.
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}, {port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
- ports: [{port: 443}, {port: 6443}]
{{- range .Values.networkPolicy.extraEgress }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fleetscale.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: {{ quote $.Release.Name }}}
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [fleetscale, fleetscale-keeper]}
  policyTypes: [Ingress, Egress]
  ingress:
  - {ports: [{port: 8080}], from: {{ toJson .metricsFrom }}}
  {{- if $.Values.webhook.enabled }}
  - {ports: [{port: 8000}], from: {{ toJson .webhookFrom }}}
  {{- end }}
  egress:
  {{- include "fleetscale.egress" $ | nindent 2 }}
{{- end }}
{{- end }}
