apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: lobby
spec:
  fleetName: lobby
  policy:
    type: Buffer
    buffer:
      bufferSize: 30%
      minBuffer: 2
      maxReplicas: 100
