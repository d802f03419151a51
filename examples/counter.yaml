# Keeps a fifth of the player slots free: never fewer than 30, and never more than 500.
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: plaza
spec:
  fleetName: plaza
  policy:
    type: Counter
    counter: {key: players, bufferSize: 20%, minBuffer: 30, maxBuffer: 500, maxCapacity: 5000}
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: plaza
spec:
  # No replicas: the autoscaler owns that field.
  template:
    spec:
      counters:
        players: {capacity: 16}
      template:
        spec:
          containers: [{name: game, image: "game:1"}]
