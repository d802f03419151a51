# At least 1,000 servers from Friday 17:00 to Monday 07:00, Berlin time, Ready when that starts. Then a gradual end.
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: raid
spec:
  fleetName: raid
  policy:
    type: Chain
    chain:
    - id: weekend
      type: Schedule
      schedule:
        activePeriod: {timezone: Europe/Berlin, startCron: "0 17 * * fri", duration: 62h}
        leadTime: 5m
        policy:
          type: Buffer
          buffer: {bufferSize: 100, minReplicas: 1000, maxReplicas: 5000}
    - id: weekdays
      type: Buffer
      buffer: {bufferSize: 20, minReplicas: 200, maxReplicas: 5000}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
      policies: [{type: Percent, value: 10, periodSeconds: 60}]
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: raid
spec:
  template:
    spec:
      template:
        spec:
          containers: [{name: game, image: "game:1"}]
