{{- $gateway := include "fleetscale.gateway" . | fromYaml }}
{{- if $gateway.enabled }}
{{- include "fleetscale.checkGateway" . }}
{{- $labels := merge (dict "app.kubernetes.io/version" .Chart.AppVersion) $gateway.labels }}
{{- $metadata := dict "name" $gateway.name "namespace" $gateway.namespace "labels" $labels }}
{{- $overridden := list }}
{{- range $gateway.extraArgs }}
{{- $flag := toString . | splitList "=" | first }}
{{- $overridden = append $overridden (ternary "--namespace" $flag (hasPrefix "-n" $flag)) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
{{- $role := print (include "fleetscale.globalName" .) ":gateway" }}
{{- include "fleetscale.grant" (dict "root" . "name" $role "namespace" .Values.watchNamespace "account" $metadata "rules" (include "fleetscale.gatewayRules" .)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ toJson $metadata }}
spec:
  replicas: {{ int $gateway.replicas }}
  selector:
    matchLabels: {{ toJson $gateway.labels }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{ toJson $labels }}
      # The Cluster Autoscaler removes no node with an emptyDir that is not named here.
      annotations: {{ merge (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "sockets") (.Values.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ $gateway.name }}
      securityContext: {{ include "fleetscale.podSecurityContext" . }}
      # It forwards for 5 s more, gives the calls in flight 15 s, and then writes its last reports.
      terminationGracePeriodSeconds: 30
      containers:
      - name: gateway
        {{- include "fleetscale.imageSettings" . | nindent 8 }}
        {{- with $gateway.env }}
        env: {{ toJson . }}
        {{- end }}
        args:
        - gateway
        {{- range include "fleetscale.gatewayFlags" . | fromYamlArray }}
        {{- if not (has (. | splitList "=" | first) $overridden) }}
        - {{ quote . }}
        {{- end }}
        {{- end }}
        {{- range $gateway.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: allocator, containerPort: 8443}
        - {name: metrics, containerPort: 8080}
        startupProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 2
          failureThreshold: 60
        # A surge keeps it busy, which is the worst time to restart it or to take it out of the Service.
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 10
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{ toJson $gateway.resources }}
        volumeMounts:
        - {name: sockets, mountPath: /tmp}
        {{- range $folder, $_ := $gateway.secrets }}
        - {name: {{ $folder }}, mountPath: /secrets/{{ $folder }}, readOnly: true}
        {{- end }}
      volumes:
      - {name: sockets, emptyDir: {}}
      {{- range $folder, $secret := $gateway.secrets }}
      - {name: {{ $folder }}, secret: {secretName: {{ quote $secret.name }}}}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{ toJson $gateway.labels }}
      {{- with include "fleetscale.podSettings" . | trim }}{{ nindent 6 . }}{{ end }}
---
apiVersion: v1
kind: Service
metadata: {{ merge (dict "annotations" ($gateway.service.annotations | default dict)) $metadata | toJson }}
spec:
  type: {{ $gateway.service.type }}
  {{- with $gateway.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  sessionAffinity: {{ $gateway.service.sessionAffinity }}
  selector: {{ toJson $gateway.labels }}
  ports:
  - {name: {{ ternary "https" "tcp" $gateway.tls.enabled }}, port: {{ int $gateway.service.port }}, targetPort: allocator}
---
apiVersion: v1
kind: Service
metadata: {{ merge (dict "name" (print $gateway.name "-metrics")) $metadata | toJson }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $gateway.labels }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ toJson $metadata }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $gateway.labels }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ toJson $metadata }}
spec:
  podSelector:
    matchLabels: {{ toJson $gateway.labels }}
  policyTypes: [Ingress, Egress]
  ingress:
  - {ports: [{port: 8443}], from: {{ toJson $gateway.allowFrom }}}
  - {ports: [{port: 8080}], from: {{ toJson .Values.networkPolicy.metricsFrom }}}
  egress:
  {{- include "fleetscale.egress" . | nindent 2 }}
  # A policy sees the port of the allocator's pod, which is 8443 unless Agones's targetPort says otherwise.
  - ports: [{port: 8443}{{ with regexFind ":[0-9]+/?$" $gateway.upstream.url }}, {port: {{ trimAll ":/" . }}}{{ end }}]
{{- end }}
{{- $monitor := dict "root" . "kind" "ServiceMonitor" "selector" "serviceMonitorSelector" }}
{{- if include "fleetscale.monitors" $monitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ merge (dict "name" $gateway.name) (include "fleetscale.monitorMetadata" $monitor | fromYaml) | toJson }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $gateway.namespace }}]
  selector:
    matchLabels: {{ toJson $gateway.labels }}
  endpoints:
  - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}, honorLabels: true}
{{- end }}
{{- end }}
