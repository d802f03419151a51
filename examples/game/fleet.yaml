# The example game as an Agones Fleet with two spare servers.
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: example}
spec:
  template:
    metadata:
      labels: {app: example}
    spec:
      ports: [{name: default, containerPort: 7654}]
      counters:
        players: {count: 0, capacity: 10}
      template:
        spec:
          containers:
          - name: game
            image: registry.example/game:1
            env: [{name: COUNTER, value: players}, {name: REUSE, value: "true"}]
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata: {name: example}
spec:
  fleetName: example
  policy:
    type: Buffer
    buffer: {bufferSize: 2, maxReplicas: 10}
