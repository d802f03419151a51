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
    - name: Waiting
      type: integer
      jsonPath: .status.waiting
      priority: 1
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
    - name: Observed
      type: date
      jsonPath: .status.observedTime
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
                    description: Such as fleetscale.dev/v1 or apps/v1.
                    type: string
                    maxLength: 317
                    minLength: 1
                  kind:
                    description: Such as Fleet, GameServerSet, Squad, Deployment or CloneSet.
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
                    - Adaptive
                    - Webhook
                    - Wasm
                    - Prometheus
                    - Schedule
                    - Max
                    - Chain
                  buffer:
                    description: Keeps whole servers spare.
                    type: object
                    properties:
                      bufferSize:
                        description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare plus
                          allocated. With 0, servers start only for those whom a FleetDemand reports.'
                        maximum: 2147483647
                        pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                          allocated. With 0, servers start only for those whom a FleetDemand reports.'
                        maximum: 2147483647
                        pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                          allocated. With 0, servers start only for those whom a FleetDemand reports.'
                        maximum: 2147483647
                        pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                  adaptive:
                    description: Works out its own buffer from the demand.
                    type: object
                    properties:
                      targetSuccess:
                        description: The share of requests to serve, from 50% to 99.9999%.
                        type: string
                        default: 99.9%
                        pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                      key:
                        description: A counter or list, to keep its slots spare, not servers.
                        type: string
                        maxLength: 317
                        minLength: 1
                      maxWait:
                        description: A request that gets a server within this, such as 45s, counts as served. It
                          applies only while a FleetDemand says who waits. If it is well over a start-up, no server
                          is kept spare.
                        type: string
                        maxLength: 32
                        minLength: 2
                        pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                    required:
                    - maxReplicas
                  webhook:
                    description: Asks a server, with Agones's FleetAutoscaleReview.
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
                  wasm:
                    description: Asks a WebAssembly plugin the same.
                    type: object
                    properties:
                      from:
                        description: Where the module comes from.
                        type: object
                        properties:
                          url:
                            description: Where to fetch the module.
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
                                description: The certificates to trust, as PEM in base64. An intermediate needs
                                  no root.
                                type: string
                        required:
                        - url
                      function:
                        description: The exported function to call.
                        type: string
                        default: scale
                        maxLength: 256
                      config:
                        description: Passed to the plugin as its configuration.
                        type: object
                        additionalProperties:
                          type: string
                      hash:
                        description: The module's SHA-256, in hex.
                        type: string
                        pattern: ^([a-fA-F0-9]{64})?$
                      timeoutSeconds:
                        description: The longest that one call may run.
                        type: integer
                        default: 5
                        maximum: 60
                        minimum: 1
                    required:
                    - from
                  prometheus:
                    description: Sizes the target from a query.
                    type: object
                    properties:
                      bufferSize:
                        description: 'Servers on top of those needed: a number or a percentage.'
                        default: 0
                        maximum: 2147483647
                        pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                        description: PromQL that gives exactly one number.
                        type: string
                        maxLength: 8192
                        minLength: 1
                      secretName:
                        description: 'A Secret in this namespace with a token, a username and a password, or the
                          keys of headers. It must have the label fleetscale.dev/credentials: "true".'
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      headers:
                        description: Up to 16 headers, such as a tenant's. Authorization must come from the Secret,
                          and Host is refused.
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
                      targetPerServer:
                        description: How much of that number one server takes.
                        type: integer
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
                    - query
                    - targetPerServer
                    - maxReplicas
                  schedule:
                    description: Applies a policy at certain times.
                    type: object
                    properties:
                      between:
                        description: The span of time in which it can apply.
                        type: object
                        properties:
                          start:
                            description: Not before this time, such as 2027-01-01T17:00:00Z.
                            type: string
                            default: ''
                            maxLength: 64
                          end:
                            description: Not after this time.
                            type: string
                            default: ''
                            maxLength: 64
                        default:
                          start: ''
                          end: ''
                      activePeriod:
                        description: Windows within that span.
                        type: object
                        properties:
                          timezone:
                            description: The zone of startCron, such as Europe/Berlin. By default UTC.
                            type: string
                            default: ''
                            maxLength: 64
                          startCron:
                            description: 'When each window opens: five cron fields, or @daily and the like. Sunday
                              is 0 or sun, never 7.'
                            type: string
                            default: ''
                            maxLength: 512
                          duration:
                            description: How long each stays open, in elapsed time, such as 1h30m. A day is 24h.
                              Without it, only between matters.
                            type: string
                            default: ''
                            maxLength: 64
                        default:
                          timezone: ''
                          startCron: ''
                          duration: ''
                      leadTime:
                        description: Applies this much early, such as 2m, so that servers are Ready on time.
                        type: string
                        maxLength: 64
                      policy:
                        description: What applies meanwhile.
                        type: object
                        properties:
                          type:
                            description: Which of the blocks beside it decides.
                            type: string
                            enum:
                            - Buffer
                            - Counter
                            - List
                            - Adaptive
                            - Webhook
                            - Wasm
                            - Prometheus
                          buffer:
                            description: Keeps whole servers spare.
                            type: object
                            properties:
                              bufferSize:
                                description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                  plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                                maximum: 2147483647
                                pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                  plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                                maximum: 2147483647
                                pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                  plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                                maximum: 2147483647
                                pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                          adaptive:
                            description: Works out its own buffer from the demand.
                            type: object
                            properties:
                              targetSuccess:
                                description: The share of requests to serve, from 50% to 99.9999%.
                                type: string
                                default: 99.9%
                                pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                              key:
                                description: A counter or list, to keep its slots spare, not servers.
                                type: string
                                maxLength: 317
                                minLength: 1
                              maxWait:
                                description: A request that gets a server within this, such as 45s, counts as served.
                                  It applies only while a FleetDemand says who waits. If it is well over a start-up,
                                  no server is kept spare.
                                type: string
                                maxLength: 32
                                minLength: 2
                                pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                            required:
                            - maxReplicas
                          webhook:
                            description: Asks a server, with Agones's FleetAutoscaleReview.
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
                                description: The certificates to trust, as PEM in base64. An intermediate needs
                                  no root.
                                type: string
                              timeoutSeconds:
                                description: The deadline for the whole reply.
                                type: integer
                                default: 15
                                maximum: 60
                                minimum: 1
                          wasm:
                            description: Asks a WebAssembly plugin the same.
                            type: object
                            properties:
                              from:
                                description: Where the module comes from.
                                type: object
                                properties:
                                  url:
                                    description: Where to fetch the module.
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
                                        description: The certificates to trust, as PEM in base64. An intermediate
                                          needs no root.
                                        type: string
                                required:
                                - url
                              function:
                                description: The exported function to call.
                                type: string
                                default: scale
                                maxLength: 256
                              config:
                                description: Passed to the plugin as its configuration.
                                type: object
                                additionalProperties:
                                  type: string
                              hash:
                                description: The module's SHA-256, in hex.
                                type: string
                                pattern: ^([a-fA-F0-9]{64})?$
                              timeoutSeconds:
                                description: The longest that one call may run.
                                type: integer
                                default: 5
                                maximum: 60
                                minimum: 1
                            required:
                            - from
                          prometheus:
                            description: Sizes the target from a query.
                            type: object
                            properties:
                              bufferSize:
                                description: 'Servers on top of those needed: a number or a percentage.'
                                default: 0
                                maximum: 2147483647
                                pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                description: The certificates to trust, as PEM in base64. An intermediate needs
                                  no root.
                                type: string
                              timeoutSeconds:
                                description: The deadline for the whole reply.
                                type: integer
                                default: 15
                                maximum: 60
                                minimum: 1
                              query:
                                description: PromQL that gives exactly one number.
                                type: string
                                maxLength: 8192
                                minLength: 1
                              secretName:
                                description: 'A Secret in this namespace with a token, a username and a password,
                                  or the keys of headers. It must have the label fleetscale.dev/credentials: "true".'
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              headers:
                                description: Up to 16 headers, such as a tenant's. Authorization must come from
                                  the Secret, and Host is refused.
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
                              targetPerServer:
                                description: How much of that number one server takes.
                                type: integer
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
                            - query
                            - targetPerServer
                            - maxReplicas
                        required:
                        - type
                        x-kubernetes-validations:
                        - fieldPath: .buffer
                          message: type Buffer needs a buffer block
                          rule: self.type != 'Buffer' || has(self.buffer)
                        - fieldPath: .buffer.bufferSize
                          message: bufferSize can't be negative
                          rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) ==
                            int) || self.buffer.bufferSize >= 0)
                        - fieldPath: .buffer.bufferSize
                          message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not
                            quoted (5, not "5")
                          rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int
                            || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize in ['0%', '100%']))
                        - fieldPath: .buffer.minReplicas
                          message: minReplicas must not be above maxReplicas
                          rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minReplicas) ||
                            !has(self.buffer.maxReplicas) || self.buffer.minReplicas <= self.buffer.maxReplicas)
                        - fieldPath: .buffer.minBuffer
                          message: minBuffer must not be above maxBuffer
                          rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minBuffer) || !has(self.buffer.maxBuffer)
                            || self.buffer.minBuffer <= self.buffer.maxBuffer)
                        - fieldPath: .buffer.maxReplicas
                          message: maxReplicas must be at least bufferSize
                          rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) ==
                            int) || self.buffer.maxReplicas >= self.buffer.bufferSize)
                        - fieldPath: .buffer.minReplicas
                          message: minReplicas must be 0 or at least bufferSize
                          rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) ==
                            int) || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                        - fieldPath: .buffer.minReplicas
                          message: a percentage of nothing is nothing, so set minReplicas or minBuffer to at least
                            1
                          rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int
                            || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas >= 1 || (has(self.buffer.minBuffer)
                            && self.buffer.minBuffer >= 1))
                        - fieldPath: .counter
                          message: type Counter needs a counter block
                          rule: self.type != 'Counter' || has(self.counter)
                        - fieldPath: .counter.bufferSize
                          message: bufferSize can't be negative
                          rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                            == int) || self.counter.bufferSize >= 0)
                        - fieldPath: .counter.bufferSize
                          message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not
                            quoted (5, not "5")
                          rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) ==
                            int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in ['0%',
                            '100%']))
                        - fieldPath: .counter.minCapacity
                          message: minCapacity must not be above maxCapacity
                          rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity)
                            || !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                        - fieldPath: .counter.minBuffer
                          message: minBuffer must not be above maxBuffer
                          rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer) ||
                            !has(self.counter.maxBuffer) || self.counter.minBuffer <= self.counter.maxBuffer)
                        - fieldPath: .counter.maxCapacity
                          message: maxCapacity must be at least bufferSize
                          rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                            == int) || self.counter.maxCapacity >= self.counter.bufferSize)
                        - fieldPath: .counter.minCapacity
                          message: minCapacity must be 0 or at least bufferSize
                          rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                            == int) || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                        - fieldPath: .counter.minCapacity
                          message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least
                            1
                          rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) ==
                            int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >= 1 || (has(self.counter.minBuffer)
                            && self.counter.minBuffer >= 1))
                        - fieldPath: .list
                          message: type List needs a list block
                          rule: self.type != 'List' || has(self.list)
                        - fieldPath: .list.bufferSize
                          message: bufferSize can't be negative
                          rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int)
                            || self.list.bufferSize >= 0)
                        - fieldPath: .list.bufferSize
                          message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not
                            quoted (5, not "5")
                          rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int ||
                            self.list.bufferSize.endsWith('%') && !(self.list.bufferSize in ['0%', '100%']))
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
                          rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int)
                            || self.list.maxCapacity >= self.list.bufferSize)
                        - fieldPath: .list.minCapacity
                          message: minCapacity must be 0 or at least bufferSize
                          rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int)
                            || self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                        - fieldPath: .list.minCapacity
                          message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least
                            1
                          rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int ||
                            !self.list.bufferSize.endsWith('%') || self.list.minCapacity >= 1 || (has(self.list.minBuffer)
                            && self.list.minBuffer >= 1))
                        - fieldPath: .adaptive
                          message: type Adaptive needs a adaptive block
                          rule: self.type != 'Adaptive' || has(self.adaptive)
                        - fieldPath: .adaptive.minReplicas
                          message: minReplicas must not be above maxReplicas
                          rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                            || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                        - fieldPath: .webhook
                          message: type Webhook needs a webhook block
                          rule: self.type != 'Webhook' || has(self.webhook)
                        - fieldPath: .webhook.url
                          message: set exactly one of url and service
                          rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) != has(self.webhook.service))
                        - fieldPath: .wasm
                          message: type Wasm needs a wasm block
                          rule: self.type != 'Wasm' || has(self.wasm)
                        - fieldPath: .wasm.from.url.url
                          message: set exactly one of url and service
                          rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) != has(self.wasm.from.url.service))
                        - fieldPath: .prometheus
                          message: type Prometheus needs a prometheus block
                          rule: self.type != 'Prometheus' || has(self.prometheus)
                        - fieldPath: .prometheus.url
                          message: set exactly one of url and service
                          rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url)
                            != has(self.prometheus.service))
                        - fieldPath: .prometheus.bufferSize
                          message: bufferSize must not be negative
                          rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                            != int || self.prometheus.bufferSize >= 0)
                        - fieldPath: .prometheus.bufferSize
                          message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not
                            quoted (5, not "5")
                          rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                            == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize in
                            ['0%', '100%']))
                        - fieldPath: .prometheus.minReplicas
                          message: minReplicas must not be above maxReplicas
                          rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                            || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                        - fieldPath: .prometheus.minBuffer
                          message: minBuffer must not be above maxBuffer
                          rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                            || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                    required:
                    - policy
                  max:
                    description: The largest answer wins.
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          description: Which of the blocks beside it decides.
                          type: string
                          enum:
                          - Buffer
                          - Counter
                          - List
                          - Adaptive
                          - Webhook
                          - Wasm
                          - Prometheus
                          - Schedule
                        buffer:
                          description: Keeps whole servers spare.
                          type: object
                          properties:
                            bufferSize:
                              description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                        adaptive:
                          description: Works out its own buffer from the demand.
                          type: object
                          properties:
                            targetSuccess:
                              description: The share of requests to serve, from 50% to 99.9999%.
                              type: string
                              default: 99.9%
                              pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                            key:
                              description: A counter or list, to keep its slots spare, not servers.
                              type: string
                              maxLength: 317
                              minLength: 1
                            maxWait:
                              description: A request that gets a server within this, such as 45s, counts as served.
                                It applies only while a FleetDemand says who waits. If it is well over a start-up,
                                no server is kept spare.
                              type: string
                              maxLength: 32
                              minLength: 2
                              pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                          required:
                          - maxReplicas
                        webhook:
                          description: Asks a server, with Agones's FleetAutoscaleReview.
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
                              description: The certificates to trust, as PEM in base64. An intermediate needs no
                                root.
                              type: string
                            timeoutSeconds:
                              description: The deadline for the whole reply.
                              type: integer
                              default: 15
                              maximum: 60
                              minimum: 1
                        wasm:
                          description: Asks a WebAssembly plugin the same.
                          type: object
                          properties:
                            from:
                              description: Where the module comes from.
                              type: object
                              properties:
                                url:
                                  description: Where to fetch the module.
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
                                      description: The certificates to trust, as PEM in base64. An intermediate
                                        needs no root.
                                      type: string
                              required:
                              - url
                            function:
                              description: The exported function to call.
                              type: string
                              default: scale
                              maxLength: 256
                            config:
                              description: Passed to the plugin as its configuration.
                              type: object
                              additionalProperties:
                                type: string
                            hash:
                              description: The module's SHA-256, in hex.
                              type: string
                              pattern: ^([a-fA-F0-9]{64})?$
                            timeoutSeconds:
                              description: The longest that one call may run.
                              type: integer
                              default: 5
                              maximum: 60
                              minimum: 1
                          required:
                          - from
                        prometheus:
                          description: Sizes the target from a query.
                          type: object
                          properties:
                            bufferSize:
                              description: 'Servers on top of those needed: a number or a percentage.'
                              default: 0
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              description: The certificates to trust, as PEM in base64. An intermediate needs no
                                root.
                              type: string
                            timeoutSeconds:
                              description: The deadline for the whole reply.
                              type: integer
                              default: 15
                              maximum: 60
                              minimum: 1
                            query:
                              description: PromQL that gives exactly one number.
                              type: string
                              maxLength: 8192
                              minLength: 1
                            secretName:
                              description: 'A Secret in this namespace with a token, a username and a password,
                                or the keys of headers. It must have the label fleetscale.dev/credentials: "true".'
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
                            targetPerServer:
                              description: How much of that number one server takes.
                              type: integer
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
                          - query
                          - targetPerServer
                          - maxReplicas
                        schedule:
                          description: Applies a policy at certain times.
                          type: object
                          properties:
                            between:
                              description: The span of time in which it can apply.
                              type: object
                              properties:
                                start:
                                  description: Not before this time, such as 2027-01-01T17:00:00Z.
                                  type: string
                                  default: ''
                                  maxLength: 64
                                end:
                                  description: Not after this time.
                                  type: string
                                  default: ''
                                  maxLength: 64
                              default:
                                start: ''
                                end: ''
                            activePeriod:
                              description: Windows within that span.
                              type: object
                              properties:
                                timezone:
                                  description: The zone of startCron, such as Europe/Berlin. By default UTC.
                                  type: string
                                  default: ''
                                  maxLength: 64
                                startCron:
                                  description: 'When each window opens: five cron fields, or @daily and the like.
                                    Sunday is 0 or sun, never 7.'
                                  type: string
                                  default: ''
                                  maxLength: 512
                                duration:
                                  description: How long each stays open, in elapsed time, such as 1h30m. A day is
                                    24h. Without it, only between matters.
                                  type: string
                                  default: ''
                                  maxLength: 64
                              default:
                                timezone: ''
                                startCron: ''
                                duration: ''
                            leadTime:
                              description: Applies this much early, such as 2m, so that servers are Ready on time.
                              type: string
                              maxLength: 64
                            policy:
                              description: What applies meanwhile.
                              type: object
                              properties:
                                type:
                                  description: Which of the blocks beside it decides.
                                  type: string
                                  enum:
                                  - Buffer
                                  - Counter
                                  - List
                                  - Adaptive
                                  - Webhook
                                  - Wasm
                                  - Prometheus
                                buffer:
                                  description: Keeps whole servers spare.
                                  type: object
                                  properties:
                                    bufferSize:
                                      description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                        of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                        reports.'
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                        of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                        reports.'
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                        of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                        reports.'
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                adaptive:
                                  description: Works out its own buffer from the demand.
                                  type: object
                                  properties:
                                    targetSuccess:
                                      description: The share of requests to serve, from 50% to 99.9999%.
                                      type: string
                                      default: 99.9%
                                      pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                                    key:
                                      description: A counter or list, to keep its slots spare, not servers.
                                      type: string
                                      maxLength: 317
                                      minLength: 1
                                    maxWait:
                                      description: A request that gets a server within this, such as 45s, counts
                                        as served. It applies only while a FleetDemand says who waits. If it is
                                        well over a start-up, no server is kept spare.
                                      type: string
                                      maxLength: 32
                                      minLength: 2
                                      pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                                  required:
                                  - maxReplicas
                                webhook:
                                  description: Asks a server, with Agones's FleetAutoscaleReview.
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
                                      description: The certificates to trust, as PEM in base64. An intermediate
                                        needs no root.
                                      type: string
                                    timeoutSeconds:
                                      description: The deadline for the whole reply.
                                      type: integer
                                      default: 15
                                      maximum: 60
                                      minimum: 1
                                wasm:
                                  description: Asks a WebAssembly plugin the same.
                                  type: object
                                  properties:
                                    from:
                                      description: Where the module comes from.
                                      type: object
                                      properties:
                                        url:
                                          description: Where to fetch the module.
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
                                              description: The certificates to trust, as PEM in base64. An intermediate
                                                needs no root.
                                              type: string
                                      required:
                                      - url
                                    function:
                                      description: The exported function to call.
                                      type: string
                                      default: scale
                                      maxLength: 256
                                    config:
                                      description: Passed to the plugin as its configuration.
                                      type: object
                                      additionalProperties:
                                        type: string
                                    hash:
                                      description: The module's SHA-256, in hex.
                                      type: string
                                      pattern: ^([a-fA-F0-9]{64})?$
                                    timeoutSeconds:
                                      description: The longest that one call may run.
                                      type: integer
                                      default: 5
                                      maximum: 60
                                      minimum: 1
                                  required:
                                  - from
                                prometheus:
                                  description: Sizes the target from a query.
                                  type: object
                                  properties:
                                    bufferSize:
                                      description: 'Servers on top of those needed: a number or a percentage.'
                                      default: 0
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      description: The certificates to trust, as PEM in base64. An intermediate
                                        needs no root.
                                      type: string
                                    timeoutSeconds:
                                      description: The deadline for the whole reply.
                                      type: integer
                                      default: 15
                                      maximum: 60
                                      minimum: 1
                                    query:
                                      description: PromQL that gives exactly one number.
                                      type: string
                                      maxLength: 8192
                                      minLength: 1
                                    secretName:
                                      description: 'A Secret in this namespace with a token, a username and a password,
                                        or the keys of headers. It must have the label fleetscale.dev/credentials:
                                        "true".'
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    headers:
                                      description: Up to 16 headers, such as a tenant's. Authorization must come
                                        from the Secret, and Host is refused.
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
                                            description: In place of value, the key that holds it in the Secret
                                              of secretName.
                                            type: string
                                            maxLength: 253
                                            pattern: ^[-A-Za-z0-9_.]+$
                                        required:
                                        - name
                                      maxItems: 16
                                    targetPerServer:
                                      description: How much of that number one server takes.
                                      type: integer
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
                                  - query
                                  - targetPerServer
                                  - maxReplicas
                              required:
                              - type
                              x-kubernetes-validations:
                              - fieldPath: .buffer
                                message: type Buffer needs a buffer block
                                rule: self.type != 'Buffer' || has(self.buffer)
                              - fieldPath: .buffer.bufferSize
                                message: bufferSize can't be negative
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                  == int) || self.buffer.bufferSize >= 0)
                              - fieldPath: .buffer.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                  == int || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize in
                                  ['0%', '100%']))
                              - fieldPath: .buffer.minReplicas
                                message: minReplicas must not be above maxReplicas
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minReplicas)
                                  || !has(self.buffer.maxReplicas) || self.buffer.minReplicas <= self.buffer.maxReplicas)
                              - fieldPath: .buffer.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minBuffer)
                                  || !has(self.buffer.maxBuffer) || self.buffer.minBuffer <= self.buffer.maxBuffer)
                              - fieldPath: .buffer.maxReplicas
                                message: maxReplicas must be at least bufferSize
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                  == int) || self.buffer.maxReplicas >= self.buffer.bufferSize)
                              - fieldPath: .buffer.minReplicas
                                message: minReplicas must be 0 or at least bufferSize
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                  == int) || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                              - fieldPath: .buffer.minReplicas
                                message: a percentage of nothing is nothing, so set minReplicas or minBuffer to
                                  at least 1
                                rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                  == int || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas >=
                                  1 || (has(self.buffer.minBuffer) && self.buffer.minBuffer >= 1))
                              - fieldPath: .counter
                                message: type Counter needs a counter block
                                rule: self.type != 'Counter' || has(self.counter)
                              - fieldPath: .counter.bufferSize
                                message: bufferSize can't be negative
                                rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                  == int) || self.counter.bufferSize >= 0)
                              - fieldPath: .counter.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                  == int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in
                                  ['0%', '100%']))
                              - fieldPath: .counter.minCapacity
                                message: minCapacity must not be above maxCapacity
                                rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity)
                                  || !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                              - fieldPath: .counter.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer)
                                  || !has(self.counter.maxBuffer) || self.counter.minBuffer <= self.counter.maxBuffer)
                              - fieldPath: .counter.maxCapacity
                                message: maxCapacity must be at least bufferSize
                                rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                  == int) || self.counter.maxCapacity >= self.counter.bufferSize)
                              - fieldPath: .counter.minCapacity
                                message: minCapacity must be 0 or at least bufferSize
                                rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                  == int) || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                              - fieldPath: .counter.minCapacity
                                message: a percentage of nothing is nothing, so set minCapacity or minBuffer to
                                  at least 1
                                rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                  == int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >=
                                  1 || (has(self.counter.minBuffer) && self.counter.minBuffer >= 1))
                              - fieldPath: .list
                                message: type List needs a list block
                                rule: self.type != 'List' || has(self.list)
                              - fieldPath: .list.bufferSize
                                message: bufferSize can't be negative
                                rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) ==
                                  int) || self.list.bufferSize >= 0)
                              - fieldPath: .list.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int
                                  || self.list.bufferSize.endsWith('%') && !(self.list.bufferSize in ['0%', '100%']))
                              - fieldPath: .list.minCapacity
                                message: minCapacity must not be above maxCapacity
                                rule: self.type != 'List' || !has(self.list) || (!has(self.list.minCapacity) ||
                                  !has(self.list.maxCapacity) || self.list.minCapacity <= self.list.maxCapacity)
                              - fieldPath: .list.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'List' || !has(self.list) || (!has(self.list.minBuffer) || !has(self.list.maxBuffer)
                                  || self.list.minBuffer <= self.list.maxBuffer)
                              - fieldPath: .list.maxCapacity
                                message: maxCapacity must be at least bufferSize
                                rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) ==
                                  int) || self.list.maxCapacity >= self.list.bufferSize)
                              - fieldPath: .list.minCapacity
                                message: minCapacity must be 0 or at least bufferSize
                                rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) ==
                                  int) || self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                              - fieldPath: .list.minCapacity
                                message: a percentage of nothing is nothing, so set minCapacity or minBuffer to
                                  at least 1
                                rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int
                                  || !self.list.bufferSize.endsWith('%') || self.list.minCapacity >= 1 || (has(self.list.minBuffer)
                                  && self.list.minBuffer >= 1))
                              - fieldPath: .adaptive
                                message: type Adaptive needs a adaptive block
                                rule: self.type != 'Adaptive' || has(self.adaptive)
                              - fieldPath: .adaptive.minReplicas
                                message: minReplicas must not be above maxReplicas
                                rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                                  || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                              - fieldPath: .webhook
                                message: type Webhook needs a webhook block
                                rule: self.type != 'Webhook' || has(self.webhook)
                              - fieldPath: .webhook.url
                                message: set exactly one of url and service
                                rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) !=
                                  has(self.webhook.service))
                              - fieldPath: .wasm
                                message: type Wasm needs a wasm block
                                rule: self.type != 'Wasm' || has(self.wasm)
                              - fieldPath: .wasm.from.url.url
                                message: set exactly one of url and service
                                rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) !=
                                  has(self.wasm.from.url.service))
                              - fieldPath: .prometheus
                                message: type Prometheus needs a prometheus block
                                rule: self.type != 'Prometheus' || has(self.prometheus)
                              - fieldPath: .prometheus.url
                                message: set exactly one of url and service
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url)
                                  != has(self.prometheus.service))
                              - fieldPath: .prometheus.bufferSize
                                message: bufferSize must not be negative
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                  != int || self.prometheus.bufferSize >= 0)
                              - fieldPath: .prometheus.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                  == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize
                                  in ['0%', '100%']))
                              - fieldPath: .prometheus.minReplicas
                                message: minReplicas must not be above maxReplicas
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                                  || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                              - fieldPath: .prometheus.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                                  || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                          required:
                          - policy
                        id:
                          description: Names the entry in status. By default, its index.
                          type: string
                          default: ''
                          maxLength: 253
                      required:
                      - type
                      x-kubernetes-validations:
                      - fieldPath: .buffer
                        message: type Buffer needs a buffer block
                        rule: self.type != 'Buffer' || has(self.buffer)
                      - fieldPath: .buffer.bufferSize
                        message: bufferSize can't be negative
                        rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int)
                          || self.buffer.bufferSize >= 0)
                      - fieldPath: .buffer.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int
                          || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize in ['0%', '100%']))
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
                        rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int)
                          || self.buffer.maxReplicas >= self.buffer.bufferSize)
                      - fieldPath: .buffer.minReplicas
                        message: minReplicas must be 0 or at least bufferSize
                        rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int)
                          || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                      - fieldPath: .buffer.minReplicas
                        message: a percentage of nothing is nothing, so set minReplicas or minBuffer to at least
                          1
                        rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int
                          || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas >= 1 || (has(self.buffer.minBuffer)
                          && self.buffer.minBuffer >= 1))
                      - fieldPath: .counter
                        message: type Counter needs a counter block
                        rule: self.type != 'Counter' || has(self.counter)
                      - fieldPath: .counter.bufferSize
                        message: bufferSize can't be negative
                        rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) ==
                          int) || self.counter.bufferSize >= 0)
                      - fieldPath: .counter.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) ==
                          int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in ['0%', '100%']))
                      - fieldPath: .counter.minCapacity
                        message: minCapacity must not be above maxCapacity
                        rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity) ||
                          !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                      - fieldPath: .counter.minBuffer
                        message: minBuffer must not be above maxBuffer
                        rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer) || !has(self.counter.maxBuffer)
                          || self.counter.minBuffer <= self.counter.maxBuffer)
                      - fieldPath: .counter.maxCapacity
                        message: maxCapacity must be at least bufferSize
                        rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) ==
                          int) || self.counter.maxCapacity >= self.counter.bufferSize)
                      - fieldPath: .counter.minCapacity
                        message: minCapacity must be 0 or at least bufferSize
                        rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) ==
                          int) || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                      - fieldPath: .counter.minCapacity
                        message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least
                          1
                        rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) ==
                          int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >= 1 || (has(self.counter.minBuffer)
                          && self.counter.minBuffer >= 1))
                      - fieldPath: .list
                        message: type List needs a list block
                        rule: self.type != 'List' || has(self.list)
                      - fieldPath: .list.bufferSize
                        message: bufferSize can't be negative
                        rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) ||
                          self.list.bufferSize >= 0)
                      - fieldPath: .list.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || self.list.bufferSize.endsWith('%')
                          && !(self.list.bufferSize in ['0%', '100%']))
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
                        rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) ||
                          self.list.maxCapacity >= self.list.bufferSize)
                      - fieldPath: .list.minCapacity
                        message: minCapacity must be 0 or at least bufferSize
                        rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) ||
                          self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                      - fieldPath: .list.minCapacity
                        message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least
                          1
                        rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || !self.list.bufferSize.endsWith('%')
                          || self.list.minCapacity >= 1 || (has(self.list.minBuffer) && self.list.minBuffer >= 1))
                      - fieldPath: .adaptive
                        message: type Adaptive needs a adaptive block
                        rule: self.type != 'Adaptive' || has(self.adaptive)
                      - fieldPath: .adaptive.minReplicas
                        message: minReplicas must not be above maxReplicas
                        rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                          || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                      - fieldPath: .webhook
                        message: type Webhook needs a webhook block
                        rule: self.type != 'Webhook' || has(self.webhook)
                      - fieldPath: .webhook.url
                        message: set exactly one of url and service
                        rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) != has(self.webhook.service))
                      - fieldPath: .wasm
                        message: type Wasm needs a wasm block
                        rule: self.type != 'Wasm' || has(self.wasm)
                      - fieldPath: .wasm.from.url.url
                        message: set exactly one of url and service
                        rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) != has(self.wasm.from.url.service))
                      - fieldPath: .prometheus
                        message: type Prometheus needs a prometheus block
                        rule: self.type != 'Prometheus' || has(self.prometheus)
                      - fieldPath: .prometheus.url
                        message: set exactly one of url and service
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url) !=
                          has(self.prometheus.service))
                      - fieldPath: .prometheus.bufferSize
                        message: bufferSize must not be negative
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                          != int || self.prometheus.bufferSize >= 0)
                      - fieldPath: .prometheus.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                          == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize in
                          ['0%', '100%']))
                      - fieldPath: .prometheus.minReplicas
                        message: minReplicas must not be above maxReplicas
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                          || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                      - fieldPath: .prometheus.minBuffer
                        message: minBuffer must not be above maxBuffer
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                          || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                      - fieldPath: .schedule
                        message: type Schedule needs a schedule block
                        rule: self.type != 'Schedule' || has(self.schedule)
                    maxItems: 16
                  chain:
                    description: The first entry with an answer wins.
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          description: Which of the blocks beside it decides.
                          type: string
                          enum:
                          - Buffer
                          - Counter
                          - List
                          - Adaptive
                          - Webhook
                          - Wasm
                          - Prometheus
                          - Schedule
                          - Max
                        buffer:
                          description: Keeps whole servers spare.
                          type: object
                          properties:
                            bufferSize:
                              description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              description: 'How much to keep spare: a number, or a percentage (1% to 99%) of spare
                                plus allocated. With 0, servers start only for those whom a FleetDemand reports.'
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                        adaptive:
                          description: Works out its own buffer from the demand.
                          type: object
                          properties:
                            targetSuccess:
                              description: The share of requests to serve, from 50% to 99.9999%.
                              type: string
                              default: 99.9%
                              pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                            key:
                              description: A counter or list, to keep its slots spare, not servers.
                              type: string
                              maxLength: 317
                              minLength: 1
                            maxWait:
                              description: A request that gets a server within this, such as 45s, counts as served.
                                It applies only while a FleetDemand says who waits. If it is well over a start-up,
                                no server is kept spare.
                              type: string
                              maxLength: 32
                              minLength: 2
                              pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                          required:
                          - maxReplicas
                        webhook:
                          description: Asks a server, with Agones's FleetAutoscaleReview.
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
                              description: The certificates to trust, as PEM in base64. An intermediate needs no
                                root.
                              type: string
                            timeoutSeconds:
                              description: The deadline for the whole reply.
                              type: integer
                              default: 15
                              maximum: 60
                              minimum: 1
                        wasm:
                          description: Asks a WebAssembly plugin the same.
                          type: object
                          properties:
                            from:
                              description: Where the module comes from.
                              type: object
                              properties:
                                url:
                                  description: Where to fetch the module.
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
                                      description: The certificates to trust, as PEM in base64. An intermediate
                                        needs no root.
                                      type: string
                              required:
                              - url
                            function:
                              description: The exported function to call.
                              type: string
                              default: scale
                              maxLength: 256
                            config:
                              description: Passed to the plugin as its configuration.
                              type: object
                              additionalProperties:
                                type: string
                            hash:
                              description: The module's SHA-256, in hex.
                              type: string
                              pattern: ^([a-fA-F0-9]{64})?$
                            timeoutSeconds:
                              description: The longest that one call may run.
                              type: integer
                              default: 5
                              maximum: 60
                              minimum: 1
                          required:
                          - from
                        prometheus:
                          description: Sizes the target from a query.
                          type: object
                          properties:
                            bufferSize:
                              description: 'Servers on top of those needed: a number or a percentage.'
                              default: 0
                              maximum: 2147483647
                              pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              description: The certificates to trust, as PEM in base64. An intermediate needs no
                                root.
                              type: string
                            timeoutSeconds:
                              description: The deadline for the whole reply.
                              type: integer
                              default: 15
                              maximum: 60
                              minimum: 1
                            query:
                              description: PromQL that gives exactly one number.
                              type: string
                              maxLength: 8192
                              minLength: 1
                            secretName:
                              description: 'A Secret in this namespace with a token, a username and a password,
                                or the keys of headers. It must have the label fleetscale.dev/credentials: "true".'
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
                            targetPerServer:
                              description: How much of that number one server takes.
                              type: integer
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
                          - query
                          - targetPerServer
                          - maxReplicas
                        schedule:
                          description: Applies a policy at certain times.
                          type: object
                          properties:
                            between:
                              description: The span of time in which it can apply.
                              type: object
                              properties:
                                start:
                                  description: Not before this time, such as 2027-01-01T17:00:00Z.
                                  type: string
                                  default: ''
                                  maxLength: 64
                                end:
                                  description: Not after this time.
                                  type: string
                                  default: ''
                                  maxLength: 64
                              default:
                                start: ''
                                end: ''
                            activePeriod:
                              description: Windows within that span.
                              type: object
                              properties:
                                timezone:
                                  description: The zone of startCron, such as Europe/Berlin. By default UTC.
                                  type: string
                                  default: ''
                                  maxLength: 64
                                startCron:
                                  description: 'When each window opens: five cron fields, or @daily and the like.
                                    Sunday is 0 or sun, never 7.'
                                  type: string
                                  default: ''
                                  maxLength: 512
                                duration:
                                  description: How long each stays open, in elapsed time, such as 1h30m. A day is
                                    24h. Without it, only between matters.
                                  type: string
                                  default: ''
                                  maxLength: 64
                              default:
                                timezone: ''
                                startCron: ''
                                duration: ''
                            leadTime:
                              description: Applies this much early, such as 2m, so that servers are Ready on time.
                              type: string
                              maxLength: 64
                            policy:
                              description: What applies meanwhile.
                              type: object
                              properties:
                                type:
                                  description: Which of the blocks beside it decides.
                                  type: string
                                  enum:
                                  - Buffer
                                  - Counter
                                  - List
                                  - Adaptive
                                  - Webhook
                                  - Wasm
                                  - Prometheus
                                buffer:
                                  description: Keeps whole servers spare.
                                  type: object
                                  properties:
                                    bufferSize:
                                      description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                        of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                        reports.'
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                        of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                        reports.'
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                        of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                        reports.'
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                adaptive:
                                  description: Works out its own buffer from the demand.
                                  type: object
                                  properties:
                                    targetSuccess:
                                      description: The share of requests to serve, from 50% to 99.9999%.
                                      type: string
                                      default: 99.9%
                                      pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                                    key:
                                      description: A counter or list, to keep its slots spare, not servers.
                                      type: string
                                      maxLength: 317
                                      minLength: 1
                                    maxWait:
                                      description: A request that gets a server within this, such as 45s, counts
                                        as served. It applies only while a FleetDemand says who waits. If it is
                                        well over a start-up, no server is kept spare.
                                      type: string
                                      maxLength: 32
                                      minLength: 2
                                      pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                                  required:
                                  - maxReplicas
                                webhook:
                                  description: Asks a server, with Agones's FleetAutoscaleReview.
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
                                      description: The certificates to trust, as PEM in base64. An intermediate
                                        needs no root.
                                      type: string
                                    timeoutSeconds:
                                      description: The deadline for the whole reply.
                                      type: integer
                                      default: 15
                                      maximum: 60
                                      minimum: 1
                                wasm:
                                  description: Asks a WebAssembly plugin the same.
                                  type: object
                                  properties:
                                    from:
                                      description: Where the module comes from.
                                      type: object
                                      properties:
                                        url:
                                          description: Where to fetch the module.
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
                                              description: The certificates to trust, as PEM in base64. An intermediate
                                                needs no root.
                                              type: string
                                      required:
                                      - url
                                    function:
                                      description: The exported function to call.
                                      type: string
                                      default: scale
                                      maxLength: 256
                                    config:
                                      description: Passed to the plugin as its configuration.
                                      type: object
                                      additionalProperties:
                                        type: string
                                    hash:
                                      description: The module's SHA-256, in hex.
                                      type: string
                                      pattern: ^([a-fA-F0-9]{64})?$
                                    timeoutSeconds:
                                      description: The longest that one call may run.
                                      type: integer
                                      default: 5
                                      maximum: 60
                                      minimum: 1
                                  required:
                                  - from
                                prometheus:
                                  description: Sizes the target from a query.
                                  type: object
                                  properties:
                                    bufferSize:
                                      description: 'Servers on top of those needed: a number or a percentage.'
                                      default: 0
                                      maximum: 2147483647
                                      pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      description: The certificates to trust, as PEM in base64. An intermediate
                                        needs no root.
                                      type: string
                                    timeoutSeconds:
                                      description: The deadline for the whole reply.
                                      type: integer
                                      default: 15
                                      maximum: 60
                                      minimum: 1
                                    query:
                                      description: PromQL that gives exactly one number.
                                      type: string
                                      maxLength: 8192
                                      minLength: 1
                                    secretName:
                                      description: 'A Secret in this namespace with a token, a username and a password,
                                        or the keys of headers. It must have the label fleetscale.dev/credentials:
                                        "true".'
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                    headers:
                                      description: Up to 16 headers, such as a tenant's. Authorization must come
                                        from the Secret, and Host is refused.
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
                                            description: In place of value, the key that holds it in the Secret
                                              of secretName.
                                            type: string
                                            maxLength: 253
                                            pattern: ^[-A-Za-z0-9_.]+$
                                        required:
                                        - name
                                      maxItems: 16
                                    targetPerServer:
                                      description: How much of that number one server takes.
                                      type: integer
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
                                  - query
                                  - targetPerServer
                                  - maxReplicas
                              required:
                              - type
                              x-kubernetes-validations:
                              - fieldPath: .buffer
                                message: type Buffer needs a buffer block
                                rule: self.type != 'Buffer' || has(self.buffer)
                              - fieldPath: .buffer.bufferSize
                                message: bufferSize can't be negative
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                  == int) || self.buffer.bufferSize >= 0)
                              - fieldPath: .buffer.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                  == int || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize in
                                  ['0%', '100%']))
                              - fieldPath: .buffer.minReplicas
                                message: minReplicas must not be above maxReplicas
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minReplicas)
                                  || !has(self.buffer.maxReplicas) || self.buffer.minReplicas <= self.buffer.maxReplicas)
                              - fieldPath: .buffer.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minBuffer)
                                  || !has(self.buffer.maxBuffer) || self.buffer.minBuffer <= self.buffer.maxBuffer)
                              - fieldPath: .buffer.maxReplicas
                                message: maxReplicas must be at least bufferSize
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                  == int) || self.buffer.maxReplicas >= self.buffer.bufferSize)
                              - fieldPath: .buffer.minReplicas
                                message: minReplicas must be 0 or at least bufferSize
                                rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                  == int) || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                              - fieldPath: .buffer.minReplicas
                                message: a percentage of nothing is nothing, so set minReplicas or minBuffer to
                                  at least 1
                                rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                  == int || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas >=
                                  1 || (has(self.buffer.minBuffer) && self.buffer.minBuffer >= 1))
                              - fieldPath: .counter
                                message: type Counter needs a counter block
                                rule: self.type != 'Counter' || has(self.counter)
                              - fieldPath: .counter.bufferSize
                                message: bufferSize can't be negative
                                rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                  == int) || self.counter.bufferSize >= 0)
                              - fieldPath: .counter.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                  == int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in
                                  ['0%', '100%']))
                              - fieldPath: .counter.minCapacity
                                message: minCapacity must not be above maxCapacity
                                rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity)
                                  || !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                              - fieldPath: .counter.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer)
                                  || !has(self.counter.maxBuffer) || self.counter.minBuffer <= self.counter.maxBuffer)
                              - fieldPath: .counter.maxCapacity
                                message: maxCapacity must be at least bufferSize
                                rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                  == int) || self.counter.maxCapacity >= self.counter.bufferSize)
                              - fieldPath: .counter.minCapacity
                                message: minCapacity must be 0 or at least bufferSize
                                rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                  == int) || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                              - fieldPath: .counter.minCapacity
                                message: a percentage of nothing is nothing, so set minCapacity or minBuffer to
                                  at least 1
                                rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                  == int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >=
                                  1 || (has(self.counter.minBuffer) && self.counter.minBuffer >= 1))
                              - fieldPath: .list
                                message: type List needs a list block
                                rule: self.type != 'List' || has(self.list)
                              - fieldPath: .list.bufferSize
                                message: bufferSize can't be negative
                                rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) ==
                                  int) || self.list.bufferSize >= 0)
                              - fieldPath: .list.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int
                                  || self.list.bufferSize.endsWith('%') && !(self.list.bufferSize in ['0%', '100%']))
                              - fieldPath: .list.minCapacity
                                message: minCapacity must not be above maxCapacity
                                rule: self.type != 'List' || !has(self.list) || (!has(self.list.minCapacity) ||
                                  !has(self.list.maxCapacity) || self.list.minCapacity <= self.list.maxCapacity)
                              - fieldPath: .list.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'List' || !has(self.list) || (!has(self.list.minBuffer) || !has(self.list.maxBuffer)
                                  || self.list.minBuffer <= self.list.maxBuffer)
                              - fieldPath: .list.maxCapacity
                                message: maxCapacity must be at least bufferSize
                                rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) ==
                                  int) || self.list.maxCapacity >= self.list.bufferSize)
                              - fieldPath: .list.minCapacity
                                message: minCapacity must be 0 or at least bufferSize
                                rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) ==
                                  int) || self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                              - fieldPath: .list.minCapacity
                                message: a percentage of nothing is nothing, so set minCapacity or minBuffer to
                                  at least 1
                                rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int
                                  || !self.list.bufferSize.endsWith('%') || self.list.minCapacity >= 1 || (has(self.list.minBuffer)
                                  && self.list.minBuffer >= 1))
                              - fieldPath: .adaptive
                                message: type Adaptive needs a adaptive block
                                rule: self.type != 'Adaptive' || has(self.adaptive)
                              - fieldPath: .adaptive.minReplicas
                                message: minReplicas must not be above maxReplicas
                                rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                                  || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                              - fieldPath: .webhook
                                message: type Webhook needs a webhook block
                                rule: self.type != 'Webhook' || has(self.webhook)
                              - fieldPath: .webhook.url
                                message: set exactly one of url and service
                                rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) !=
                                  has(self.webhook.service))
                              - fieldPath: .wasm
                                message: type Wasm needs a wasm block
                                rule: self.type != 'Wasm' || has(self.wasm)
                              - fieldPath: .wasm.from.url.url
                                message: set exactly one of url and service
                                rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) !=
                                  has(self.wasm.from.url.service))
                              - fieldPath: .prometheus
                                message: type Prometheus needs a prometheus block
                                rule: self.type != 'Prometheus' || has(self.prometheus)
                              - fieldPath: .prometheus.url
                                message: set exactly one of url and service
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url)
                                  != has(self.prometheus.service))
                              - fieldPath: .prometheus.bufferSize
                                message: bufferSize must not be negative
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                  != int || self.prometheus.bufferSize >= 0)
                              - fieldPath: .prometheus.bufferSize
                                message: bufferSize must be a whole percentage from 1% to 99%, or a number that
                                  is not quoted (5, not "5")
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                  == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize
                                  in ['0%', '100%']))
                              - fieldPath: .prometheus.minReplicas
                                message: minReplicas must not be above maxReplicas
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                                  || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                              - fieldPath: .prometheus.minBuffer
                                message: minBuffer must not be above maxBuffer
                                rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                                  || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                          required:
                          - policy
                        max:
                          description: The largest answer wins.
                          type: array
                          items:
                            type: object
                            properties:
                              type:
                                description: Which of the blocks beside it decides.
                                type: string
                                enum:
                                - Buffer
                                - Counter
                                - List
                                - Adaptive
                                - Webhook
                                - Wasm
                                - Prometheus
                                - Schedule
                              buffer:
                                description: Keeps whole servers spare.
                                type: object
                                properties:
                                  bufferSize:
                                    description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                      of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                      reports.'
                                    maximum: 2147483647
                                    pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                    description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                      of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                      reports.'
                                    maximum: 2147483647
                                    pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                    description: 'How much to keep spare: a number, or a percentage (1% to 99%)
                                      of spare plus allocated. With 0, servers start only for those whom a FleetDemand
                                      reports.'
                                    maximum: 2147483647
                                    pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                              adaptive:
                                description: Works out its own buffer from the demand.
                                type: object
                                properties:
                                  targetSuccess:
                                    description: The share of requests to serve, from 50% to 99.9999%.
                                    type: string
                                    default: 99.9%
                                    pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                                  key:
                                    description: A counter or list, to keep its slots spare, not servers.
                                    type: string
                                    maxLength: 317
                                    minLength: 1
                                  maxWait:
                                    description: A request that gets a server within this, such as 45s, counts as
                                      served. It applies only while a FleetDemand says who waits. If it is well
                                      over a start-up, no server is kept spare.
                                    type: string
                                    maxLength: 32
                                    minLength: 2
                                    pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                                required:
                                - maxReplicas
                              webhook:
                                description: Asks a server, with Agones's FleetAutoscaleReview.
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
                                    description: The certificates to trust, as PEM in base64. An intermediate needs
                                      no root.
                                    type: string
                                  timeoutSeconds:
                                    description: The deadline for the whole reply.
                                    type: integer
                                    default: 15
                                    maximum: 60
                                    minimum: 1
                              wasm:
                                description: Asks a WebAssembly plugin the same.
                                type: object
                                properties:
                                  from:
                                    description: Where the module comes from.
                                    type: object
                                    properties:
                                      url:
                                        description: Where to fetch the module.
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
                                            description: The certificates to trust, as PEM in base64. An intermediate
                                              needs no root.
                                            type: string
                                    required:
                                    - url
                                  function:
                                    description: The exported function to call.
                                    type: string
                                    default: scale
                                    maxLength: 256
                                  config:
                                    description: Passed to the plugin as its configuration.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  hash:
                                    description: The module's SHA-256, in hex.
                                    type: string
                                    pattern: ^([a-fA-F0-9]{64})?$
                                  timeoutSeconds:
                                    description: The longest that one call may run.
                                    type: integer
                                    default: 5
                                    maximum: 60
                                    minimum: 1
                                required:
                                - from
                              prometheus:
                                description: Sizes the target from a query.
                                type: object
                                properties:
                                  bufferSize:
                                    description: 'Servers on top of those needed: a number or a percentage.'
                                    default: 0
                                    maximum: 2147483647
                                    pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                    description: The certificates to trust, as PEM in base64. An intermediate needs
                                      no root.
                                    type: string
                                  timeoutSeconds:
                                    description: The deadline for the whole reply.
                                    type: integer
                                    default: 15
                                    maximum: 60
                                    minimum: 1
                                  query:
                                    description: PromQL that gives exactly one number.
                                    type: string
                                    maxLength: 8192
                                    minLength: 1
                                  secretName:
                                    description: 'A Secret in this namespace with a token, a username and a password,
                                      or the keys of headers. It must have the label fleetscale.dev/credentials:
                                      "true".'
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  headers:
                                    description: Up to 16 headers, such as a tenant's. Authorization must come from
                                      the Secret, and Host is refused.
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
                                          description: In place of value, the key that holds it in the Secret of
                                            secretName.
                                          type: string
                                          maxLength: 253
                                          pattern: ^[-A-Za-z0-9_.]+$
                                      required:
                                      - name
                                    maxItems: 16
                                  targetPerServer:
                                    description: How much of that number one server takes.
                                    type: integer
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
                                - query
                                - targetPerServer
                                - maxReplicas
                              schedule:
                                description: Applies a policy at certain times.
                                type: object
                                properties:
                                  between:
                                    description: The span of time in which it can apply.
                                    type: object
                                    properties:
                                      start:
                                        description: Not before this time, such as 2027-01-01T17:00:00Z.
                                        type: string
                                        default: ''
                                        maxLength: 64
                                      end:
                                        description: Not after this time.
                                        type: string
                                        default: ''
                                        maxLength: 64
                                    default:
                                      start: ''
                                      end: ''
                                  activePeriod:
                                    description: Windows within that span.
                                    type: object
                                    properties:
                                      timezone:
                                        description: The zone of startCron, such as Europe/Berlin. By default UTC.
                                        type: string
                                        default: ''
                                        maxLength: 64
                                      startCron:
                                        description: 'When each window opens: five cron fields, or @daily and the
                                          like. Sunday is 0 or sun, never 7.'
                                        type: string
                                        default: ''
                                        maxLength: 512
                                      duration:
                                        description: How long each stays open, in elapsed time, such as 1h30m. A
                                          day is 24h. Without it, only between matters.
                                        type: string
                                        default: ''
                                        maxLength: 64
                                    default:
                                      timezone: ''
                                      startCron: ''
                                      duration: ''
                                  leadTime:
                                    description: Applies this much early, such as 2m, so that servers are Ready
                                      on time.
                                    type: string
                                    maxLength: 64
                                  policy:
                                    description: What applies meanwhile.
                                    type: object
                                    properties:
                                      type:
                                        description: Which of the blocks beside it decides.
                                        type: string
                                        enum:
                                        - Buffer
                                        - Counter
                                        - List
                                        - Adaptive
                                        - Webhook
                                        - Wasm
                                        - Prometheus
                                      buffer:
                                        description: Keeps whole servers spare.
                                        type: object
                                        properties:
                                          bufferSize:
                                            description: 'How much to keep spare: a number, or a percentage (1%
                                              to 99%) of spare plus allocated. With 0, servers start only for those
                                              whom a FleetDemand reports.'
                                            maximum: 2147483647
                                            pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                            description: 'How much to keep spare: a number, or a percentage (1%
                                              to 99%) of spare plus allocated. With 0, servers start only for those
                                              whom a FleetDemand reports.'
                                            maximum: 2147483647
                                            pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                            description: 'How much to keep spare: a number, or a percentage (1%
                                              to 99%) of spare plus allocated. With 0, servers start only for those
                                              whom a FleetDemand reports.'
                                            maximum: 2147483647
                                            pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                      adaptive:
                                        description: Works out its own buffer from the demand.
                                        type: object
                                        properties:
                                          targetSuccess:
                                            description: The share of requests to serve, from 50% to 99.9999%.
                                            type: string
                                            default: 99.9%
                                            pattern: ^[5-9][0-9](\.[0-9]{1,4})?%$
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
                                          key:
                                            description: A counter or list, to keep its slots spare, not servers.
                                            type: string
                                            maxLength: 317
                                            minLength: 1
                                          maxWait:
                                            description: A request that gets a server within this, such as 45s,
                                              counts as served. It applies only while a FleetDemand says who waits.
                                              If it is well over a start-up, no server is kept spare.
                                            type: string
                                            maxLength: 32
                                            minLength: 2
                                            pattern: ^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$
                                        required:
                                        - maxReplicas
                                      webhook:
                                        description: Asks a server, with Agones's FleetAutoscaleReview.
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
                                            description: The certificates to trust, as PEM in base64. An intermediate
                                              needs no root.
                                            type: string
                                          timeoutSeconds:
                                            description: The deadline for the whole reply.
                                            type: integer
                                            default: 15
                                            maximum: 60
                                            minimum: 1
                                      wasm:
                                        description: Asks a WebAssembly plugin the same.
                                        type: object
                                        properties:
                                          from:
                                            description: Where the module comes from.
                                            type: object
                                            properties:
                                              url:
                                                description: Where to fetch the module.
                                                type: object
                                                properties:
                                                  url:
                                                    description: An http or https address.
                                                    type: string
                                                    maxLength: 4096
                                                  service:
                                                    description: A Service, in place of url. With caBundle, it is
                                                      https.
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
                                                    description: The certificates to trust, as PEM in base64. An
                                                      intermediate needs no root.
                                                    type: string
                                            required:
                                            - url
                                          function:
                                            description: The exported function to call.
                                            type: string
                                            default: scale
                                            maxLength: 256
                                          config:
                                            description: Passed to the plugin as its configuration.
                                            type: object
                                            additionalProperties:
                                              type: string
                                          hash:
                                            description: The module's SHA-256, in hex.
                                            type: string
                                            pattern: ^([a-fA-F0-9]{64})?$
                                          timeoutSeconds:
                                            description: The longest that one call may run.
                                            type: integer
                                            default: 5
                                            maximum: 60
                                            minimum: 1
                                        required:
                                        - from
                                      prometheus:
                                        description: Sizes the target from a query.
                                        type: object
                                        properties:
                                          bufferSize:
                                            description: 'Servers on top of those needed: a number or a percentage.'
                                            default: 0
                                            maximum: 2147483647
                                            pattern: ^[+]?0{0,8}[1-9][0-9]?%$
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
                                            description: The certificates to trust, as PEM in base64. An intermediate
                                              needs no root.
                                            type: string
                                          timeoutSeconds:
                                            description: The deadline for the whole reply.
                                            type: integer
                                            default: 15
                                            maximum: 60
                                            minimum: 1
                                          query:
                                            description: PromQL that gives exactly one number.
                                            type: string
                                            maxLength: 8192
                                            minLength: 1
                                          secretName:
                                            description: 'A Secret in this namespace with a token, a username and
                                              a password, or the keys of headers. It must have the label fleetscale.dev/credentials:
                                              "true".'
                                            type: string
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                          headers:
                                            description: Up to 16 headers, such as a tenant's. Authorization must
                                              come from the Secret, and Host is refused.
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
                                                  description: In place of value, the key that holds it in the Secret
                                                    of secretName.
                                                  type: string
                                                  maxLength: 253
                                                  pattern: ^[-A-Za-z0-9_.]+$
                                              required:
                                              - name
                                            maxItems: 16
                                          targetPerServer:
                                            description: How much of that number one server takes.
                                            type: integer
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
                                        - query
                                        - targetPerServer
                                        - maxReplicas
                                    required:
                                    - type
                                    x-kubernetes-validations:
                                    - fieldPath: .buffer
                                      message: type Buffer needs a buffer block
                                      rule: self.type != 'Buffer' || has(self.buffer)
                                    - fieldPath: .buffer.bufferSize
                                      message: bufferSize can't be negative
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                        == int) || self.buffer.bufferSize >= 0)
                                    - fieldPath: .buffer.bufferSize
                                      message: bufferSize must be a whole percentage from 1% to 99%, or a number
                                        that is not quoted (5, not "5")
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                        == int || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize
                                        in ['0%', '100%']))
                                    - fieldPath: .buffer.minReplicas
                                      message: minReplicas must not be above maxReplicas
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minReplicas)
                                        || !has(self.buffer.maxReplicas) || self.buffer.minReplicas <= self.buffer.maxReplicas)
                                    - fieldPath: .buffer.minBuffer
                                      message: minBuffer must not be above maxBuffer
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minBuffer)
                                        || !has(self.buffer.maxBuffer) || self.buffer.minBuffer <= self.buffer.maxBuffer)
                                    - fieldPath: .buffer.maxReplicas
                                      message: maxReplicas must be at least bufferSize
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                        == int) || self.buffer.maxReplicas >= self.buffer.bufferSize)
                                    - fieldPath: .buffer.minReplicas
                                      message: minReplicas must be 0 or at least bufferSize
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                        == int) || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                                    - fieldPath: .buffer.minReplicas
                                      message: a percentage of nothing is nothing, so set minReplicas or minBuffer
                                        to at least 1
                                      rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                        == int || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas
                                        >= 1 || (has(self.buffer.minBuffer) && self.buffer.minBuffer >= 1))
                                    - fieldPath: .counter
                                      message: type Counter needs a counter block
                                      rule: self.type != 'Counter' || has(self.counter)
                                    - fieldPath: .counter.bufferSize
                                      message: bufferSize can't be negative
                                      rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                        == int) || self.counter.bufferSize >= 0)
                                    - fieldPath: .counter.bufferSize
                                      message: bufferSize must be a whole percentage from 1% to 99%, or a number
                                        that is not quoted (5, not "5")
                                      rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                        == int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize
                                        in ['0%', '100%']))
                                    - fieldPath: .counter.minCapacity
                                      message: minCapacity must not be above maxCapacity
                                      rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity)
                                        || !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                                    - fieldPath: .counter.minBuffer
                                      message: minBuffer must not be above maxBuffer
                                      rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer)
                                        || !has(self.counter.maxBuffer) || self.counter.minBuffer <= self.counter.maxBuffer)
                                    - fieldPath: .counter.maxCapacity
                                      message: maxCapacity must be at least bufferSize
                                      rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                        == int) || self.counter.maxCapacity >= self.counter.bufferSize)
                                    - fieldPath: .counter.minCapacity
                                      message: minCapacity must be 0 or at least bufferSize
                                      rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                        == int) || self.counter.minCapacity == 0 || self.counter.minCapacity >=
                                        self.counter.bufferSize)
                                    - fieldPath: .counter.minCapacity
                                      message: a percentage of nothing is nothing, so set minCapacity or minBuffer
                                        to at least 1
                                      rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                        == int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity
                                        >= 1 || (has(self.counter.minBuffer) && self.counter.minBuffer >= 1))
                                    - fieldPath: .list
                                      message: type List needs a list block
                                      rule: self.type != 'List' || has(self.list)
                                    - fieldPath: .list.bufferSize
                                      message: bufferSize can't be negative
                                      rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize)
                                        == int) || self.list.bufferSize >= 0)
                                    - fieldPath: .list.bufferSize
                                      message: bufferSize must be a whole percentage from 1% to 99%, or a number
                                        that is not quoted (5, not "5")
                                      rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize)
                                        == int || self.list.bufferSize.endsWith('%') && !(self.list.bufferSize in
                                        ['0%', '100%']))
                                    - fieldPath: .list.minCapacity
                                      message: minCapacity must not be above maxCapacity
                                      rule: self.type != 'List' || !has(self.list) || (!has(self.list.minCapacity)
                                        || !has(self.list.maxCapacity) || self.list.minCapacity <= self.list.maxCapacity)
                                    - fieldPath: .list.minBuffer
                                      message: minBuffer must not be above maxBuffer
                                      rule: self.type != 'List' || !has(self.list) || (!has(self.list.minBuffer)
                                        || !has(self.list.maxBuffer) || self.list.minBuffer <= self.list.maxBuffer)
                                    - fieldPath: .list.maxCapacity
                                      message: maxCapacity must be at least bufferSize
                                      rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize)
                                        == int) || self.list.maxCapacity >= self.list.bufferSize)
                                    - fieldPath: .list.minCapacity
                                      message: minCapacity must be 0 or at least bufferSize
                                      rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize)
                                        == int) || self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                                    - fieldPath: .list.minCapacity
                                      message: a percentage of nothing is nothing, so set minCapacity or minBuffer
                                        to at least 1
                                      rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize)
                                        == int || !self.list.bufferSize.endsWith('%') || self.list.minCapacity >=
                                        1 || (has(self.list.minBuffer) && self.list.minBuffer >= 1))
                                    - fieldPath: .adaptive
                                      message: type Adaptive needs a adaptive block
                                      rule: self.type != 'Adaptive' || has(self.adaptive)
                                    - fieldPath: .adaptive.minReplicas
                                      message: minReplicas must not be above maxReplicas
                                      rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                                        || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                                    - fieldPath: .webhook
                                      message: type Webhook needs a webhook block
                                      rule: self.type != 'Webhook' || has(self.webhook)
                                    - fieldPath: .webhook.url
                                      message: set exactly one of url and service
                                      rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url)
                                        != has(self.webhook.service))
                                    - fieldPath: .wasm
                                      message: type Wasm needs a wasm block
                                      rule: self.type != 'Wasm' || has(self.wasm)
                                    - fieldPath: .wasm.from.url.url
                                      message: set exactly one of url and service
                                      rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url)
                                        != has(self.wasm.from.url.service))
                                    - fieldPath: .prometheus
                                      message: type Prometheus needs a prometheus block
                                      rule: self.type != 'Prometheus' || has(self.prometheus)
                                    - fieldPath: .prometheus.url
                                      message: set exactly one of url and service
                                      rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url)
                                        != has(self.prometheus.service))
                                    - fieldPath: .prometheus.bufferSize
                                      message: bufferSize must not be negative
                                      rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                        != int || self.prometheus.bufferSize >= 0)
                                    - fieldPath: .prometheus.bufferSize
                                      message: bufferSize must be a whole percentage from 1% to 99%, or a number
                                        that is not quoted (5, not "5")
                                      rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                        == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize
                                        in ['0%', '100%']))
                                    - fieldPath: .prometheus.minReplicas
                                      message: minReplicas must not be above maxReplicas
                                      rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                                        || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                                    - fieldPath: .prometheus.minBuffer
                                      message: minBuffer must not be above maxBuffer
                                      rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                                        || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                                required:
                                - policy
                              id:
                                description: Names the entry in status. By default, its index.
                                type: string
                                default: ''
                                maxLength: 253
                            required:
                            - type
                            x-kubernetes-validations:
                            - fieldPath: .buffer
                              message: type Buffer needs a buffer block
                              rule: self.type != 'Buffer' || has(self.buffer)
                            - fieldPath: .buffer.bufferSize
                              message: bufferSize can't be negative
                              rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                == int) || self.buffer.bufferSize >= 0)
                            - fieldPath: .buffer.bufferSize
                              message: bufferSize must be a whole percentage from 1% to 99%, or a number that is
                                not quoted (5, not "5")
                              rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                == int || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize in ['0%',
                                '100%']))
                            - fieldPath: .buffer.minReplicas
                              message: minReplicas must not be above maxReplicas
                              rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minReplicas)
                                || !has(self.buffer.maxReplicas) || self.buffer.minReplicas <= self.buffer.maxReplicas)
                            - fieldPath: .buffer.minBuffer
                              message: minBuffer must not be above maxBuffer
                              rule: self.type != 'Buffer' || !has(self.buffer) || (!has(self.buffer.minBuffer) ||
                                !has(self.buffer.maxBuffer) || self.buffer.minBuffer <= self.buffer.maxBuffer)
                            - fieldPath: .buffer.maxReplicas
                              message: maxReplicas must be at least bufferSize
                              rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                == int) || self.buffer.maxReplicas >= self.buffer.bufferSize)
                            - fieldPath: .buffer.minReplicas
                              message: minReplicas must be 0 or at least bufferSize
                              rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize)
                                == int) || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                            - fieldPath: .buffer.minReplicas
                              message: a percentage of nothing is nothing, so set minReplicas or minBuffer to at
                                least 1
                              rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize)
                                == int || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas >= 1
                                || (has(self.buffer.minBuffer) && self.buffer.minBuffer >= 1))
                            - fieldPath: .counter
                              message: type Counter needs a counter block
                              rule: self.type != 'Counter' || has(self.counter)
                            - fieldPath: .counter.bufferSize
                              message: bufferSize can't be negative
                              rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                == int) || self.counter.bufferSize >= 0)
                            - fieldPath: .counter.bufferSize
                              message: bufferSize must be a whole percentage from 1% to 99%, or a number that is
                                not quoted (5, not "5")
                              rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                == int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in
                                ['0%', '100%']))
                            - fieldPath: .counter.minCapacity
                              message: minCapacity must not be above maxCapacity
                              rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity)
                                || !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                            - fieldPath: .counter.minBuffer
                              message: minBuffer must not be above maxBuffer
                              rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer)
                                || !has(self.counter.maxBuffer) || self.counter.minBuffer <= self.counter.maxBuffer)
                            - fieldPath: .counter.maxCapacity
                              message: maxCapacity must be at least bufferSize
                              rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                == int) || self.counter.maxCapacity >= self.counter.bufferSize)
                            - fieldPath: .counter.minCapacity
                              message: minCapacity must be 0 or at least bufferSize
                              rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize)
                                == int) || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                            - fieldPath: .counter.minCapacity
                              message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at
                                least 1
                              rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize)
                                == int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >=
                                1 || (has(self.counter.minBuffer) && self.counter.minBuffer >= 1))
                            - fieldPath: .list
                              message: type List needs a list block
                              rule: self.type != 'List' || has(self.list)
                            - fieldPath: .list.bufferSize
                              message: bufferSize can't be negative
                              rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int)
                                || self.list.bufferSize >= 0)
                            - fieldPath: .list.bufferSize
                              message: bufferSize must be a whole percentage from 1% to 99%, or a number that is
                                not quoted (5, not "5")
                              rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int
                                || self.list.bufferSize.endsWith('%') && !(self.list.bufferSize in ['0%', '100%']))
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
                              rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int)
                                || self.list.maxCapacity >= self.list.bufferSize)
                            - fieldPath: .list.minCapacity
                              message: minCapacity must be 0 or at least bufferSize
                              rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int)
                                || self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                            - fieldPath: .list.minCapacity
                              message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at
                                least 1
                              rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int
                                || !self.list.bufferSize.endsWith('%') || self.list.minCapacity >= 1 || (has(self.list.minBuffer)
                                && self.list.minBuffer >= 1))
                            - fieldPath: .adaptive
                              message: type Adaptive needs a adaptive block
                              rule: self.type != 'Adaptive' || has(self.adaptive)
                            - fieldPath: .adaptive.minReplicas
                              message: minReplicas must not be above maxReplicas
                              rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                                || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                            - fieldPath: .webhook
                              message: type Webhook needs a webhook block
                              rule: self.type != 'Webhook' || has(self.webhook)
                            - fieldPath: .webhook.url
                              message: set exactly one of url and service
                              rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) != has(self.webhook.service))
                            - fieldPath: .wasm
                              message: type Wasm needs a wasm block
                              rule: self.type != 'Wasm' || has(self.wasm)
                            - fieldPath: .wasm.from.url.url
                              message: set exactly one of url and service
                              rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) != has(self.wasm.from.url.service))
                            - fieldPath: .prometheus
                              message: type Prometheus needs a prometheus block
                              rule: self.type != 'Prometheus' || has(self.prometheus)
                            - fieldPath: .prometheus.url
                              message: set exactly one of url and service
                              rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url)
                                != has(self.prometheus.service))
                            - fieldPath: .prometheus.bufferSize
                              message: bufferSize must not be negative
                              rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                != int || self.prometheus.bufferSize >= 0)
                            - fieldPath: .prometheus.bufferSize
                              message: bufferSize must be a whole percentage from 1% to 99%, or a number that is
                                not quoted (5, not "5")
                              rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                                == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize
                                in ['0%', '100%']))
                            - fieldPath: .prometheus.minReplicas
                              message: minReplicas must not be above maxReplicas
                              rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                                || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                            - fieldPath: .prometheus.minBuffer
                              message: minBuffer must not be above maxBuffer
                              rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                                || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                            - fieldPath: .schedule
                              message: type Schedule needs a schedule block
                              rule: self.type != 'Schedule' || has(self.schedule)
                          maxItems: 16
                        id:
                          description: Names the entry in status. By default, its index.
                          type: string
                          default: ''
                          maxLength: 253
                      required:
                      - type
                      x-kubernetes-validations:
                      - fieldPath: .buffer
                        message: type Buffer needs a buffer block
                        rule: self.type != 'Buffer' || has(self.buffer)
                      - fieldPath: .buffer.bufferSize
                        message: bufferSize can't be negative
                        rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int)
                          || self.buffer.bufferSize >= 0)
                      - fieldPath: .buffer.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int
                          || self.buffer.bufferSize.endsWith('%') && !(self.buffer.bufferSize in ['0%', '100%']))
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
                        rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int)
                          || self.buffer.maxReplicas >= self.buffer.bufferSize)
                      - fieldPath: .buffer.minReplicas
                        message: minReplicas must be 0 or at least bufferSize
                        rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int)
                          || self.buffer.minReplicas == 0 || self.buffer.minReplicas >= self.buffer.bufferSize)
                      - fieldPath: .buffer.minReplicas
                        message: a percentage of nothing is nothing, so set minReplicas or minBuffer to at least
                          1
                        rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int
                          || !self.buffer.bufferSize.endsWith('%') || self.buffer.minReplicas >= 1 || (has(self.buffer.minBuffer)
                          && self.buffer.minBuffer >= 1))
                      - fieldPath: .counter
                        message: type Counter needs a counter block
                        rule: self.type != 'Counter' || has(self.counter)
                      - fieldPath: .counter.bufferSize
                        message: bufferSize can't be negative
                        rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) ==
                          int) || self.counter.bufferSize >= 0)
                      - fieldPath: .counter.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) ==
                          int || self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in ['0%', '100%']))
                      - fieldPath: .counter.minCapacity
                        message: minCapacity must not be above maxCapacity
                        rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minCapacity) ||
                          !has(self.counter.maxCapacity) || self.counter.minCapacity <= self.counter.maxCapacity)
                      - fieldPath: .counter.minBuffer
                        message: minBuffer must not be above maxBuffer
                        rule: self.type != 'Counter' || !has(self.counter) || (!has(self.counter.minBuffer) || !has(self.counter.maxBuffer)
                          || self.counter.minBuffer <= self.counter.maxBuffer)
                      - fieldPath: .counter.maxCapacity
                        message: maxCapacity must be at least bufferSize
                        rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) ==
                          int) || self.counter.maxCapacity >= self.counter.bufferSize)
                      - fieldPath: .counter.minCapacity
                        message: minCapacity must be 0 or at least bufferSize
                        rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) ==
                          int) || self.counter.minCapacity == 0 || self.counter.minCapacity >= self.counter.bufferSize)
                      - fieldPath: .counter.minCapacity
                        message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least
                          1
                        rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) ==
                          int || !self.counter.bufferSize.endsWith('%') || self.counter.minCapacity >= 1 || (has(self.counter.minBuffer)
                          && self.counter.minBuffer >= 1))
                      - fieldPath: .list
                        message: type List needs a list block
                        rule: self.type != 'List' || has(self.list)
                      - fieldPath: .list.bufferSize
                        message: bufferSize can't be negative
                        rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) ||
                          self.list.bufferSize >= 0)
                      - fieldPath: .list.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || self.list.bufferSize.endsWith('%')
                          && !(self.list.bufferSize in ['0%', '100%']))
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
                        rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) ||
                          self.list.maxCapacity >= self.list.bufferSize)
                      - fieldPath: .list.minCapacity
                        message: minCapacity must be 0 or at least bufferSize
                        rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) ||
                          self.list.minCapacity == 0 || self.list.minCapacity >= self.list.bufferSize)
                      - fieldPath: .list.minCapacity
                        message: a percentage of nothing is nothing, so set minCapacity or minBuffer to at least
                          1
                        rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || !self.list.bufferSize.endsWith('%')
                          || self.list.minCapacity >= 1 || (has(self.list.minBuffer) && self.list.minBuffer >= 1))
                      - fieldPath: .adaptive
                        message: type Adaptive needs a adaptive block
                        rule: self.type != 'Adaptive' || has(self.adaptive)
                      - fieldPath: .adaptive.minReplicas
                        message: minReplicas must not be above maxReplicas
                        rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas)
                          || !has(self.adaptive.maxReplicas) || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                      - fieldPath: .webhook
                        message: type Webhook needs a webhook block
                        rule: self.type != 'Webhook' || has(self.webhook)
                      - fieldPath: .webhook.url
                        message: set exactly one of url and service
                        rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) != has(self.webhook.service))
                      - fieldPath: .wasm
                        message: type Wasm needs a wasm block
                        rule: self.type != 'Wasm' || has(self.wasm)
                      - fieldPath: .wasm.from.url.url
                        message: set exactly one of url and service
                        rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) != has(self.wasm.from.url.service))
                      - fieldPath: .prometheus
                        message: type Prometheus needs a prometheus block
                        rule: self.type != 'Prometheus' || has(self.prometheus)
                      - fieldPath: .prometheus.url
                        message: set exactly one of url and service
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url) !=
                          has(self.prometheus.service))
                      - fieldPath: .prometheus.bufferSize
                        message: bufferSize must not be negative
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                          != int || self.prometheus.bufferSize >= 0)
                      - fieldPath: .prometheus.bufferSize
                        message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                          (5, not "5")
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                          == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize in
                          ['0%', '100%']))
                      - fieldPath: .prometheus.minReplicas
                        message: minReplicas must not be above maxReplicas
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                          || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                      - fieldPath: .prometheus.minBuffer
                        message: minBuffer must not be above maxBuffer
                        rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer)
                          || !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                      - fieldPath: .schedule
                        message: type Schedule needs a schedule block
                        rule: self.type != 'Schedule' || has(self.schedule)
                      - fieldPath: .max
                        message: type Max needs a max with at least one entry
                        rule: self.type != 'Max' || has(self.max) && size(self.max) > 0
                      - fieldPath: .max
                        message: no two entries may have the same id
                        rule: '!has(self.max) || self.max.all(a, a.id == '''' || self.max.exists_one(b, a.id ==
                          b.id))'
                    maxItems: 64
                required:
                - type
                x-kubernetes-validations:
                - fieldPath: .buffer
                  message: type Buffer needs a buffer block
                  rule: self.type != 'Buffer' || has(self.buffer)
                - fieldPath: .buffer.bufferSize
                  message: bufferSize can't be negative
                  rule: self.type != 'Buffer' || !has(self.buffer) || (!(type(self.buffer.bufferSize) == int) ||
                    self.buffer.bufferSize >= 0)
                - fieldPath: .buffer.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'Buffer' || !has(self.buffer) || (type(self.buffer.bufferSize) == int || self.buffer.bufferSize.endsWith('%')
                    && !(self.buffer.bufferSize in ['0%', '100%']))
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
                  message: bufferSize can't be negative
                  rule: self.type != 'Counter' || !has(self.counter) || (!(type(self.counter.bufferSize) == int)
                    || self.counter.bufferSize >= 0)
                - fieldPath: .counter.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'Counter' || !has(self.counter) || (type(self.counter.bufferSize) == int ||
                    self.counter.bufferSize.endsWith('%') && !(self.counter.bufferSize in ['0%', '100%']))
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
                  message: bufferSize can't be negative
                  rule: self.type != 'List' || !has(self.list) || (!(type(self.list.bufferSize) == int) || self.list.bufferSize
                    >= 0)
                - fieldPath: .list.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'List' || !has(self.list) || (type(self.list.bufferSize) == int || self.list.bufferSize.endsWith('%')
                    && !(self.list.bufferSize in ['0%', '100%']))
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
                - fieldPath: .adaptive
                  message: type Adaptive needs a adaptive block
                  rule: self.type != 'Adaptive' || has(self.adaptive)
                - fieldPath: .adaptive.minReplicas
                  message: minReplicas must not be above maxReplicas
                  rule: self.type != 'Adaptive' || !has(self.adaptive) || (!has(self.adaptive.minReplicas) || !has(self.adaptive.maxReplicas)
                    || self.adaptive.minReplicas <= self.adaptive.maxReplicas)
                - fieldPath: .webhook
                  message: type Webhook needs a webhook block
                  rule: self.type != 'Webhook' || has(self.webhook)
                - fieldPath: .webhook.url
                  message: set exactly one of url and service
                  rule: self.type != 'Webhook' || !has(self.webhook) || (has(self.webhook.url) != has(self.webhook.service))
                - fieldPath: .wasm
                  message: type Wasm needs a wasm block
                  rule: self.type != 'Wasm' || has(self.wasm)
                - fieldPath: .wasm.from.url.url
                  message: set exactly one of url and service
                  rule: self.type != 'Wasm' || !has(self.wasm) || (has(self.wasm.from.url.url) != has(self.wasm.from.url.service))
                - fieldPath: .prometheus
                  message: type Prometheus needs a prometheus block
                  rule: self.type != 'Prometheus' || has(self.prometheus)
                - fieldPath: .prometheus.url
                  message: set exactly one of url and service
                  rule: self.type != 'Prometheus' || !has(self.prometheus) || (has(self.prometheus.url) != has(self.prometheus.service))
                - fieldPath: .prometheus.bufferSize
                  message: bufferSize must not be negative
                  rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                    != int || self.prometheus.bufferSize >= 0)
                - fieldPath: .prometheus.bufferSize
                  message: bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted
                    (5, not "5")
                  rule: self.type != 'Prometheus' || !has(self.prometheus) || (type(self.prometheus.bufferSize)
                    == int || self.prometheus.bufferSize.endsWith('%') && !(self.prometheus.bufferSize in ['0%',
                    '100%']))
                - fieldPath: .prometheus.minReplicas
                  message: minReplicas must not be above maxReplicas
                  rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minReplicas)
                    || !has(self.prometheus.maxReplicas) || self.prometheus.minReplicas <= self.prometheus.maxReplicas)
                - fieldPath: .prometheus.minBuffer
                  message: minBuffer must not be above maxBuffer
                  rule: self.type != 'Prometheus' || !has(self.prometheus) || (!has(self.prometheus.minBuffer) ||
                    !has(self.prometheus.maxBuffer) || self.prometheus.minBuffer <= self.prometheus.maxBuffer)
                - fieldPath: .schedule
                  message: type Schedule needs a schedule block
                  rule: self.type != 'Schedule' || has(self.schedule)
                - fieldPath: .max
                  message: type Max needs a max with at least one entry
                  rule: self.type != 'Max' || has(self.max) && size(self.max) > 0
                - fieldPath: .max
                  message: no two entries may have the same id
                  rule: '!has(self.max) || self.max.all(a, a.id == '''' || self.max.exists_one(b, a.id == b.id))'
                - fieldPath: .chain
                  message: type Chain needs a chain with at least one entry
                  rule: self.type != 'Chain' || has(self.chain) && size(self.chain) > 0
                - fieldPath: .chain
                  message: no two entries may have the same id
                  rule: '!has(self.chain) || self.chain.all(a, a.id == '''' || self.chain.exists_one(b, a.id ==
                    b.id))'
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
                description: Which servers go, and which are spared.
                type: object
                properties:
                  protectOccupied:
                    description: Spare servers that are not Allocated, but have a tracked player, or a counter or
                      list above the value that they started with.
                    type: boolean
                    default: true
                  occupiedKeys:
                    description: 'Only these counters and lists, and the policy''s own, show that a server is occupied.
                      Default: all. They spare a server whatever protectOccupied says.'
                    type: array
                    items:
                      type: string
                      maxLength: 317
                      minLength: 1
                    maxItems: 100
                  order:
                    description: What ranks idle servers, where the target is not a Fleet or our own set.
                    type: array
                    items:
                      type: string
                      enum:
                      - DeletionCost
                      - Packing
                      - Priorities
                    maxItems: 3
                  priorities:
                    description: What Priorities in order means.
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
                x-kubernetes-validations:
                - fieldPath: .order
                  message: order must not name a criterion twice
                  rule: '!has(self.order) || self.order.all(a, self.order.exists_one(b, a == b))'
                default:
                  protectOccupied: true
              inUse:
                description: What shows that a Carrier or OpenKruiseGame server is in use.
                type: object
                properties:
                  label:
                    description: The key of a GameServer's label.
                    type: string
                    maxLength: 317
                    minLength: 1
                  annotation:
                    description: The key of its annotation.
                    type: string
                    maxLength: 317
                    minLength: 1
                  condition:
                    description: The type of its condition.
                    type: string
                    maxLength: 317
                    minLength: 1
                  opsState:
                    description: On OpenKruiseGame, the opsState. With None, servers marked WaitToBeDeleted are
                      the spare ones.
                    type: string
                    maxLength: 317
                    minLength: 1
                  value:
                    description: 'The value that means in use. Default: any but empty, false and 0.'
                    type: string
                    maxLength: 317
                x-kubernetes-validations:
                - fieldPath: .label
                  message: set exactly one of label, annotation, condition and opsState
                  rule: '[has(self.label), has(self.annotation), has(self.condition), has(self.opsState)].exists_one(given,
                    given)'
              behavior:
                description: Windows and rate limits. What is absent has no limit.
                type: object
                properties:
                  scaleUp:
                    description: Limits on growth.
                    type: object
                    properties:
                      stabilizationWindowSeconds:
                        description: Go only as far as every answer of the last so many seconds would.
                        type: integer
                        default: 0
                        maximum: 86400
                        minimum: 0
                      selectPolicy:
                        description: Whether the policy that allows the most or the least change binds, or none
                          is allowed.
                        type: string
                        default: Max
                        enum:
                        - Max
                        - Min
                        - Disabled
                      policies:
                        description: Limits on the rate of change.
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              description: Whether value is servers, or a percentage of the size.
                              type: string
                              enum:
                              - Pods
                              - Percent
                            value:
                              description: The largest change in one period. A percentage lets an empty fleet grow
                                to 1.
                              type: integer
                              maximum: 2147483647
                              minimum: 1
                            periodSeconds:
                              description: The period.
                              type: integer
                              maximum: 86400
                              minimum: 1
                          required:
                          - type
                          - value
                          - periodSeconds
                        maxItems: 16
                  scaleDown:
                    description: Limits on shrinking.
                    type: object
                    properties:
                      stabilizationWindowSeconds:
                        description: Go only as far as every answer of the last so many seconds would.
                        type: integer
                        default: 0
                        maximum: 86400
                        minimum: 0
                      selectPolicy:
                        description: Whether the policy that allows the most or the least change binds, or none
                          is allowed.
                        type: string
                        default: Max
                        enum:
                        - Max
                        - Min
                        - Disabled
                      policies:
                        description: Limits on the rate of change.
                        type: array
                        items:
                          type: object
                          properties:
                            type:
                              description: Whether value is servers, or a percentage of the size.
                              type: string
                              enum:
                              - Pods
                              - Percent
                            value:
                              description: The largest change in one period. A percentage lets an empty fleet grow
                                to 1.
                              type: integer
                              maximum: 2147483647
                              minimum: 1
                            periodSeconds:
                              description: The period.
                              type: integer
                              maximum: 86400
                              minimum: 1
                          required:
                          - type
                          - value
                          - periodSeconds
                        maxItems: 16
              failureThreshold:
                description: Ticks for which a failing callout keeps a Chain from a smaller answer.
                type: integer
                default: 3
                maximum: 2147483647
                minimum: 0
              scaleToZero:
                description: Lets an idle target go to no servers.
                type: object
                properties:
                  idleSeconds:
                    description: Go to no servers after this long with none Allocated, Reserved or occupied. Allow
                      more than a server's start-up time.
                    type: integer
                    maximum: 2147483647
                    minimum: 1
                required:
                - idleSeconds
              allocatable:
                description: The matchmaker's own selector. A server outside it is not spare.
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
              retire:
                description: When servers are cordoned. Each rule is off unless given.
                type: object
                properties:
                  oldRevisions:
                    description: Cordon servers in use that have an older template, once one with the new template
                      has been Ready. On a set, this goes only as far as the release's batch.
                    type: boolean
                    default: false
                  leavingNodes:
                    description: Cordon every server on a leaving node. Without it, only idle servers are, and lobbies
                      unless the node is merely cordoned.
                    type: boolean
                    default: false
                  surplus:
                    description: On a tick, cordon the emptiest servers in use, while the rest could seat their
                      players and keep the buffer. In a pool with repack, those on the emptiest node go first.
                    type: boolean
                    default: false
                  maxAge:
                    description: Cordon a server that is this old, such as 12h.
                    type: string
                    maxLength: 40
                  startTimeout:
                    description: Replace a server that has been on a node this long without getting Ready.
                    type: string
                    maxLength: 40
                  emptyTimeout:
                    description: Cordon and then remove an Allocated server that has been empty this long, since
                      its last allocation and its last player.
                    type: string
                    maxLength: 40
                  deadline:
                    description: Remove a server this long after its cordon, which drops its players. A new reason
                      starts the time anew. It does not apply to Manual, Maintaining or Surplus. It applies to LeavingNode
                      only under leavingNodes or a drain, and to OldRevision only while the new revision has a server
                      that works.
                    type: string
                    maxLength: 40
                  removeLabels:
                    description: 'Labels that the matchmaker selects by. They are taken off a cordoned server, and
                      put back. Default: agones.dev/fleet on GameServers, and none on pods.'
                    type: array
                    items:
                      type: string
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    maxItems: 20
                x-kubernetes-validations:
                - fieldPath: .maxAge
                  message: maxAge must be a duration of at least 1s, such as 90s, 45m or 1h30m; a day is 24h
                  rule: '!has(self.maxAge) || (size(self.maxAge) > 0 && self.maxAge.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                    && duration(self.maxAge) >= duration(''1s''))'
                - fieldPath: .startTimeout
                  message: startTimeout must be a duration of at least 1s, such as 90s, 45m or 1h30m; a day is 24h
                  rule: '!has(self.startTimeout) || (size(self.startTimeout) > 0 && self.startTimeout.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                    && duration(self.startTimeout) >= duration(''1s''))'
                - fieldPath: .emptyTimeout
                  message: emptyTimeout must be a duration of at least 1s, such as 90s, 45m or 1h30m; a day is 24h
                  rule: '!has(self.emptyTimeout) || (size(self.emptyTimeout) > 0 && self.emptyTimeout.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                    && duration(self.emptyTimeout) >= duration(''1s''))'
                - fieldPath: .deadline
                  message: deadline must be a duration of at least 1s, such as 90s, 45m or 1h30m; a day is 24h
                  rule: '!has(self.deadline) || (size(self.deadline) > 0 && self.deadline.matches(''^([0-9]{1,6}([.][0-9]{1,3})?h)?([0-9]{1,6}([.][0-9]{1,3})?m)?([0-9]{1,6}([.][0-9]{1,3})?s)?$'')
                    && duration(self.deadline) >= duration(''1s''))'
                - fieldPath: .removeLabels
                  message: removeLabels can't name agones.dev/gameserverset or a label of fleetscale.dev, which
                    controllers go by
                  rule: '!has(self.removeLabels) || self.removeLabels.all(key, key != ''agones.dev/gameserverset''
                    && !key.startsWith(''fleetscale.dev/''))'
              leaveNodesWith:
                description: A node with any of these taints or labels is leaving, so the servers on it are replaced.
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
              release:
                description: What to do about a bad release of an Agones Fleet. Releases are judged even without
                  it.
                type: object
                properties:
                  rollBack:
                    description: Puts the Fleet's last good template back when a release is Unhealthy or Stalled,
                      and only once if the bad one returns. It leaves a Fleet alone whose Ready servers take players,
                      since Agones would remove those. One that is first joined during the roll-back is Reserved
                      until it is empty. It needs Apply mode, and the chart's rollBackFleets.
                    type: boolean
                    default: false
                  progressDeadlineSeconds:
                    description: A new template with no Ready server after this is Stalled.
                    type: integer
                    default: 600
                    maximum: 2147483647
                    minimum: 1
            required:
            - policy
            x-kubernetes-validations:
            - fieldPath: .retire.emptyTimeout
              message: emptyTimeout needs a counter or list to go by; name one in the policy or in scaleDown.occupiedKeys
              rule: '!has(self.retire) || !has(self.retire.emptyTimeout) || (has(self.scaleDown) && has(self.scaleDown.occupiedKeys)
                && size(self.scaleDown.occupiedKeys) > 0) || self.policy.type in [''Counter'', ''List'', ''Adaptive'',
                ''Schedule'', ''Chain'', ''Max'']'
            - fieldPath: .scaleToZero
              message: scaleToZero can't go with a minReplicas above 0; the policy's own minimum applies while it
                is awake
              rule: '!has(self.scaleToZero) || !has(self.minReplicas) || self.minReplicas == 0'
            - fieldPath: .fleetName
              message: set exactly one of fleetName and scaleTargetRef
              rule: has(self.fleetName) != has(self.scaleTargetRef)
            - fieldPath: .minReplicas
              message: minReplicas must not be above maxReplicas
              rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas'
            - fieldPath: .inUse
              message: inUse is for Carrier and OpenKruiseGame targets only, and its opsState for OpenKruiseGame
                only
              rule: '!has(self.inUse) || (has(self.scaleTargetRef) && (self.scaleTargetRef.apiVersion.startsWith(''game.kruise.'')
                || (self.scaleTargetRef.apiVersion.startsWith(''carrier.'') && !has(self.inUse.opsState))))'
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
              asleep:
                description: True while scaleToZero applies.
                type: boolean
              adaptive:
                description: What Adaptive policies have learned.
                type: array
                items:
                  type: object
                  properties:
                    key:
                      description: The counter or list. Empty for whole servers.
                      type: string
                      default: ''
                    requestsPerMinute:
                      description: The rate of requests.
                      type: number
                      maximum: 1000000000.0
                      minimum: 0
                    observedSeconds:
                      description: How much time that figure rests on.
                      type: number
                      maximum: 1000000000.0
                      minimum: 1
                    startupSeconds:
                      description: How long a server takes to start, on its node.
                      type: number
                      maximum: 1000000000.0
                      minimum: 0
                    startups:
                      description: How many starts that figure rests on, up to 20.
                      type: integer
                      default: 0
                      minimum: 0
                    nodeWaitSeconds:
                      description: How long the mean server waits for a node.
                      type: number
                      default: 0
                      maximum: 1000000000.0
                      minimum: 0
                    requests:
                      description: Recent requests served.
                      type: number
                      default: 0
                      maximum: 1000000000000.0
                      minimum: 0
                    missed:
                      description: Recent requests that probably found nothing free.
                      type: number
                      default: 0
                      maximum: 1000000000000.0
                      minimum: 0
                    freedPerMinute:
                      description: The rate at which players free slots for others.
                      type: number
                      default: 0
                      maximum: 1000000000.0
                      minimum: 0
                    batchSize:
                      description: How many requests come together.
                      type: number
                      default: 1
                      maximum: 1000000000.0
                      minimum: 1
                    batchVariance:
                      description: How much more they vary than single requests would.
                      type: number
                      default: 1
                      maximum: 1000000000.0
                      minimum: 1
                  required:
                  - requestsPerMinute
                  - observedSeconds
                  - startupSeconds
              startup:
                description: How long a server takes to start, where demand needs that.
                type: object
                properties:
                  seconds:
                    description: How long a server takes to start on its node, on average.
                    type: number
                    maximum: 1000000000.0
                    minimum: 0
                  deviationSeconds:
                    description: The standard deviation of that.
                    type: number
                    default: 0
                    maximum: 1000000000.0
                    minimum: 0
                  starts:
                    description: How many starts those figures rest on, up to 50.
                    type: integer
                    default: 1
                    minimum: 1
                required:
                - seconds
              observedWake:
                description: The last value seen in the wake annotation.
                type: string
              hold:
                description: The floor that `fleetscale hold` has set, while it lasts.
                type: object
                properties:
                  min:
                    description: The fewest servers while it lasts.
                    type: integer
                    maximum: 2147483647
                    minimum: 1
                  until:
                    description: When it expires.
                    type: string
                    format: date-time
                  reason:
                    description: Why it was asked for.
                    type: string
                    default: ''
                    maxLength: 200
                  forced:
                    description: Whether it may pass the maximum.
                    type: boolean
                    default: false
                  since:
                    description: When it was asked for.
                    type: string
                    format: date-time
                required:
                - min
                - until
              windDown:
                description: The size to return to after a schedule or a hold.
                type: object
                properties:
                  beforeSchedule:
                    description: The size before a schedule's window opened.
                    type: object
                    properties:
                      replicas:
                        description: The size to return to.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      spare:
                        description: How many of those servers were not in use.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      peak:
                        description: The highest size that it has been raised to since.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                    required:
                    - replicas
                    - spare
                    - peak
                  beforeHold:
                    description: The size without the hold.
                    type: object
                    properties:
                      replicas:
                        description: The size to return to.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      spare:
                        description: How many of those servers were not in use.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                      peak:
                        description: The highest size that it has been raised to since.
                        type: integer
                        maximum: 2147483647
                        minimum: 0
                    required:
                    - replicas
                    - spare
                    - peak
              pool:
                description: The FleetPool that it is in.
                type: object
                properties:
                  name:
                    description: The FleetPool.
                    type: string
                  protected:
                    description: Idle servers that the pool leaves alone, such as a hold's.
                    type: integer
                    default: 0
                    minimum: 0
                  spareWanted:
                    description: How many spare servers it asks the pool for.
                    type: integer
                    minimum: 0
                  waiting:
                    description: How many idle servers its waiting players need.
                    type: integer
                    default: 0
                    minimum: 0
                  held:
                    description: How many of those are among the protected ones.
                    type: integer
                    default: 0
                    minimum: 0
                  expected:
                    description: How many of the spare servers are for expected requests.
                    type: integer
                    default: 0
                    minimum: 0
                  planned:
                    description: The size that a Schedule or expected requests bring within a boot.
                    type: integer
                    default: 0
                    minimum: 0
                  allowedMisses:
                    description: 'If it keeps no spare server: the share of requests that may find no room on a
                      node.'
                    type: number
                    default: 0
                    maximum: 0.5
                    minimum: 0
                required:
                - name
              cordoned:
                description: How many servers are cordoned, by reason.
                type: object
                additionalProperties:
                  type: integer
              waiting:
                description: How many wait for a server. Absent while no report is fresh.
                type: integer
              expected:
                description: How many more are due, for whom servers are started now.
                type: integer
              waits:
                description: How long recent requests waited, where demand is reported.
                type: object
                properties:
                  requests:
                    description: The requests that were served or gave up. One that was retried counts once.
                    type: integer
                  waited:
                    description: How many of them were not served at once.
                    type: integer
                  gaveUp:
                    description: How many of them left without a server.
                    type: integer
                  medianSeconds:
                    description: Half of the requests waited at most this long.
                    type: integer
                  p95Seconds:
                    description: 95% of the requests waited at most this long.
                    type: integer
                  longestSeconds:
                    description: The longest wait. Waits are rounded up.
                    type: integer
                  derived:
                    description: True if a reporter gave no totals, so this comes from the line's length and allocations.
                    type: boolean
                    default: false
                  since:
                    description: 'From when on the requests are counted: at most a quarter of an hour ago.'
                    type: string
                    format: date-time
                  checkpoint:
                    description: Lets another controller go on counting. Its form may change.
                    type: string
                required:
                - requests
                - waited
                - gaveUp
                - medianSeconds
                - p95Seconds
                - longestSeconds
                - since
              shortages:
                description: The latest times with nothing free, and worse ones of the hour before, oldest first.
                type: array
                items:
                  type: object
                  properties:
                    start:
                      description: When the last free server or slot went.
                      type: string
                      format: date-time
                    end:
                      description: When there was room again, or the last time that it was seen to go on.
                      type: string
                      format: date-time
                    seconds:
                      description: How much of that time nothing was free.
                      type: number
                    estimatedMisses:
                      description: The requests that it turned away for good, at least. See `basis`.
                      type: number
                    cause:
                      description: Such as AtMaximum, Unschedulable or Surge.
                      type: string
                    explanation:
                      description: What happened, and what would have prevented it.
                      type: string
                    ongoing:
                      description: True if nothing is free still.
                      type: boolean
                      default: false
                    basis:
                      description: 'Counted, or Derived from the line''s length: the misses are those who gave up.
                        Estimated: a lower bound, with 99% confidence. Projected or LowerBound: not known, so 0.
                        With Projected, the rate was steady.'
                      type: string
                    waits:
                      description: Its requests, from one start-up before it, where demand was reported.
                      type: object
                      properties:
                        requests:
                          description: The requests that were served or gave up. One that was retried counts once.
                          type: integer
                        waited:
                          description: How many of them were not served at once.
                          type: integer
                        gaveUp:
                          description: How many of them left without a server.
                          type: integer
                        medianSeconds:
                          description: Half of the requests waited at most this long.
                          type: integer
                        p95Seconds:
                          description: 95% of the requests waited at most this long.
                          type: integer
                        longestSeconds:
                          description: The longest wait. Waits are rounded up.
                          type: integer
                        derived:
                          description: True if a reporter gave no totals, so this comes from the line's length and
                            allocations.
                          type: boolean
                          default: false
                      required:
                      - requests
                      - waited
                      - gaveUp
                      - medianSeconds
                      - p95Seconds
                      - longestSeconds
                    mostWaiting:
                      description: The longest that the line was, where demand was reported.
                      type: integer
                    affected:
                      description: The requests that found no room, whether they then waited or left. Without reports,
                        it goes by the rate.
                      type: integer
                    drained:
                      description: 'Without reports: how many took a server as soon as it came, so probably waited.'
                      type: integer
                    missesWithoutRetries:
                      description: 'Without reports: the misses if no client retries, and requests kept coming at
                        the latest rate.'
                      type: number
                  required:
                  - start
                  - end
                  - seconds
                  - estimatedMisses
                  - cause
                  - explanation
              recentFaults:
                description: Its and its set's faults of the last hour.
                type: array
                items:
                  type: object
                  properties:
                    reason:
                      description: Its name, as `fleetscale status` gives it.
                      type: string
                    message:
                      description: What its condition said, unless that may quote a template or an address.
                      type: string
                      default: ''
                    start:
                      description: When it last began.
                      type: string
                      format: date-time
                    end:
                      description: When it ended. Absent while it goes on.
                      type: string
                      format: date-time
                    times:
                      description: How often it has come, with under an hour in between.
                      type: integer
                      default: 1
                      minimum: 1
                    seconds:
                      description: How long those times lasted, without one that goes on.
                      type: number
                      default: 0
                      minimum: 0
                  required:
                  - reason
                  - start
              release:
                description: Where the release of an Agones Fleet's template stands.
                type: object
                properties:
                  number:
                    description: Counts changes of the template, other than a roll-back and its undoing.
                    type: integer
                    default: 0
                  revision:
                    description: The hash of the Fleet's template.
                    type: string
                    default: ''
                  lastGoodRevision:
                    description: What it is compared with, and a roll-back puts back.
                    type: string
                    default: ''
                  phase:
                    description: 'Verifying: no new server has been Ready yet. Stalled: the same, past the deadline.
                      Progressing: its matches have yet to prove it. Complete: they have. Unhealthy: they end badly.
                      RolledBack: the last good template was put back within the past hour.'
                    type: string
                    default: Complete
                    enum:
                    - Complete
                    - Verifying
                    - Stalled
                    - Progressing
                    - Unhealthy
                    - RolledBack
                  message:
                    description: Where the release stands, for people.
                    type: string
                    default: ''
                  fleetUid:
                    description: The Fleet that this is about.
                    type: string
                    default: ''
                  sets:
                    description: The revision of each of Agones's GameServerSets.
                    type: object
                    additionalProperties:
                      type: string
                  startedAt:
                    description: When the template was seen to change.
                    type: string
                    format: date-time
                  startingSince:
                    description: Since when a first Ready server has been awaited.
                    type: string
                    format: date-time
                  idleAreNew:
                    description: 'While Progressing: only servers in use are old.'
                    type: boolean
                  watchedUntil:
                    description: When Complete becomes final, or RolledBack ends.
                    type: string
                    format: date-time
                  failedRevision:
                    description: The revision that was found bad.
                    type: string
                  failureReason:
                    description: Why, in one word.
                    type: string
                  failure:
                    description: Why, for people.
                    type: string
                  rolledBack:
                    description: Revisions that will not be rolled back again.
                    type: array
                    items:
                      type: string
                  lastApply:
                    description: 'While RolledBack: a hash that changes with the next apply.'
                    type: string
                  playersOnReadyAt:
                    description: The last day on which a player joined a Ready server. rollBack is off for a week
                      after.
                    type: string
                    format: date-time
              outcomes:
                description: How that Fleet's matches have ended.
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
              conditions:
                description: AbleToScale, AtMinimum, AtMaximum, Conflict, Degraded, Starved, Retiring, CordonIgnored,
                  MissingPermission, DemandReported, WaitingBlocked, ReleaseHealthy.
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
              - type: AbleToScale
                status: Unknown
                reason: NotSeen
                message: No controller has reported on it. If that lasts, check the chart's watchNamespace and selector.
