groups:
# A set runs out of servers quickly, so this rule does not wait for the usual interval.
- name: fleetscale-down
  interval: 5s
  rules:
  # Shards that were seen in the last day, less those that are seen now. A failed scrape ends a series at once. One that
  # is federated or pushed would linger for 5 minutes, so its age is checked too. The wait lets one scrape in 30 s fail.
  - alert: FleetscaleDown
    expr: |-
      group by (namespace, shard) (last_over_time(fleetscale_leader[1d]))
        unless on (namespace, shard) (time() - timestamp(fleetscale_leader) < 90)
    for: 40s
    labels: {severity: critical}
    annotations:
      summary: "No controller of {{ $labels.shard }} answers. Its sets are not replacing servers, and its fleets can't grow."
      description: "The status of sets and autoscalers is stale, and may look healthy. List the servers themselves."
- name: fleetscale
  rules:
  - alert: FleetscaleAbsent
    expr: absent(fleetscale_leader)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No fleetscale controller is being scraped. If none runs, sets are not replacing servers."
      description: "The status of sets and autoscalers is stale, and may look healthy. List the servers themselves."
  - alert: FleetscaleNoLeader
    expr: max by (namespace, shard) (fleetscale_leader) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "Nothing holds the Lease {{ $labels.shard }}, so nothing is scaled, and sets are not replacing servers."
      description: "The status of sets and autoscalers is stale, and may look healthy. List the servers themselves."
  - alert: FleetscaleWatchBroken
    expr: fleetscale_watch_healthy == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.instance }} can't watch {{ $labels.resource }}, so what needs it is not scaled."
  # A target whose servers start on demand is meant to have none to spare.
  - alert: FleetscaleNoSpareServer
    expr: |-
      min without (type, key, instance, pod) (fleetscale_spare_room) == 0
        and on (namespace, name, kind) fleetscale_servers{state=~"allocated|spare"} > 0
        unless on (namespace, name, kind) label_replace(fleetscale_allowed_wait_seconds, "name", "$1", "target", "(.*)")
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has no room for another match or player."
  # This goes by when the shortage ended, so it fires even for one that fell between two scrapes.
  - alert: FleetscaleRanOut
    expr: time() - fleetscale_last_shortage_timestamp_seconds < 300
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} had nothing free: {{ $labels.cause }}."
      description: "`fleetscale why {{ $labels.namespace }}/{{ $labels.name }}` says what would have prevented it."
  # Where waiting is the plan, the limit is what that allows, and half as much again for the histogram's coarse buckets.
  - alert: FleetscaleLongWaits
    expr: |-
      histogram_quantile(0.95, sum by (namespace, name, le) (rate(fleetscale_wait_seconds_bucket[5m]))) > 60
        unless histogram_quantile(0.95, sum by (namespace, name, le) (rate(fleetscale_wait_seconds_bucket[5m])))
          <= 1.5 * max by (namespace, name) (fleetscale_allowed_wait_seconds)
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: "One request in 20 to {{ $labels.namespace }}/{{ $labels.name }} waits {{ $value | humanizeDuration }} or more."
      description: "`fleetscale why {{ $labels.namespace }}/{{ $labels.name }}` says what would have prevented it."
  - alert: FleetscaleRequestsGiveUp
    expr: |-
      (sum by (namespace, name) (increase(fleetscale_requests_total{result="gave_up"}[10m])) >= 5)
        / sum by (namespace, name) (increase(fleetscale_requests_total[10m])) > 0.01
    labels: {severity: critical}
    annotations:
      summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.namespace }}/{{ $labels.name }} leave without a server."
      description: "`fleetscale why {{ $labels.namespace }}/{{ $labels.name }}` says what would have prevented it."
  # A label that changes makes a new alert, whose wait starts again. So the alerts about conditions leave out the reason
  # and the leader's pod, and their summaries look the reason up.
  - alert: FleetscaleStarved
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition="Starved"})
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: >-
        {{ $labels.namespace }}/{{ $labels.name }} does not get the servers that it asks for:
        {{ range $i, $found := printf `fleetscale_autoscaler_problem{condition="Starved", namespace=%q, name=%q}` $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
      description: "Its condition Starved quotes the scheduler, the quota or the kubelet."
  - alert: FleetscaleWaitingBlocked
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition="WaitingBlocked"})
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: >-
        Players wait for {{ $labels.namespace }}/{{ $labels.name }}, which may not grow:
        {{ range $i, $found := printf `fleetscale_autoscaler_problem{condition="WaitingBlocked", namespace=%q, name=%q}` $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
  - alert: FleetscaleNoReportsNoBuffer
    expr: max without (instance, pod) (fleetscale_autoscaler_problem{condition="DemandReported", reason="NoBuffer"})
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} starts servers only for reported demand, and nothing reports it."
      description: "Its condition DemandReported says what to check."
  - alert: FleetscaleNoReports
    expr: max without (instance, pod) (fleetscale_autoscaler_problem{condition="DemandReported", reason="KeepingBuffer"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Nothing reports who waits for {{ $labels.namespace }}/{{ $labels.name }}, so it keeps a buffer despite maxWait."
      description: "Its condition DemandReported says what to check."
  - alert: FleetscaleHistoryLost
    expr: fleetscale_history_healthy == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.instance }} can't write its record. Scaling is not affected."
  - alert: FleetscaleAtMaximum
    expr: max without (instance, pod) (fleetscale_autoscaler_limited{limit="maximum"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.namespace }}/{{ $labels.name }} wants more servers than its maximum allows."
  - alert: FleetscaleCannotScale
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition="AbleToScale", reason!="Yielding"})
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: >-
        {{ $labels.namespace }}/{{ $labels.name }} can't scale:
        {{ range $i, $found := printf `fleetscale_autoscaler_problem{condition="AbleToScale", reason!="Yielding", namespace=%q, name=%q}` $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
  - alert: FleetscaleConflict
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition="Conflict"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: >-
        Something else scales the target of {{ $labels.namespace }}/{{ $labels.name }}:
        {{ range $i, $found := printf `fleetscale_autoscaler_problem{condition="Conflict", namespace=%q, name=%q}` $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
  - alert: FleetscaleDegraded
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition=~"Degraded|MissingPermission"})
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: >-
        The target of {{ $labels.namespace }}/{{ $labels.name }} is not sized as its policy says:
        {{ range $i, $found := printf `fleetscale_autoscaler_problem{condition=%q, namespace=%q, name=%q}` $labels.condition $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
  # The condition lasts for 5 minutes after such an allocation, so this takes a matchmaker that goes on making them.
  - alert: FleetscaleCordonIgnored
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition="CordonIgnored"})
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The matchmaker of {{ $labels.namespace }}/{{ $labels.name }} fills cordoned servers, so they don't empty."
      description: "Its condition CordonIgnored says which selector the matchmaker needs."
  - alert: FleetscaleReleaseUnhealthy
    expr: max without (reason, instance, pod) (fleetscale_autoscaler_problem{condition="ReleaseHealthy", reason!="RolledBack"})
    labels: {severity: critical}
    annotations:
      summary: >-
        The Fleet of {{ $labels.namespace }}/{{ $labels.name }} has a bad template:
        {{ range $i, $found := printf `fleetscale_autoscaler_problem{condition="ReleaseHealthy", namespace=%q, name=%q}` $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
      description: "`fleetscale release status {{ $labels.name }} -n {{ $labels.namespace }}` says why, and what to do."
  - alert: FleetscaleReleaseRolledBack
    expr: max without (instance, pod) (fleetscale_autoscaler_problem{condition="ReleaseHealthy", reason="RolledBack"})
    labels: {severity: warning}
    annotations:
      summary: "The Fleet of {{ $labels.namespace }}/{{ $labels.name }} was rolled back. Revert its manifest too."
      description: "`fleetscale release status {{ $labels.name }} -n {{ $labels.namespace }}` says why."
  - alert: FleetscaleReleaseAborted
    expr: fleetscale_set_problem{reason="Aborted"}
    labels: {severity: warning}
    annotations:
      summary: "The set {{ $labels.namespace }}/{{ $labels.name }} has aborted its release, and serves the last good revision."
      description: "`fleetscale release status {{ $labels.name }} -n {{ $labels.namespace }}` says why."
  - alert: FleetscaleSetProblem
    expr: max without (reason, instance, pod) (fleetscale_set_problem{reason!="Aborted"})
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: >-
        The set {{ $labels.namespace }}/{{ $labels.name }} reports
        {{ range $i, $found := printf `fleetscale_set_problem{reason!="Aborted", namespace=%q, name=%q}` $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}.
  - alert: FleetscalePoolProblem
    expr: max without (reason, instance, pod) (fleetscale_pool_problem{reason!="NoAutoscaler"})
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: >-
        The pool {{ $labels.namespace }}/{{ $labels.name }} reports
        {{ range $i, $found := printf `fleetscale_pool_problem{reason!="NoAutoscaler", condition=%q, namespace=%q, name=%q}` $labels.condition $labels.namespace $labels.name | query }}{{ if $i }}, {{ end }}{{ $found.Labels.reason }}{{ end }}, under {{ $labels.condition }}.
  - alert: FleetscaleDemandRefused
    expr: max without (instance, pod) (fleetscale_demand_problem)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "In {{ $labels.namespace }}, {{ $value }} FleetDemands do not count in full: {{ $labels.reason }}."
      description: "`kubectl get fleetdemands -n {{ $labels.namespace }} -o wide` says which, and why."
  - alert: FleetscaleRetrying
    expr: fleetscale_queue_retrying > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Work in the queue {{ $labels.queue }} keeps failing; see the log of {{ $labels.instance }}."
  - alert: FleetscaleSlowReaction
    expr: histogram_quantile(0.9, sum by (le) (rate(fleetscale_reaction_seconds_bucket[5m]))) > 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Growth takes over a second to reach the API server."
# With no gateway, these have no series and never fire.
- name: fleetscale-gateway
  rules:
  # After the gateway is removed on purpose, this ends within the hour.
  - alert: FleetscaleGatewayDown
    expr: |-
      group by (namespace, job) (last_over_time(fleetscale_gateway_held_limit[1h]))
        unless on (namespace, job) fleetscale_gateway_held_limit
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "No gateway answers. A matchmaker that has only its address gets no servers."
  - alert: FleetscaleGatewayFull
    expr: increase(fleetscale_gateway_not_held_total{reason="full"}[5m]) > 0
    labels: {severity: warning}
    annotations:
      summary: "The gateway {{ $labels.instance }} holds all the requests that it may, and refuses more. Add replicas."
  - alert: FleetscaleAllocatorUnreachable
    expr: sum without (protocol) (rate(fleetscale_gateway_upstream_calls_total{result="unreachable"}[2m])) > 0
    for: 3m
    labels: {severity: critical}
    annotations:
      summary: "The gateway {{ $labels.instance }} can't reach Agones's allocator service."
  - alert: FleetscaleGatewayNotReporting
    expr: fleetscale_gateway_report_failing > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The gateway {{ $labels.instance }} can't report who waits, so no server is started for them. See its log."
