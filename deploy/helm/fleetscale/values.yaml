# A schema refuses any value that is not here.
#
# Objects are named RELEASE-fleetscale, or RELEASE if that contains "fleetscale". If the release's name has a dot or
# starts with a digit, the Services are named fleetscale-RELEASE-HASH.

image:
  # Where your nodes pull it from. If this is empty, build it from deploy/Dockerfile, push it, and name it here.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by.
replicas: 2

# What may be scaled. Each brings its own permissions, and no others are granted.
platforms:
  # Fleets, and our sets of Agones GameServers.
  agones: true
  # Our sets of plain pods.
  pods: false
  # OpenKruiseGame's GameServerSets.
  kruiseGame: false
  # Carrier's Squads and GameServerSets.
  carrier: false
  # Deployments.
  deployments: false
  # Kruise's CloneSets.
  cloneSets: false
# Withholds what our sets of Agones GameServers need: the right to create GameServers, and so, indirectly, pods.
fleetsOnly: false
# For autoscalers with spec.release.rollBack. Lets the controller change a Fleet's template, and so, indirectly, run any
# pod, even with fleetsOnly. It keeps the last good template in a ControllerRevision.
rollBackFleets: false

# One namespace, with a Role in it. Empty means the whole cluster.
watchNamespace: ""
# Act only on the autoscalers and sets that match this label selector.
selector: ""
# Lets sets move idle servers off nodes that are leaving. It takes a ClusterRole, even with watchNamespace.
readNodes: true
# Lets the controller empty the nodes that Karpenter calls drifted. It may then set one taint of its own on nodes, and an
# admission policy allows it no other change. It needs readNodes. auto: where Karpenter is installed, unless
# watchNamespace is set. `helm template` and the plain manifest can't look, so set true there.
taintDriftedNodes: auto

# How a FleetPool may hold headroom: true, false or auto. With auto, a right is granted only if a pool already uses it,
# as in an upgrade. `helm template` and Argo CD can't look, so there auto means false.
headroom:
  # Lets the controller create and delete pods. It also makes their PriorityClass, unless nothing else of the release is
  # cluster-wide, as with watchNamespace and without readNodes. The class has the priority -10.
  # Without the right, existing placeholders go with their pool, or with `kubectl delete pods -l fleetscale.dev/pool=NAME`.
  placeholders: auto
  # Lets it create CapacityBuffers and PodTemplates, for which the node autoscaler adds nodes.
  capacityBuffers: auto

callouts:
  # If there are any, callouts may reach only these: names with wildcards, addresses or networks.
  allowedHosts: []
  # The names of the Secrets that Prometheus policies may read.
  secrets: []

# Answers Agones's autoscalers at POST /scale, on port 8000 of the Service.
webhook:
  enabled: false
  # A kubernetes.io/tls Secret. Empty means plain HTTP.
  tlsSecret: ""

