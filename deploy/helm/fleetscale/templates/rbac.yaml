{{- /*
Which ways of holding headroom are granted. "auto" keeps a way that a FleetPool already uses, so that an upgrade takes
no headroom away. It never grants one that a pool has been refused: making a pool must not be enough to get the right.
*/}}
{{- define "fleetscale.headroomRights" -}}
{{- $rights := dict }}
{{- range $value, $method := dict "placeholders" "Placeholders" "capacityBuffers" "CapacityBuffer" }}
{{- $granted := get ($.Values.headroom | default dict) $value }}
{{- if not (kindIs "bool" $granted) }}
{{- $granted = false }}
{{- if $.Capabilities.APIVersions.Has "fleetscale.dev/v1/FleetPool" }}
{{- range (lookup "fleetscale.dev/v1" "FleetPool" $.Values.watchNamespace "").items }}
{{- $isWanted := ne (dig "spec" "headroom" "servers" "Auto" . | toString) "0" }}
{{- $isThisMethod := eq (dig "spec" "headroom" "method" "Placeholders" .) $method }}
{{- range dig "status" "conditions" list . }}
{{- if and $isWanted $isThisMethod (eq .type "HeadroomReady") (ne .reason "Forbidden") }}{{ $granted = true }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- $_ := set $rights $value $granted }}
{{- end }}
{{- toYaml $rights }}
{{- end }}

{{- define "fleetscale.scalingRules" -}}
- {apiGroups: [fleetscale.dev], resources: [fleetautoscalers, gameserversets, fleetpools], verbs: [get, list, watch]}
- {apiGroups: [fleetscale.dev], resources: [fleetautoscalers/status, gameserversets/status, fleetpools/status], verbs: [patch]}
- {apiGroups: [fleetscale.dev], resources: [fleetdemands], verbs: [list, watch]}
- {apiGroups: [fleetscale.dev], resources: [fleetdemands/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
# To quote the scheduler or a quota when servers don't come.
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [""], resources: [pods], verbs: [get]}
{{- include "fleetscale.platformRules" . }}
{{- if and .Values.rollBackFleets .Values.platforms.agones }}
- {apiGroups: [agones.dev], resources: [fleets], verbs: [patch]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, delete]}
{{- end }}
{{- $headroom := include "fleetscale.headroomRights" . | fromYaml }}
{{- if $headroom.placeholders }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
{{- end }}
{{- if $headroom.capacityBuffers }}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list, create, patch, delete]}
- {apiGroups: [""], resources: [podtemplates], verbs: [list, create, delete]}
{{- end }}
{{- with .Values.callouts.secrets }}
- {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get]}
{{- end }}
{{- end }}

{{- define "fleetscale.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "fleetscale.name" . | quote }}], verbs: [get, patch]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetscale.metadata" . | nindent 2 }}
{{- $name := include "fleetscale.globalName" . }}
{{- include "fleetscale.grant" (dict "root" . "name" $name "namespace" .Values.watchNamespace "rules" (include "fleetscale.scalingRules" .)) }}
{{- include "fleetscale.grant" (dict "root" . "name" (print $name ":lease") "namespace" .Release.Namespace "rules" (include "fleetscale.leaseRules" .)) }}
---
# For a matchmaker that reports its own queue. The chart binds it to nobody. Bind it with a RoleBinding, which holds in
# one namespace: a FleetDemand counts only for an autoscaler beside it.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .Values.watchNamespace }}Role{{ else }}ClusterRole{{ end }}
metadata:
  name: {{ print $name ":report-demand" | quote }}
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "fleetscale.labels" . | nindent 4 }}
rules:
- {apiGroups: [fleetscale.dev], resources: [fleetdemands], verbs: [get, list, watch, create, update, patch, delete]}
{{- if .Values.readNodes }}
{{- $rules := `- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [karpenter.sh], resources: [nodeclaims, nodepools], verbs: [list, watch]}` }}
{{- include "fleetscale.grant" (dict "root" . "name" (print $name ":nodes") "namespace" "" "rules" $rules) }}
{{- $taints := toString .Values.taintDriftedNodes }}
{{- $hasKarpenter := .Capabilities.APIVersions.Has "karpenter.sh/v1" }}
{{- if or (eq $taints "true") (and (ne $taints "false") $hasKarpenter (not .Values.watchNamespace)) }}
{{- $rules := `- {apiGroups: [""], resources: [nodes], verbs: [patch]}` }}
{{- include "fleetscale.grant" (dict "root" . "name" (print $name ":taints") "namespace" "" "rules" $rules) }}
{{- $policy := printf "%s.%s-taints" .Release.Namespace (include "fleetscale.name" .) }}
---
# RBAC can't grant one field. This narrows the right above to our own taint, with an effect that evicts nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy | quote }}
  labels:
    {{- include "fleetscale.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
  - name: the-controller
    expression: request.userInfo.username == "system:serviceaccount:{{ $name }}"
  validations:
  - message: fleetscale may change nothing on a node but the taint fleetscale.dev/drifted
    expression: >-
      {{- range list "labels" "annotations" "finalizers" "ownerReferences" }}
      object.metadata.?{{ . }} == oldObject.metadata.?{{ . }} &&
      {{- end }}
      {{- range list "unschedulable" "providerID" "podCIDR" "podCIDRs" "configSource" "externalID" }}
      object.spec.?{{ . }} == oldObject.spec.?{{ . }} &&
      {{- end }}
      object.spec.?taints.orValue([]).filter(t, t.key != "fleetscale.dev/drifted" || t.effect == "NoExecute") ==
      oldObject.spec.?taints.orValue([]).filter(t, t.key != "fleetscale.dev/drifted" || t.effect == "NoExecute")
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy | quote }}
  labels:
    {{- include "fleetscale.labels" . | nindent 4 }}
spec:
  policyName: {{ $policy | quote }}
  validationActions: [Deny]
{{- end }}
{{- end }}
