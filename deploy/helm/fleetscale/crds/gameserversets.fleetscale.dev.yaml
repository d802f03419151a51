# Generated from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gameserversets.fleetscale.dev
spec:
  group: fleetscale.dev
  scope: Namespaced
  names:
    kind: GameServerSet
    plural: gameserversets
    singular: gameserverset
    shortNames:
    - fss
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Desired
      type: integer
      jsonPath: .spec.replicas
    - name: Current
      type: integer
      jsonPath: .status.replicas
    - name: Allocated
      type: integer
      jsonPath: .status.allocatedReplicas
    - name: Ready
      type: integer
      jsonPath: .status.readyReplicas
    - name: Updated
      type: integer
      jsonPath: .status.updatedReplicas
    - name: Release
      type: string
      jsonPath: .status.release.phase
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="AbleToCreate")].reason
    - name: Observed
      type: date
      jsonPath: .status.observedTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A fleet of Agones GameServers or pods that are removed in an order of your choosing, and released
          in batches.
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              replicas:
                description: How many servers. Leave it out under an autoscaler.
                type: integer
                default: 0
                maximum: 2147483647
                minimum: 0
              serverKind:
                description: Agones GameServers, or plain pods. It can't be changed.
                type: string
                default: GameServer
                enum:
                - GameServer
                - Pod
                x-kubernetes-validations:
                - message: serverKind can't be changed; create another set
                  rule: self == oldSelf
              scheduling:
                description: Packed fills nodes, and empties them one at a time. For pods it adds a preferred pod
                  affinity, unless the template has an affinity.
                type: string
                default: Packed
                enum:
                - Packed
                - Distributed
              priorities:
                description: Ranks servers by free capacity.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: Whether key names a counter or a list.
                      type: string
                      enum:
                      - Counter
                      - List
                    key:
                      description: Its name.
                      type: string
                      maxLength: 317
                      minLength: 1
                    order:
                      description: Ascending removes the server with the least free capacity first.
                      type: string
                      default: Ascending
                      enum:
                      - Ascending
                      - Descending
                  required:
                  - type
                  - key
                maxItems: 100
              allocationOverflow:
                description: Marks for Allocated servers beyond replicas, as in a Fleet. In a release, old Allocated
                  servers get them once the trial is over, as far as the batch goes.
                type: object
                properties:
                  labels:
                    description: Labels to put on the server.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    maxProperties: 200
                  annotations:
                    description: Annotations to put on the server.
                    type: object
                    additionalProperties:
                      type: string
                    maxProperties: 200
                x-kubernetes-validations:
                - fieldPath: .labels
                  message: each key of labels must be [prefix/]name, with a name of at most 63 letters, digits and
                    inner - _ .
                  rule: '!has(self.labels) || self.labels.all(key, size(key) <= 317 && key.matches(''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))'
                - fieldPath: .annotations
                  message: each key of annotations must be [prefix/]name, with a name of at most 63 letters, digits
                    and inner - _ .
                  rule: '!has(self.annotations) || self.annotations.all(key, size(key) <= 317 && key.matches(''(?i)^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))'
              strategy:
                description: How a new template is released.
                type: object
                properties:
                  type:
                    description: 'RollingUpdate starts new servers first. Recreate removes the old idle ones first,
                      and so gives up the buffer; it has no trial, and if it stalls, the last good revision refills
                      all but one place. InPlace gives idle pods their new images, labels and annotations without
                      rescheduling, after any drain gates: maxUnavailable at a time, and one until the revision
                      has been Ready. It needs serverKind Pod, and replaces a pod that differs otherwise, is not
                      Ready, or has a restartPolicy other than Always.'
                    type: string
                    default: RollingUpdate
                    enum:
                    - RollingUpdate
                    - Recreate
                    - InPlace
                  rollingUpdate:
                    description: The pace of a RollingUpdate.
                    type: object
                    properties:
                      maxSurge:
                        description: Servers allowed above replicas. A percentage is of replicas, rounded up.
                        default: 25%
                        maximum: 2147483647
                        pattern: ^(100|[1-9]?[0-9])%$
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        description: How far Ready servers may fall short. A percentage is of Ready servers, rounded
                          down. While only new servers are taken, those that start in their place count as Ready.
                        default: 25%
                        maximum: 2147483647
                        pattern: ^(100|[1-9]?[0-9])%$
                        x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - fieldPath: .maxSurge
                      message: maxSurge must be a percentage from 0% to 100%, or a number of at least 0 that is
                        not quoted
                      rule: '!has(self.maxSurge) || (type(self.maxSurge) == int ? self.maxSurge >= 0 : self.maxSurge.endsWith(''%''))'
                    - fieldPath: .maxUnavailable
                      message: maxUnavailable must be a percentage from 0% to 100%, or a number of at least 0 that
                        is not quoted
                      rule: '!has(self.maxUnavailable) || (type(self.maxUnavailable) == int ? self.maxUnavailable
                        >= 0 : self.maxUnavailable.endsWith(''%''))'
                    - fieldPath: .maxSurge
                      message: maxSurge and maxUnavailable can't both be 0
                      rule: '!(string(self.maxSurge) in [''0'', ''0%''] && string(self.maxUnavailable) in [''0'',
                        ''0%''])'
                    default:
                      maxSurge: 25%
                      maxUnavailable: 25%
                  batches:
                    description: Shares of the servers at which a release can pause. They are cumulative, and a
                      last one of 100% is implied. The spare servers are shared in the same ratio, and each revision
                      keeps at least one.
                    type: array
                    items:
                      type: object
                      properties:
                        replicas:
                          description: Servers on the new template by the end of this batch, in total. A percentage
                            is of replicas, rounded up.
                          maximum: 2147483647
                          pattern: ^(100|[1-9]?[0-9])%$
                          x-kubernetes-int-or-string: true
                        pause:
                          description: A wait once this batch is ready. {} waits for approval.
                          type: object
                          properties:
                            seconds:
                              description: How long. If absent, until approved.
                              type: integer
                              maximum: 2147483647
                              minimum: 0
                      required:
                      - replicas
                      x-kubernetes-validations:
                      - fieldPath: .replicas
                        message: replicas must be a percentage from 1% to 100%, or a number of at least 1 that is
                          not quoted
                        rule: '!has(self.replicas) || (type(self.replicas) == int ? self.replicas >= 1 : self.replicas.endsWith(''%'')
                          && self.replicas != ''0%'')'
                    maxItems: 20
                  failureThreshold:
                    description: A batch is ready once all but this many of its servers, and at least one, are Ready,
                      Reserved or Allocated. A percentage is of new servers, rounded up.
                    default: 0
                    maximum: 2147483647
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  progressDeadlineSeconds:
                    description: A new template with no Ready server after this is reported as Stalled. It goes
                      on if one gets Ready. An empty set tries a template on one server, and aborts one that the
                      kubelet shows can't start.
                    type: integer
                    default: 600
                    maximum: 2147483647
                    minimum: 1
                  abortOn:
                    description: When the set goes back to the last good revision.
                    type: object
                    properties:
                      enabled:
                        description: If false, only `fleetscale release abort` aborts a release.
                        type: boolean
                        default: true
                      brokenPercent:
                        description: Abort when this share of the new revision's matches break or are cut short,
                          oldest first, and more than chance would explain beside the old revision's. It takes at
                          least 3.
                        type: integer
                        default: 25
                        maximum: 100
                        minimum: 1
                      trial:
                        description: 'How long the new servers in use take to grow from 4 to all, by the age of
                          their matches. If absent, one usual match, and at most 30m. 0s is no trial. 10s counts
                          as absent, since earlier versions wrote it into every set: write 0m10s.'
                        type: string
                        maxLength: 40
                      window:
                        description: How long a revision can still be aborted once every idle server has it and
                          matches have proven it. 0s ends the watch with the release.
                        type: string
                        default: 30m
                        maxLength: 40
                      prometheus:
                        description: A query that must pass. Without a full answer, a release pauses.
                        type: object
                        properties:
                          url:
                            description: An http or https address.
                            type: string
                            maxLength: 4096
                          service:
                            description: A Service, in place of url. With caBundle, it is https.
                            type: object
                            properties:
                              name:
                                description: The Service's name.
                                type: string
                                maxLength: 63
                                minLength: 1
                              namespace:
                                description: Its namespace.
                                type: string
                                maxLength: 63
                              path:
                                description: The path to ask for.
                                type: string
                                maxLength: 2048
                              port:
                                description: Its port.
                                type: integer
                                default: 8000
                                maximum: 65535
                                minimum: 1
                            required:
                            - name
                            - namespace
                          caBundle:
                            description: The certificates to trust, as PEM in base64. An intermediate needs no root.
                            type: string
                          timeoutSeconds:
                            description: The deadline for the whole reply.
                            type: integer
                            default: 15
                            maximum: 60
                            minimum: 1
                          query:
                            description: PromQL that gives exactly one number. $revision stands for the hash of
                              the new revision.
                            type: string
                            maxLength: 8192
                            minLength: 1
                          secretName:
                            description: 'A Secret in this namespace with a token, a username and a password, or
                              the keys of headers. It must have the label fleetscale.dev/credentials: "true".'
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          headers:
                            description: Up to 16 headers, such as a tenant's. Authorization must come from the
                              Secret, and Host is refused.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  description: The header's name, such as X-Scope-OrgID.
                                  type: string
                                  maxLength: 128
                                  pattern: ^[-A-Za-z0-9_.]+$
                                value:
                                  description: Its value, if that is no secret.
                                  type: string
                                  maxLength: 4096
                                  pattern: ^[ -~]*$
                                secretKey:
                                  description: In place of value, the key that holds it in the Secret of secretName.
                                  type: string
                                  maxLength: 253
                                  pattern: ^[-A-Za-z0-9_.]+$
                              required:
                              - name
                            maxItems: 16
                          above:
                            description: A result above this aborts the release.
                            type: number
                            minimum: 0
                        required:
                        - query
                        - above
                        x-kubernetes-validations:
                        - fieldPath: .url
                          message: set exactly one of url and service
                          rule: has(self.url) != has(self.service)
                    x-kubernetes-validations:
                    - fieldPath: .trial
                      message: trial must be a duration of at least 0s, such as 90s, 45m or 1h30m; a day is 24h
                      rule: '!has(self.trial) || (size(self.trial) > 0 && self.trial.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                        && duration(self.trial) >= duration(''0s''))'
                    - fieldPath: .window
                      message: window must be a duration of at least 0s, such as 90s, 45m or 1h30m; a day is 24h
                      rule: '!has(self.window) || (size(self.window) > 0 && self.window.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                        && duration(self.window) >= duration(''0s''))'
                    default:
                      enabled: true
                      brokenPercent: 25
                      window: 30m
                x-kubernetes-validations:
                - fieldPath: .failureThreshold
                  message: failureThreshold must be a percentage from 0% to 100%, or a number of at least 0 that
                    is not quoted
                  rule: '!has(self.failureThreshold) || (type(self.failureThreshold) == int ? self.failureThreshold
                    >= 0 : self.failureThreshold.endsWith(''%''))'
                - fieldPath: .batches
                  message: batches are cumulative, so none may be smaller than an earlier one
                  rule: '!has(self.batches) || (self.batches.map(b, type(b.replicas) == int, int(b.replicas)).isSorted()
                    && self.batches.map(b, type(b.replicas) == string, size(b.replicas)).isSorted() && [2, 3].all(n,
                    self.batches.map(b, type(b.replicas) == string && size(b.replicas) == n, b.replicas).isSorted()))'
                default:
                  type: RollingUpdate
                  rollingUpdate:
                    maxSurge: 25%
                    maxUnavailable: 25%
                  failureThreshold: 0
                  progressDeadlineSeconds: 600
                  abortOn:
                    enabled: true
                    brokenPercent: 25
                    window: 30m
              template:
                description: What each server is made from.
                type: object
                properties:
                  metadata:
                    description: Each server's labels and annotations.
                    type: object
                    properties:
                      labels:
                        description: Labels to put on the server.
                        type: object
                        additionalProperties:
                          type: string
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        maxProperties: 200
                      annotations:
                        description: Annotations to put on the server.
                        type: object
                        additionalProperties:
                          type: string
                        maxProperties: 200
                    x-kubernetes-validations:
                    - fieldPath: .labels
                      message: each key of labels must be [prefix/]name, with a name of at most 63 letters, digits
                        and inner - _ .
                      rule: '!has(self.labels) || self.labels.all(key, size(key) <= 317 && key.matches(''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))'
                    - fieldPath: .annotations
                      message: each key of annotations must be [prefix/]name, with a name of at most 63 letters,
                        digits and inner - _ .
                      rule: '!has(self.annotations) || self.annotations.all(key, size(key) <= 317 && key.matches(''(?i)^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$''))'
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: An Agones GameServer's spec, or a pod's. It is checked when a server is created.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
              scaleDown:
                description: Which servers go first.
                type: object
                properties:
                  order:
                    description: What ranks Ready servers, most important first. DeletionCost takes the lowest deletion-cost
                      annotation. Packing, on a Packed set, takes the nodes that have only this set's idle servers,
                      then the emptiest. Priorities goes by spec.priorities. What is left out plays no part.
                    type: array
                    default:
                    - DeletionCost
                    - Packing
                    - Priorities
                    items:
                      type: string
                      enum:
                      - DeletionCost
                      - Packing
                      - Priorities
                    maxItems: 3
                x-kubernetes-validations:
                - fieldPath: .order
                  message: order must not name a criterion twice
                  rule: '!has(self.order) || self.order.all(a, self.order.exists_one(b, a == b))'
                default:
                  order:
                  - DeletionCost
                  - Packing
                  - Priorities
              drain:
                description: Lets a Ready server prepare before it is removed.
                type: object
                properties:
                  gates:
                    description: 'A server opens NAME with the annotation gate-NAME: "true".'
                    type: array
                    items:
                      type: string
                      maxLength: 54
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                    maxItems: 20
                    minItems: 1
                  timeoutSeconds:
                    description: The server goes after this time, whether or not its gates are open.
                    type: integer
                    default: 300
                    maximum: 2147483647
                    minimum: 0
                required:
                - gates
              leaveNodesWith:
                description: A node with any of these taints or labels is leaving. Its autoscaler may name more.
                type: object
                properties:
                  taints:
                    description: Each is KEY, for any value, or KEY=VALUE.
                    type: array
                    items:
                      type: string
                      maxLength: 381
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?(=([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?)?$
                    maxItems: 20
                  labels:
                    description: Each is KEY or KEY=VALUE. The template's node affinity has to keep new servers
                      off such nodes.
                    type: array
                    items:
                      type: string
                      maxLength: 381
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?(=([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?)?$
                    maxItems: 20
              burst:
                description: The most servers to create, and the most to remove, in one round of comparing the set
                  with its servers.
                type: integer
                default: 64
                maximum: 1000
                minimum: 1
              adoptFrom:
                description: Takes a Fleet's live servers, and winds it down.
                type: object
                properties:
                  fleet:
                    description: An Agones Fleet in the set's namespace.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                required:
                - fleet
              handBackTo:
                description: Gives the servers to a Fleet, and winds the set down.
                type: object
                properties:
                  fleet:
                    description: An Agones Fleet in the set's namespace.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                required:
                - fleet
            required:
            - template
            x-kubernetes-validations:
            - fieldPath: .adoptFrom
              message: adoptFrom and handBackTo can't both be set
              rule: '!(has(self.adoptFrom) && has(self.handBackTo))'
            - fieldPath: .serverKind
              message: adoptFrom and handBackTo need serverKind GameServer, which is what a Fleet has
              rule: '!(has(self.adoptFrom) || has(self.handBackTo)) || self.serverKind == ''GameServer'''
            - fieldPath: .strategy.type
              message: 'InPlace needs serverKind Pod: Agones marks a server Unhealthy when its container restarts'
              rule: self.strategy.type != 'InPlace' || self.serverKind == 'Pod'
            description: The servers wanted.
          status:
            type: object
            properties:
              observedGeneration:
                description: The generation that this status describes.
                type: integer
              replicas:
                description: Servers that exist and are not shutting down.
                type: integer
              readyReplicas:
                description: Ready servers.
                type: integer
              reservedReplicas:
                description: Reserved servers.
                type: integer
              allocatedReplicas:
                description: Allocated servers.
                type: integer
              shutdownReplicas:
                description: Servers that are shutting down.
                type: integer
              updatedReplicas:
                description: Servers made from today's template.
                type: integer
              updatedReadyReplicas:
                description: Of those, the Ready, Reserved and Allocated.
                type: integer
              counters:
                description: Totals of each counter.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    count:
                      description: In use, on all servers.
                      type: integer
                      default: 0
                      minimum: 0
                    capacity:
                      description: Capacity of all servers.
                      type: integer
                      default: 0
                      minimum: 0
                    allocatedCount:
                      description: In use, on Allocated servers.
                      type: integer
                      default: 0
                      minimum: 0
                    allocatedCapacity:
                      description: Capacity of Allocated servers.
                      type: integer
                      default: 0
                      minimum: 0
              lists:
                description: Totals of each list.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    count:
                      description: In use, on all servers.
                      type: integer
                      default: 0
                      minimum: 0
                    capacity:
                      description: Capacity of all servers.
                      type: integer
                      default: 0
                      minimum: 0
                    allocatedCount:
                      description: In use, on Allocated servers.
                      type: integer
                      default: 0
                      minimum: 0
                    allocatedCapacity:
                      description: Capacity of Allocated servers.
                      type: integer
                      default: 0
                      minimum: 0
              players:
                description: Totals of Agones's player tracking.
                type: object
                properties:
                  count:
                    description: Players connected.
                    type: integer
                  capacity:
                    description: Room for players.
                    type: integer
                required:
                - count
                - capacity
              cordoned:
                description: How many servers are cordoned, by reason.
                type: object
                additionalProperties:
                  type: integer
              selector:
                description: A label selector for the set's servers.
                type: string
              fleetLabel:
                description: The value of agones.dev/fleet on the servers that it starts.
                type: string
              adoptedFrom:
                description: The Fleet whose adoption has finished.
                type: string
              release:
                description: The release of today's template.
                type: object
                properties:
                  number:
                    description: Counts changes of the template.
                    type: integer
                    default: 0
                  revision:
                    description: The hash of the template being released.
                    type: string
                    default: ''
                  fromRevision:
                    description: What servers outside the release's share are made from.
                    type: string
                    default: ''
                  lastGoodRevision:
                    description: The last one that was released in full, and proven by matches.
                    type: string
                    default: ''
                  previousRevision:
                    description: The one before that.
                    type: string
                    default: ''
                  proven:
                    description: Whether the revision has produced a Ready server.
                    type: boolean
                    default: false
                  skipBatches:
                    description: Whether this release goes straight to 100%.
                    type: boolean
                    default: true
                  alreadyUpdated:
                    description: In an undo in batches, servers that needed no change.
                    type: integer
                    default: 0
                  batch:
                    description: The batch in progress, from 1.
                    type: integer
                    default: 1
                  batches:
                    description: How many batches there are.
                    type: integer
                    default: 1
                  startedAt:
                    description: When the template changed.
                    type: string
                    format: date-time
                  batchReadyAt:
                    description: When this batch first became ready.
                    type: string
                    format: date-time
                  phase:
                    description: 'Verifying: no new server has been Ready yet. Stalled: the same, after progressDeadlineSeconds.
                      Progressing: the trial or a batch is under way. Paused: a batch waits for its time or for
                      approval, or see pausedBy. Finishing: every idle server is new, and old matches still run.
                      Complete: every server is new, but see awaitsMatches. Aborted: the set serves the last good
                      revision.'
                    type: string
                    default: Complete
                    enum:
                    - Complete
                    - Verifying
                    - Stalled
                    - Progressing
                    - Paused
                    - Finishing
                    - Aborted
                  message:
                    description: Where the release stands and what it waits for, for people.
                    type: string
                    default: ''
                  onTrial:
                    description: The new servers in use are limited by their matches' age.
                    type: boolean
                  trialSince:
                    description: When the trial had its first Ready server.
                    type: string
                    format: date-time
                  trialLimit:
                    description: How many new servers may be in use for now.
                    type: integer
                  trialGaveWay:
                    description: The limit is lifted, as requests want only new servers.
                    type: boolean
                  pausedUntil:
                    description: When a batch's timed pause ends.
                    type: string
                    format: date-time
                  gateFault:
                    description: Why the Prometheus gate has no full answer.
                    type: string
                  pausedBy:
                    description: What keeps it from going further.
                    type: string
                    enum:
                    - Request
                    - Prometheus
                  pausedPercent:
                    description: The new revision's share of the spare servers until then.
                    type: integer
                  exempt:
                    description: It returns to an earlier revision, so abortOn does not apply.
                    type: boolean
                  awaitsMatches:
                    description: It is released, but no matches have proven it yet. Until they do, it can be aborted.
                    type: boolean
                  watchedUntil:
                    description: When abortOn stops applying, unless it awaitsMatches.
                    type: string
                    format: date-time
                  abortedAt:
                    description: When it was aborted.
                    type: string
                    format: date-time
                  abortReason:
                    description: Why it was aborted.
                    type: string
                    enum:
                    - ServersBroke
                    - MatchesCutShort
                    - FailedToStart
                    - Prometheus
                    - Requested
                  quarantined:
                    description: Aborted revisions, whose servers take no new players.
                    type: array
                    items:
                      type: string
                  awaitsReplacements:
                    description: The aborted servers stay open while good ones start.
                    type: boolean
              outcomes:
                description: How a release's matches have ended, and their usual length.
                type: object
                properties:
                  release:
                    description: The number of the release that they belong to.
                    type: integer
                    default: 0
                  new:
                    description: Of the revision under watch. Absent between releases.
                    type: object
                    properties:
                      revision:
                        description: The revision whose matches these are.
                        type: string
                      inUse:
                        description: Matches that run now.
                        type: integer
                        default: 0
                      ended:
                        description: Matches that ended without breaking, however soon.
                        type: integer
                        default: 0
                      broken:
                        description: Matches whose game crashed, hung or became Unhealthy, other than with its node.
                        type: integer
                        default: 0
                      unknown:
                        description: Matches that were lost with their node, were deleted, or ended unwatched.
                        type: integer
                        default: 0
                      byAge:
                        description: The same by age, without empty bands and the matches that ended unwatched.
                        type: array
                        items:
                          type: object
                          properties:
                            fromSeconds:
                              description: The least age in this band.
                              type: integer
                              default: 0
                            toSeconds:
                              description: The age at which the next band begins. The last has none.
                              type: integer
                            inUse:
                              description: Matches that run, and are this old now.
                              type: integer
                              default: 0
                            ended:
                              description: Matches that ended without breaking at this age.
                              type: integer
                              default: 0
                            broken:
                              description: Matches that were reported broken at this age.
                              type: integer
                              default: 0
                            unknown:
                              description: Matches that were lost with their node, or deleted, at this age.
                              type: integer
                              default: 0
                      oldestStartedAt:
                        description: When the oldest match that still runs began.
                        type: string
                        format: date-time
                      longestSeconds:
                        description: The length of the longest match that has ended.
                        type: integer
                  old:
                    description: Of the revision that it is compared with, before and during the release.
                    type: object
                    properties:
                      revision:
                        description: The revision whose matches these are.
                        type: string
                      inUse:
                        description: Matches that run now.
                        type: integer
                        default: 0
                      ended:
                        description: Matches that ended without breaking, however soon.
                        type: integer
                        default: 0
                      broken:
                        description: Matches whose game crashed, hung or became Unhealthy, other than with its node.
                        type: integer
                        default: 0
                      unknown:
                        description: Matches that were lost with their node, were deleted, or ended unwatched.
                        type: integer
                        default: 0
                      byAge:
                        description: The same by age, without empty bands and the matches that ended unwatched.
                        type: array
                        items:
                          type: object
                          properties:
                            fromSeconds:
                              description: The least age in this band.
                              type: integer
                              default: 0
                            toSeconds:
                              description: The age at which the next band begins. The last has none.
                              type: integer
                            inUse:
                              description: Matches that run, and are this old now.
                              type: integer
                              default: 0
                            ended:
                              description: Matches that ended without breaking at this age.
                              type: integer
                              default: 0
                            broken:
                              description: Matches that were reported broken at this age.
                              type: integer
                              default: 0
                            unknown:
                              description: Matches that were lost with their node, or deleted, at this age.
                              type: integer
                              default: 0
                      oldestStartedAt:
                        description: When the oldest match that still runs began.
                        type: string
                        format: date-time
                      longestSeconds:
                        description: The length of the longest match that has ended.
                        type: integer
                  usualSeconds:
                    description: The median length of a match, once it is known.
                    type: integer
                  saved:
                    description: What a restarted controller needs to go on. Its form may change.
                    type: string
              spareWhileMoving:
                description: In a hand-back, the idle servers to keep until the Fleet has its own.
                type: integer
              conditions:
                description: AbleToCreate, Released, and any of Adopted, HandedBack, SafeToDelete, TemplateValid,
                  Degraded and MissingPermission.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, in one word that programs can rely on.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                      default: ''
                    lastTransitionTime:
                      description: When status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedTime:
                description: When a controller last worked this status out.
                type: string
                format: date-time
              refreshSeconds:
                description: How often that is renewed, if less than once a minute.
                type: integer
            description: What the controller last saw and did.
            default:
              conditions:
              - type: AbleToCreate
                status: Unknown
                reason: NotSeen
                message: No controller has reported on it. If that lasts, check the chart's watchNamespace and selector.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name must be at most 63 characters long, because it becomes a label's value
