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
{{- $on := .Values.platforms -}}
{{- $agonesSets := and $on.agones (not .Values.fleetsOnly) -}}
- {apiGroups: [fleetscale.dev], resources: [fleetautoscalers, gameserversets, fleetpools], verbs: [get, list, watch]}
- {apiGroups: [fleetscale.dev], resources: [fleetautoscalers/status, gameserversets/status, fleetpools/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
# To quote the scheduler or a quota when servers don't come.
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [""], resources: [pods], verbs: [get]}
{{- if or $agonesSets $on.pods }}
- {apiGroups: [fleetscale.dev], resources: [gameserversets/scale], verbs: [patch]}
# Where owner references are checked, blockOwnerDeletion on a set's servers takes this.
- {apiGroups: [fleetscale.dev], resources: [gameserversets/finalizers], verbs: [update]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, delete]}
# A set's servers name their namespace as a second owner, so that they outlive the set.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end }}
{{- if $on.agones }}
- {apiGroups: [agones.dev], resources: [fleets, gameserversets], verbs: [get, list, watch]}
- {apiGroups: [agones.dev], resources: [fleets/scale], verbs: [patch]}
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [get, list, watch, patch]}
- {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [list, watch]}
{{- end }}
{{- if $agonesSets }}
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [create]}
# Never used to delete. Where owner references are checked, changing a server's owner takes this.
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [delete]}
# A move marks a Fleet's sets, deletes those that it empties, makes one for an old template, and corrects counts.
- {apiGroups: [agones.dev], resources: [gameserversets], verbs: [create, patch, delete]}
- {apiGroups: [agones.dev], resources: [fleets/status, gameserversets/status], verbs: [patch]}
{{- end }}
{{- if $on.pods }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
{{- else if or $on.deployments $on.cloneSets }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
# To remove a claimed pod whose game has exited. Where owner references are checked, the probe takes this too.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- end }}
{{- if or $on.pods $on.deployments $on.cloneSets }}
# To protect pods in use from eviction.
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [fleetscale-claimed, fleetscale-in-use], verbs: [patch, delete]}
{{- end }}
{{- if $on.deployments }}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
- {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
{{- end }}
{{- if $on.cloneSets }}
- {apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [get, list, watch, patch]}
- {apiGroups: [apps.kruise.io], resources: [clonesets/scale], verbs: [patch]}
{{- end }}
{{- if $on.kruiseGame }}
- {apiGroups: [game.kruise.io], resources: [gameserversets], verbs: [get, list, watch, patch]}
- {apiGroups: [game.kruise.io], resources: [gameserversets/scale], verbs: [patch]}
- {apiGroups: [game.kruise.io], resources: [gameservers], verbs: [list, watch, patch]}
- {apiGroups: [apps.kruise.io], resources: [statefulsets], verbs: [get, list, watch]}
{{- end }}
{{- if $on.carrier }}
- {apiGroups: [carrier.ocgi.dev], resources: [squads, gameserversets], verbs: [get, list, watch]}
- {apiGroups: [carrier.ocgi.dev], resources: [squads/scale, gameserversets/scale], verbs: [patch]}
- {apiGroups: [carrier.ocgi.dev], resources: [gameservers], verbs: [list, watch, patch]}
- {apiGroups: [carrier.ocgi.dev], resources: [gameservers/status], verbs: [patch]}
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
