# A fleet that sizes its own buffer, in a pool that keeps room for it on the nodes.
apiVersion: fleetscale.dev/v1
kind: FleetPool
metadata: {name: eu}
spec:
  selector:
    matchLabels: {pool: eu}
  headroom: {servers: Auto}
  repack: true
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: pooled
  labels: {pool: eu}
spec:
  scaleTargetRef: {apiVersion: fleetscale.dev/v1, kind: GameServerSet, name: pooled}
  policy:
    type: Adaptive
    adaptive: {maxReplicas: 2000}
