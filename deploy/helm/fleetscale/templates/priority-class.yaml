{{- with include "fleetscale.placeholderClass" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote . }}
  labels:
    {{- include "fleetscale.labels" $ | nindent 4 }}
description: Holds room on nodes for game servers, which preempt it.
# The Cluster Autoscaler adds no node for a lower one.
value: -10
preemptionPolicy: Never
{{- end }}
