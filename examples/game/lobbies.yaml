# The example game as plain pods that report their players, and host one match after another.
apiVersion: v1
kind: ServiceAccount
metadata: {name: lobbies}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: lobbies}
rules: [{apiGroups: [""], resources: [pods], verbs: [patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: lobbies}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lobbies}
subjects: [{kind: ServiceAccount, name: lobbies}]
---
apiVersion: fleetscale.dev/v1
kind: GameServerSet
metadata: {name: lobbies}
spec:
  serverKind: Pod
  template:
    metadata:
      labels: {app: lobbies}
      annotations: {counters.fleetscale.dev/players: 0/10}
    spec:
      serviceAccountName: lobbies
      containers:
      - name: game
        image: registry.example/game:1
        readinessProbe: {httpGet: {port: 7654}, periodSeconds: 1}
        env:
        - {name: COUNTER, value: players}
        - {name: REUSE, value: "true"}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
---
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata: {name: lobbies}
spec:
  scaleTargetRef: {apiVersion: fleetscale.dev/v1, kind: GameServerSet, name: lobbies}
  policy:
    type: Counter
    counter: {key: players, bufferSize: 20, maxCapacity: 100}
