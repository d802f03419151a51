{{- if .Values.webhook.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "fleetscale.serviceName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fleetscale.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "fleetscale.selectorLabels" . | nindent 4 }}
  ports:
  - {name: webhook, port: 8000, targetPort: webhook}
---
{{- end }}
# Metrics matter most on a pod that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "fleetscale.serviceName" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fleetscale.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "fleetscale.selectorLabels" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
  # It listens on the pod's loopback only. From this entry, the commands learn which port to forward.
  - {name: history, port: 8081, targetPort: history}
