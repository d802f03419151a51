# Game servers as plain pods, with no Agones. A new image reaches idle pods without rescheduling them.
apiVersion: fleetscale.dev/v1
kind: GameServerSet
metadata: {name: rooms}
spec:
  serverKind: Pod
  strategy: {type: InPlace}
  template:
    metadata:
      annotations: {counters.fleetscale.dev/players: "0/16"}
    spec:
      containers:
      - name: game
        image: example.com/rooms:1
        readinessProbe: {tcpSocket: {port: 7777}}
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata: {name: rooms}
spec:
  scaleTargetRef: {apiVersion: fleetscale.dev/v1, kind: GameServerSet, name: rooms}
  policy:
    type: Counter
    counter: {key: players, bufferSize: 40, maxCapacity: 4000}
