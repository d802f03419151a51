# Generated from the models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetdemands.fleetscale.dev
spec:
  group: fleetscale.dev
  scope: Namespaced
  names:
    kind: FleetDemand
    plural: fleetdemands
    singular: fleetdemand
    shortNames:
    - fsd
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Autoscaler
      type: string
      jsonPath: .spec.autoscaler
    - name: Waiting
      type: integer
      jsonPath: .spec.waiting
    - name: Renewed
      type: date
      jsonPath: .spec.renewTime
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Accepted")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Tells an autoscaler how many requests wait for a server, and how many are about to come.
        type: object
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              autoscaler:
                description: The FleetAutoscaler, in this namespace. Up to 64 FleetDemands add up for one.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
              waiting:
                description: Requests with no server yet; players, under a counter or list. 0 says that nobody waits.
                type: integer
                maximum: 1000000
                minimum: 0
              parties:
                description: 'Under a counter or list: those among `waiting` who need room together.'
                type: array
                items:
                  type: object
                  properties:
                    players:
                      description: The room that each needs on one server.
                      type: integer
                      maximum: 1000000
                      minimum: 2
                    requests:
                      description: How many such parties wait.
                      type: integer
                      maximum: 1000000
                      minimum: 0
                  required:
                  - players
                  - requests
                maxItems: 32
              mayMissRequests:
                description: Requests may be going round this reporter. While all say so, maxWait keeps a spare.
                type: boolean
                default: false
              renewTime:
                description: When `waiting` was counted, best to the microsecond. If it is over 30 s in the future,
                  `waiting` is ignored.
                type: string
                format: date-time
              ttlSeconds:
                description: '`waiting` lapses this long after renewTime.'
                type: integer
                default: 15
                maximum: 600
                minimum: 1
              longestWaitSeconds:
                description: How long the first in line had waited at renewTime.
                type: number
                maximum: 86400
                minimum: 0
              expected:
                description: Requests that are known in advance. Past ones do no harm.
                type: array
                items:
                  type: object
                  properties:
                    at:
                      description: When the first of them comes.
                      type: string
                      format: date-time
                    requests:
                      description: How many come, in the unit of `waiting`.
                      type: integer
                      maximum: 1000000
                      minimum: 0
                    over:
                      description: 'They come evenly over this long, such as 10m. Default: all at once.'
                      type: string
                      maxLength: 32
                  required:
                  - at
                  - requests
                  x-kubernetes-validations:
                  - fieldPath: .over
                    message: over must be a duration of at least 0s, such as 90s, 45m or 1h30m; a day is 24h
                    rule: '!has(self.over) || (size(self.over) > 0 && self.over.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                      && duration(self.over) >= duration(''0s''))'
                maxItems: 100
              totals:
                description: Running counts, from a reporter that sees each request end.
                type: object
                properties:
                  since:
                    description: When counting began. Another value means that it began again.
                    type: string
                    format: date-time
                  served:
                    description: Requests that got a server.
                    type: array
                    items:
                      type: object
                      properties:
                        seconds:
                          description: The wait, rounded up. 0 is no wait.
                          type: integer
                          maximum: 86400
                          minimum: 0
                        requests:
                          description: How many requests waited that long.
                          type: integer
                          maximum: 1000000000000000
                          minimum: 0
                      required:
                      - seconds
                      - requests
                    maxItems: 240
                  gaveUp:
                    description: Requests that got none.
                    type: array
                    items:
                      type: object
                      properties:
                        seconds:
                          description: The wait, rounded up. 0 is no wait.
                          type: integer
                          maximum: 86400
                          minimum: 0
                        requests:
                          description: How many requests waited that long.
                          type: integer
                          maximum: 1000000000000000
                          minimum: 0
                      required:
                      - seconds
                      - requests
                    maxItems: 240
                required:
                - since
            required:
            - autoscaler
            x-kubernetes-validations:
            - fieldPath: .renewTime
              message: waiting needs a renewTime, so that it lapses if its reporter stops
              rule: '!has(self.waiting) || has(self.renewTime)'
            description: Who waits, and who is expected.
          status:
            description: What the controller last saw and did.
            type: object
            properties:
              conditions:
                description: Accepted.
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
            default:
              conditions:
              - type: Accepted
                status: Unknown
                reason: NotSeen
                message: No controller has reported on it. If that lasts, check the chart's watchNamespace and selector.
                  A chart that is older than this CRD does not read it.
