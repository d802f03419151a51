# Three ways to serve about 99.9% of examples/players.csv, for `fleetscale simulate`.
# Each names its own target, so that they don't conflict.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: agones-buffer}
spec:
  fleetName: one
  policy:
    type: Buffer
    buffer: {bufferSize: 35, maxReplicas: 2000}
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: agones-percent}
spec:
  fleetName: two
  policy:
    type: Buffer
    buffer: {bufferSize: 12%, minReplicas: 5, maxReplicas: 2000}
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata: {name: adaptive}
spec:
  scaleTargetRef: {apiVersion: fleetscale.dev/v1, kind: GameServerSet, name: three}
  policy:
    type: Adaptive
    adaptive: {targetSuccess: 99.9%, maxReplicas: 2000}
