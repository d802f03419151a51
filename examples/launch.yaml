# A launch that is known in advance: 400 requests over ten minutes. The pool gets nodes for them first, and then the
# fleet starts its servers. `fleetscale what-if -f examples/launch.yaml` says whether the limits would do.
apiVersion: fleetscale.dev/v1
kind: FleetDemand
metadata: {name: season-two}
spec:
  autoscaler: season
  expected:
  - {at: "2035-06-01T17:00:00Z", requests: 400, over: 10m}
---
apiVersion: fleetscale.dev/v1
kind: FleetPool
metadata: {name: launch}
spec:
  selector:
    matchLabels: {pool: launch}
  maxServers: 600
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: season
  labels: {pool: launch}
spec:
  fleetName: season
  policy:
    type: Buffer
    buffer: {bufferSize: 10, maxReplicas: 500}
---
apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: season}
spec:
  template:
    spec:
      template:
        spec:
          containers: [{name: game, image: "game:1"}]
