# A fleet of lobbies that get through a patch, a node drain and a night. See docs/guide/lobbies.md.
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: hub}
spec:
  scheduling: Distributed
  template:
    spec:
      ports: [{name: default, containerPort: 7654}]
      counters:
        players: {capacity: 10}
      template:
        spec:
          containers: [{name: game, image: "hub:1"}]
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata: {name: hub}
spec:
  fleetName: hub
  policy:
    type: Counter
    counter: {key: players, bufferSize: 20, maxCapacity: 1000}
  retire:
    oldRevisions: true
    leavingNodes: true
    surplus: true