# Stands in front of Agones's allocator service. It holds a request that finds no server, and tells the autoscaler.
# The defaults suit Agones's own chart: set enabled, and give matchmakers the address of the Service NAME-gateway.
gateway:
  enabled: false
  # Where its pods and its Service are. The Secrets below, and image.pullSecrets, must be there too. Beside Agones, it
  # uses the allocator's own certificates, and follows their renewal. Empty means the release's namespace.
  namespace: agones-system
  replicas: 2
  # How long a request may be held, and how many each replica holds before it refuses at once.
  maxWait: 60s
  maxHeld: 10000
  # How it serves matchmakers.
  tls:
    # False serves plain text to whoever can connect, for a service mesh that checks clients itself.
    enabled: true
    # A kubernetes.io/tls Secret. If matchmakers check the name in it, give one that has the gateway's address.
    secret: allocator-tls
    # False lets in clients with no certificate, as Agones's disableMTLS does.
    verifyClients: true
    # Its *.crt and *.pem are the authorities of the clients that are let in.
    clientCASecret: allocator-client-ca
  # How it reaches the allocator. With http://, the rest of these are not used.
  upstream:
    url: https://agones-allocator.agones-system.svc:443
    # Its *.crt and *.pem are the authorities of the allocator's certificate.
    caSecret: allocator-tls-ca
    # The name to check in that certificate. Empty means the URL's host, or none with allocator-tls-ca, since the
    # certificate that Agones's chart makes has no name.
    serverName: ""
    # A kubernetes.io/tls Secret that the allocator accepts from a client. It accepts its own if Agones's chart made
    # that (generateTLS). Otherwise, name another. Empty is for an allocator with disableMTLS.
    clientSecret: allocator-tls
  # A Secret that says who may PUT /demand. Each key is NAMESPACE, or NAMESPACE.MATCHMAKER, and holds bearer tokens for
  # that namespace: one on each line, of 16 characters or more. Changes need no restart. Empty means that nobody may.
  demandTokensSecret: ""
  # One port serves REST and gRPC.
  service:
    type: ClusterIP
    port: 443
    # A client that asks again keeps its place in line only at the same replica. Some load balancers need None.
    sessionAffinity: ClientIP
    annotations: {}
    loadBalancerSourceRanges: []
  # With networkPolicy.enabled, the NetworkPolicy peers that may call it. An empty list lets in anyone.
  allowFrom: []
  # The limit has room for 10,000 held connections with TLS. It stands in the players' path, so give it no CPU limit.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # More flags for `fleetscale gateway`. One that the chart also sets takes its place.
  extraArgs: []
  # The controller's env, envFrom and volumes don't apply here. Its scheduling and security settings do.
  env: []

# The record, which status, why, compare and the dashboard read. Each replica has its own, and a new one copies it from
# the others, so it outlasts upgrades and evictions with no volume.
history:
  # The most that its file may take.
  sizeMiB: 512
  # Adds a small pod that keeps a copy on a volume, so that the record outlasts the loss of every replica at once.
  # The controller never waits for that pod or its volume. Uninstalling leaves the claim.
  # It copies every 30 s. The leader makes the claim, history-NAME-0, and status and why report its faults.
  # While the claim is unbound, a new size or class replaces it. A bound one never shrinks. To change its class, delete it
  # and the keeper's pod, and a new one is filled from the replicas.
  persistence:
    enabled: false
    # Leave room for a file that has been set aside, beside the new one. It can grow if its StorageClass allows that.
    # On a volume smaller than sizeMiB, the keeper uses four fifths.
    size: 2Gi
    # Empty means the cluster's default.
    storageClassName: ""
  # If this is false, the commands get no answer and there is no readers' Role. Replicas still copy from each other.
  serve: true
  # RBAC subjects who may read it, as in {kind: Group, name: on-call}. That takes the right to forward a port to any pod
  # in the release's namespace, so give fleetscale a namespace of its own.
  readers: []

logFormat: json
# More flags for `fleetscale run`. One that the chart also sets takes its place.
extraArgs: []
# These four are as in a pod: for a proxy, say, or for SSL_CERT_FILE and the volume that holds it.
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

# Any user will do. Where the cluster picks one, as OpenShift does, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 512Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}

podDisruptionBudget:
  enabled: true

# For the Prometheus Operator: true, false, or auto, which means wherever it is installed. With no labels, they get those
# that the cluster's Prometheus selects by. `helm template` and Argo CD can't look those up, so give them there.
# Plain `helm template` also needs enabled: true. With watchNamespace and without readNodes, give the labels too.
# If you install the operator later, upgrade the release once.
serviceMonitor:
  enabled: auto
  # Keep it under 90s. A shorter one makes FleetscaleDown fire sooner.
  interval: 30s
  labels: {}
prometheusRule:
  enabled: auto
  labels: {}

# A ConfigMap that Grafana's sidecar picks up.
dashboard:
  enabled: false

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may read metrics, and that may call the webhook. An empty list lets in anyone.
  metricsFrom: []
  webhookFrom: []
  # Egress rules for callouts, beside DNS's ports 53 and 5353 and the API server's ports 443 and 6443.
  extraEgress: []
