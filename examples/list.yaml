# Works out the size that keeps 10 rooms free, and only reports it. Change mode to Apply to let it act.
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: tables
spec:
  fleetName: tables
  mode: Advise
  policy:
    type: List
    list: {key: rooms, bufferSize: 10, maxCapacity: 800}
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: tables
spec:
  # Within a node, servers with the most free rooms go first.
  priorities: [{type: List, key: rooms, order: Descending}]
  template:
    spec:
      lists:
        rooms: {capacity: 8}
      template:
        spec:
          containers: [{name: game, image: "game:1"}]
