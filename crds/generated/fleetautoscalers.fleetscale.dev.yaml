# Generated from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetautoscalers.fleetscale.dev
spec:
  group: fleetscale.dev
  scope: Namespaced
  names:
    kind: FleetAutoscaler
    plural: fleetautoscalers
    singular: fleetautoscaler
    shortNames:
    - fsa
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Target
      type: string
      jsonPath: .status.target
    - name: Policy
      type: string
      jsonPath: .spec.policy.type
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Current
      type: integer
      jsonPath: .status.currentReplicas
    - name: Desired
      type: integer
      jsonPath: .status.desiredReplicas
    - name: Limited
      type: boolean
      jsonPath: .status.scalingLimited
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="AbleToScale")].reason
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Keeps enough game servers warm that players never wait, and no more.
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              fleetName:
                description: The Agones Fleet to scale, in this namespace.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
              scaleTargetRef:
                description: What to scale, in place of fleetName.
                type: object
                properties:
                  apiVersion:
                    description: agones.dev/v1 or fleetscale.dev/v1.
                    type: string
                    maxLength: 317
                    minLength: 1
                  kind:
                    description: Fleet or GameServerSet.
                    type: string
                    maxLength: 63
                    minLength: 1
                  name:
                    description: Its name in this namespace.
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                required:
                - apiVersion
                - kind
                - name
              mode:
                description: Advise decides and reports, but never writes to the target.
                type: string
                default: Apply
                enum:
                - Apply
                - Advise
              policy:
                description: How the size is decided.
                type: object
                properties:
                  type:
                    description: Which of the blocks beside it decides.
                    type: string
                    enum:
                    - Buffer
                    - Counter
                    - List
                  buffer:
                    description: Keeps whole servers spare.
                    type: object
                    properties:
                      bufferSize:
                        description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare plus
                          allocated.'
                        maxLength: 16
                        maximum: 2147483647
                        x-kubernetes-int-or-string: true
                      minBuffer:
                        description: The least that a percent buffer keeps spare.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      maxBuffer:
                        description: The most that a percent buffer keeps spare.
                        type: integer
                        maximum: 2147483647
                        minimum: 1
                      minReplicas:
                        description: The fewest servers.
                        type: integer
                        default: 0
                        maximum: 2147483647
                        minimum: 0
                      maxReplicas:
                        description: The most servers.
                        type: integer
                        maximum: 2147483647
                        minimum: 1
                    required:
                    - bufferSize
                    - maxReplicas
                  counter:
                    description: Keeps room spare in a counter.
                    type: object
                    properties:
                      bufferSize:
                        description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare plus
                          allocated.'
                        maxLength: 16
                        maximum: 2147483647
                        x-kubernetes-int-or-string: true
                      minBuffer:
                        description: The least that a percent buffer keeps spare.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      maxBuffer:
                        description: The most that a percent buffer keeps spare.
                        type: integer
                        maximum: 2147483647
                        minimum: 1
                      key:
                        description: Its name in the server template.
                        type: string
                        maxLength: 317
                        minLength: 1
                      minCapacity:
                        description: The least total capacity of the fleet.
                        type: integer
                        default: 0
                        minimum: 0
                        format: int64
                      maxCapacity:
                        description: The most total capacity. Outranks the buffer and minCapacity.
                        type: integer
                        minimum: 1
                        format: int64
                    required:
                    - bufferSize
                    - key
                    - maxCapacity
                  list:
                    description: Keeps room spare in a list.
                    type: object
                    properties:
                      bufferSize:
                        description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare plus
                          allocated.'
                        maxLength: 16
                        maximum: 2147483647
                        x-kubernetes-int-or-string: true
                      minBuffer:
                        description: The least that a percent buffer keeps spare.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      maxBuffer:
                        description: The most that a percent buffer keeps spare.
                        type: integer
                        maximum: 2147483647
                        minimum: 1
                      key:
                        description: Its name in the server template.
                        type: string
                        maxLength: 317
                        minLength: 1
                      minCapacity:
                        description: The least total capacity of the fleet.
                        type: integer
                        default: 0
                        minimum: 0
                        format: int64
                      maxCapacity:
                        description: The most total capacity. Outranks the buffer and minCapacity.
                        type: integer
                        minimum: 1
                        format: int64
                    required:
                    - bufferSize
                    - key
                    - maxCapacity
                required:
                - type
                x-kubernetes-validations:
                - fieldPath: .buffer
                  message: type Buffer needs a buffer block
                  rule: self.type != 'Buffer' || has(self.buffer)
                - fieldPath: .buffer.bufferSize
                  message: bufferSize must be at least 1
                  rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int) ||
                    self.buffer.bufferSize >= 1)
                - fieldPath: .buffer.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int || self.buffer.bufferSize.matches('^[+]?0{0,8}[1-9][0-9]?%$'))
                - fieldPath: .buffer.minReplicas
                  message: minReplicas must not be above maxReplicas
                  rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minReplicas) || !has(self.buffer.maxReplicas)
                    || self.buffer.minReplicas <= self.buffer.maxReplicas)
                - fieldPath: .buffer.minBuffer
                  message: minBuffer must not be above maxBuffer
                  rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minBuffer) || !has(self.buffer.maxBuffer)
                    || self.buffer.minBuffer <= self.buffer.maxBuffer)
                - fieldPath: .buffer.maxReplicas
                  message: maxReplicas must be at least bufferSize
                  rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int) ||
                    self.buffer.maxReplicas >= self.buffer.bufferSize)
                - fieldPath: .buffer.minReplicas
                  message: minReplicas must be 0 or at least bufferSize
                  rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int) ||
                    self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                - fieldPath: .buffer.minReplicas
                  message: a percentage of nothing is nothing, so set minReplicas or minBuffer to at least 1
                  rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int || !self.buffer.bufferSize.endsWith('%')
                    || self.buffer.minReplicas >= 1 || (has(self.buffer.minBuffer) && self.buffer.minBuffer >= 1))
                - fieldPath: .counter
                  message: type Counter needs a counter block
                  rule: self.type != 'Counter' || has(self.counter)
                - fieldPath: .counter.bufferSize
                  message: bufferSize must be at least 1
                  rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) == int)
                    || self.counter.bufferSize >= 1)
                - fieldPath: .counter.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) == int ||
                    self.counter.bufferSize.matches('^[+]?0{0,8}[1-9][0-9]?%$'))
                - fieldPath: .counter.minCapacity
                  message: minCapacity must not be above maxCapacity
                  rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity) || !has(self.counter.maxCapacity)
                    || self.counter.minCapacity <= self.counter.maxCapacity)
                - fieldPath: .counter.minBuffer
                  message: minBuffer must not be above maxBuffer
                  rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer) || !has(self.counter.maxBuffer)
                    || self.counter.minBuffer <= self.counter.maxBuffer)
                - fieldPath: .counter.maxCapacity
                  message: maxCapacity must be at least bufferSize
                  rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) == int)
                    || self.counter.maxCapacity >= self.counter.bufferSize)
                - fieldPath: .counter.minCapacity
                  message: minCapacity must be 0 or at least bufferSize
                  rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) == int)
                    || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                - fieldPath: .counter.minCapacity
                  message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least 1
                  rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) == int ||
                    !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >= 1 || (has(self.counter.minBuffer)
                    && self.counter.minBuffer >= 1))
                - fieldPath: .list
                  message: type List needs a list block
                  rule: self.type != 'List' || has(self.list)
                - fieldPath: .list.bufferSize
                  message: bufferSize must be at least 1
                  rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) || self.list.bufferSize
                    >= 1)
                - fieldPath: .list.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || self.list.bufferSize.matches('^[+]?0{0,8}[1-9][0-9]?%$'))
                - fieldPath: .list.minCapacity
                  message: minCapacity must not be above maxCapacity
                  rule: self.type != 'List' || !has(self.list) || (!has(self.list.minCapacity) || !has(self.list.maxCapacity)
                    || self.list.minCapacity <= self.list.maxCapacity)
                - fieldPath: .list.minBuffer
                  message: minBuffer must not be above maxBuffer
                  rule: self.type != 'List' || !has(self.list) || (!has(self.list.minBuffer) || !has(self.list.maxBuffer)
                    || self.list.minBuffer <= self.list.maxBuffer)
                - fieldPath: .list.maxCapacity
                  message: maxCapacity must be at least bufferSize
                  rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) || self.list.maxCapacity
                    >= self.list.bufferSize)
                - fieldPath: .list.minCapacity
                  message: minCapacity must be 0 or at least bufferSize
                  rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) || self.list.minCapacity
                    == 0 || self.list.minCapacity >= self.list.bufferSize)
                - fieldPath: .list.minCapacity
                  message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least 1
                  rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || !self.list.bufferSize.endsWith('%')
                    || self.list.minCapacity >= 1 || (has(self.list.minBuffer) && self.list.minBuffer >= 1))
              sync:
                description: When to shrink. Growth never waits for a tick.
                type: object
                properties:
                  type:
                    description: How ticks are timed.
                    type: string
                    default: FixedInterval
                    enum:
                    - FixedInterval
                  fixedInterval:
                    description: The tick's period.
                    type: object
                    properties:
                      seconds:
                        description: Seconds between ticks. 0 means the default.
                        type: integer
                        default: 30
                        maximum: 2147483647
                        minimum: 0
                    default:
                      seconds: 30
                default:
                  type: FixedInterval
                  fixedInterval:
                    seconds: 30
              minReplicas:
                description: A floor on any policy's answer.
                type: integer
                maximum: 2147483647
                minimum: 0
              maxReplicas:
                description: A cap on any policy's answer.
                type: integer
                maximum: 2147483647
                minimum: 0
              scaleDown:
                description: Which servers are spared.
                type: object
                properties:
                  protectOccupied:
                    description: Spare servers that are not Allocated, but on which a counter or list named in the
                      policy stands above its value in the template.
                    type: boolean
                    default: true
                default:
                  protectOccupied: true
            required:
            - policy
            x-kubernetes-validations:
            - fieldPath: .fleetName
              message: set exactly one of fleetName and scaleTargetRef
              rule: has(self.fleetName) != has(self.scaleTargetRef)
            - fieldPath: .minReplicas
              message: minReplicas must not be above maxReplicas
              rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas'
            description: What to scale, and how.
          status:
            type: object
            properties:
              observedGeneration:
                description: The generation that this status describes.
                type: integer
              target:
                description: What is scaled, as kind/name.
                type: string
              currentReplicas:
                description: Servers that exist and are not shutting down.
                type: integer
              desiredReplicas:
                description: The last decision.
                type: integer
              unclampedReplicas:
                description: What it would be with no minimum or maximum.
                type: integer
              lastScaleTime:
                description: When the target was last resized.
                type: string
                format: date-time
              ableToScale:
                description: False while something blocks the autoscaler.
                type: boolean
              scalingLimited:
                description: True while a minimum or maximum binds.
                type: boolean
              lastAppliedPolicy:
                description: The policy that made the last decision.
                type: string
              reason:
                description: The arithmetic of the last decision.
                type: string
              conditions:
                description: AbleToScale, AtMinimum, AtMaximum and Conflict.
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
            description: What the controller last saw and did.
