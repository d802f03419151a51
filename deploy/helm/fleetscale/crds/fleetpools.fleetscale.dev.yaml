# Generated from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetpools.fleetscale.dev
spec:
  group: fleetscale.dev
  scope: Namespaced
  names:
    kind: FleetPool
    plural: fleetpools
    singular: fleetpool
    shortNames:
    - fsp
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Autoscalers
      type: integer
      jsonPath: .status.autoscalers
    - name: Servers
      type: integer
      jsonPath: .status.servers
    - name: Max
      type: integer
      jsonPath: .spec.maxServers
    - name: Headroom
      type: integer
      jsonPath: .status.headroom
    - name: Held
      type: string
      jsonPath: .status.conditions[?(@.type=="HeadroomReady")].reason
    - name: Short
      type: string
      jsonPath: .status.conditions[?(@.type=="Short")].status
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 1
    - name: Observed
      type: date
      jsonPath: .status.observedTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Lets fleets share spare room on their nodes, and one budget.
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              selector:
                description: The autoscalers of this namespace whose servers share nodes. {} selects them all.
                type: object
                properties:
                  matchLabels:
                    description: Labels that the object must have.
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    maxProperties: 100
                  matchExpressions:
                    description: Tests that its labels must pass.
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          description: The key of a label.
                          type: string
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        operator:
                          description: How the label is tested.
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          description: For In and NotIn.
                          type: array
                          items:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          maxItems: 100
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 100
              headroom:
                description: 'Room that is kept on the nodes for any of them. Default: `Auto`, held by placeholders.'
                type: object
                properties:
                  servers:
                    description: 'For how many more servers the nodes keep room: `Auto`, a percentage of the servers
                      that the fleets want, or a number up to 5,000. Room for a FleetDemand''s `expected` is added
                      one node''s boot ahead, and under `Auto` for Schedules too. 0 is none at all. It is never
                      more than maxServers leaves.'
                    default: Auto
                    maximum: 2147483647
                    pattern: ^(Auto|([1-9][0-9]?|100)%)$
                    x-kubernetes-int-or-string: true
                  method:
                    description: Placeholders are pods that any server preempts. A CapacityBuffer needs Karpenter's
                      feature gate of that name, or the Cluster Autoscaler's --capacity-buffer-controller-enabled
                      and --capacity-buffer-pod-injection-enabled. Switch the method on in the chart's headroom
                      values.
                    type: string
                    default: Placeholders
                    enum:
                    - Placeholders
                    - CapacityBuffer
                  priorityClassName:
                    description: The placeholders' PriorityClass, by default the chart's. Its priority must be below
                      the servers', and not below -10, under which the Cluster Autoscaler adds no node.
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  image:
                    description: The placeholders' image, by default pause. It must only wait, and its USER must
                      be a number other than 0.
                    type: string
                    maxLength: 500
                    minLength: 1
                x-kubernetes-validations:
                - fieldPath: .servers
                  message: servers must be Auto, a number from 0 to 5000, or a percentage from 1% to 100%
                  rule: type(self.servers) != int || self.servers >= 0 && self.servers <= 5000
                default:
                  servers: Auto
                  method: Placeholders
              maxServers:
                description: The most servers of all the pool's fleets together. Servers in use are kept even above
                  it. Those for players who wait come next, and spare ones last.
                type: integer
                maximum: 2147483647
                minimum: 1
              repack:
                description: Replace the idle servers that alone keep a node alive.
                type: boolean
                default: false
            required:
            - selector
            description: Who is in the pool, and what they share.
          status:
            type: object
            properties:
              observedGeneration:
                description: The generation that this status describes.
                type: integer
              autoscalers:
                description: How many are in the pool.
                type: integer
              servers:
                description: Their servers, as they count towards maxServers.
                type: integer
              inUse:
                description: Of those, the ones that no scale-down may take.
                type: integer
              headroom:
                description: For how many more servers the nodes should have room.
                type: integer
              headroomPlanned:
                description: Of that, the part for Schedules and expected requests.
                type: integer
              headroomReady:
                description: How many placeholders are on a node.
                type: integer
              reason:
                description: The arithmetic of the headroom.
                type: string
              short:
                description: Who has fewer servers than it wants; the worst 20.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The autoscaler.
                      type: string
                    lacks:
                      description: How many servers it has fewer than it wants.
                      type: integer
                    reason:
                      description: MaxServers, or NoRoom if its servers get no node.
                      type: string
                  required:
                  - name
                  - lacks
                  - reason
              learned:
                description: What Auto has learned.
                type: object
                properties:
                  nodeStartupSeconds:
                    description: How long a new node takes to come.
                    type: number
                    maximum: 1000000000.0
                    minimum: 1
                  nodeStartups:
                    description: How many waits that figure rests on, up to 10.
                    type: integer
                    default: 0
                    minimum: 0
                  variability:
                    description: How much the servers in use vary, against pure chance.
                    type: number
                    maximum: 1000000000.0
                    minimum: 0
                  observedSeconds:
                    description: How much time that figure rests on. The first guess counts as an hour.
                    type: number
                    maximum: 1000000000.0
                    minimum: 1
                  noRoomSeconds:
                    description: How much longer players have waited for nodes than their target allows.
                    type: number
                    maximum: 1000000000.0
                    minimum: 0
                required:
                - nodeStartupSeconds
                - variability
                - observedSeconds
              conditions:
                description: Active, Short, Conflict, HeadroomReady, Repacking.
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
              - type: Active
                status: Unknown
                reason: NotSeen
                message: No controller has reported on it. If that lasts, check the chart's watchNamespace and selector.
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 63
          message: the name must be at most 63 characters long, because it becomes a label's value
