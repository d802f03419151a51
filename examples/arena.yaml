# A GameServerSet in place of a Fleet: servers save before they go, and a new image is tried on a tenth first.
apiVersion: fleetscale.dev/v1
kind: GameServerSet
metadata:
  name: arena
spec:
  drain: {gates: [saved], timeoutSeconds: 120}
  strategy:
    batches:
    - {replicas: 10%, pause: {seconds: 600}}
    - {replicas: 50%, pause: {}}
  template:
    spec:
      ports: [{name: default, containerPort: 7654}]
      template:
        spec:
          containers: [{name: game, image: "game:1"}]
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: arena
spec:
  scaleTargetRef: {apiVersion: fleetscale.dev/v1, kind: GameServerSet, name: arena}
  policy:
    type: Buffer
    buffer: {bufferSize: 10, maxReplicas: 500}
