# A made-up Fleet and its servers, in the shape that this prints, less the fields that play no part:
#   kubectl get fleets,gameservers -o yaml
apiVersion: v1
kind: List
items:
- apiVersion: agones.dev/v1
  kind: Fleet
  metadata: {name: lobby, namespace: default}
  spec:
    replicas: 9
    scheduling: Packed
    template:
      spec:
        template:
          spec:
            containers: [{name: game, image: "game:1"}]
  status: {replicas: 9, readyReplicas: 5, allocatedReplicas: 4}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-4hx2k, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Allocated, nodeName: node-a}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-9tq7m, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Allocated, nodeName: node-a}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-b6wzr, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Allocated, nodeName: node-a}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-f2j8n, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Ready, nodeName: node-a}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-k5vd4, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Allocated, nodeName: node-b}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-m8s3c, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Ready, nodeName: node-b}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-p7r9g, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Ready, nodeName: node-b}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-t3l6w, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Ready, nodeName: node-c}
- apiVersion: agones.dev/v1
  kind: GameServer
  metadata: {name: lobby-x9b5h, namespace: default, labels: {agones.dev/fleet: lobby}}
  status: {state: Ready, nodeName: node-c}
