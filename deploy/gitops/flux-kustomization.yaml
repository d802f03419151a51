# Health checks for Flux 2.5 or later. Copy them into the Kustomization that applies your sets and autoscalers.
# docs/reference/gitops.md has the table that they follow.
# Flux first waits for observedGeneration, and then tries `failed` and `current`. If neither holds, it goes on waiting.
# A busy set is not ready until its trial has ended, so give the Kustomization a `timeout` of over 30m.
spec:
  wait: true
  healthCheckExprs:
  - apiVersion: fleetscale.dev/v1
    kind: GameServerSet
    failed: >-
      !(has(spec.handBackTo) && status.conditions.exists(c, c.type == 'HandedBack' && c.status == 'True'))
      && status.conditions.exists(c,
        (c.type == 'AbleToCreate' && c.status == 'False')
        || (c.type in ['Adopted', 'HandedBack'] && c.reason == 'Refused')
        || (c.type == 'Released' && c.reason in ['Aborted', 'Stalled'] && !has(spec.handBackTo)))
    current: >-
      has(spec.handBackTo)
      ? status.conditions.exists(c, c.type == 'HandedBack' && c.status == 'True')
      : has(spec.adoptFrom) && !status.conditions.exists(c, c.type == 'Adopted' && c.status == 'True')
      ? status.conditions.exists(c, c.type == 'Adopted' && c.reason == 'WaitingForAutoscaler')
      : status.conditions.exists(c, c.type == 'Released' && c.status == 'True')
  - apiVersion: fleetscale.dev/v1
    kind: FleetAutoscaler
    failed: >-
      status.conditions.exists(c, c.status == 'False' && (
        (c.type == 'AbleToScale' && !(c.reason in ['Yielding', 'TargetNotFound', 'TargetDeleting']))
        || (c.type == 'ReleaseHealthy' && c.reason != 'RolledBack')))
    current: >-
      status.conditions.exists(c, c.type == 'AbleToScale' && (c.status == 'True' || c.reason == 'Yielding'))
  - apiVersion: fleetscale.dev/v1
    kind: FleetDemand
    failed: >-
      status.conditions.exists(c, c.type == 'Accepted' && c.status == 'False'
        && !(c.reason in ['AutoscalerNotFound', 'Deleting']))
    current: >-
      status.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')
