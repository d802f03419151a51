{{- /* Generated from autoscaler/platforms by `make generate`. Do not edit. */}}
{{- define "fleetscale.platformRules" }}
{{- if .Values.platforms.agones }}
- {apiGroups: [agones.dev], resources: [fleets], verbs: [get, list, watch]}
- {apiGroups: [agones.dev], resources: [fleets/scale], verbs: [patch]}
- {apiGroups: [agones.dev], resources: [gameserversets], verbs: [get, list, watch]}
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [get, list, watch, patch]}
- {apiGroups: [autoscaling.agones.dev], resources: [fleetautoscalers], verbs: [list, watch]}
# During a release, to see a game exit whose GameServer does not show it.
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- end }}
{{- if or .Values.platforms.agones .Values.platforms.pods }}
# During a release, to see a game killed for failing its liveness probe.
- {apiGroups: [""], resources: [events], verbs: [watch]}
{{- end }}
{{- if or (and .Values.platforms.agones (not .Values.fleetsOnly)) .Values.platforms.pods }}
- {apiGroups: [fleetscale.dev], resources: [gameserversets/scale], verbs: [patch]}
# Where owner references are checked, blockOwnerDeletion takes this.
- {apiGroups: [fleetscale.dev], resources: [gameserversets/finalizers], verbs: [update]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, delete]}
# A set's servers name their namespace as a second owner, so that they outlive the set.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
{{- end }}
{{- if (and .Values.platforms.agones (not .Values.fleetsOnly)) }}
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [create]}
# Never used to delete. Where owner references are checked, changing a server's owner takes this.
- {apiGroups: [agones.dev], resources: [gameservers], verbs: [delete]}
# A move marks a Fleet's sets, deletes those that it empties, and makes one for an old template.
- {apiGroups: [agones.dev], resources: [gameserversets], verbs: [create, patch, delete]}
# A move corrects the counts.
- {apiGroups: [agones.dev], resources: [fleets/status], verbs: [patch]}
- {apiGroups: [agones.dev], resources: [gameserversets/status], verbs: [patch]}
{{- end }}
{{- if .Values.platforms.pods }}
- {apiGroups: [""], resources: [pods], verbs: [get, create]}
{{- end }}
{{- if or .Values.platforms.pods .Values.platforms.deployments .Values.platforms.cloneSets }}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
# To remove a claimed pod whose game has exited. Where owner references are checked, the probe takes this.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
# To protect pods in use from eviction.
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [fleetscale-claimed, fleetscale-in-use], verbs: [patch, delete]}
{{- end }}
{{- if .Values.platforms.kruiseGame }}
- {apiGroups: [game.kruise.io], resources: [gameserversets], verbs: [get, list, watch]}
- {apiGroups: [game.kruise.io], resources: [gameserversets/scale], verbs: [patch]}
- {apiGroups: [game.kruise.io], resources: [gameserversets], verbs: [patch]}
- {apiGroups: [game.kruise.io], resources: [gameservers], verbs: [list, watch, patch]}
- {apiGroups: [apps.kruise.io], resources: [statefulsets], verbs: [get, list, watch]}
{{- end }}
{{- if .Values.platforms.carrier }}
- {apiGroups: [carrier.ocgi.dev], resources: [squads], verbs: [get, list, watch]}
- {apiGroups: [carrier.ocgi.dev], resources: [squads/scale], verbs: [patch]}
- {apiGroups: [carrier.ocgi.dev], resources: [gameserversets], verbs: [get, list, watch]}
- {apiGroups: [carrier.ocgi.dev], resources: [gameserversets/scale], verbs: [patch]}
- {apiGroups: [carrier.ocgi.dev], resources: [gameservers], verbs: [list, watch, patch]}
- {apiGroups: [carrier.ocgi.dev], resources: [gameservers/status], verbs: [patch]}
{{- end }}
{{- if .Values.platforms.deployments }}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
- {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
{{- end }}
{{- if .Values.platforms.cloneSets }}
- {apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [get, list, watch]}
- {apiGroups: [apps.kruise.io], resources: [clonesets/scale], verbs: [patch]}
- {apiGroups: [apps.kruise.io], resources: [clonesets], verbs: [patch]}
{{- end }}
{{- end }}
