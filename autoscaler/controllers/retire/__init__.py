"""Takes servers out of service and puts them back, as `policies.retire` plans it.

An autoscaler's step makes a plan of cordons, and queues the target here if there is work in it. `controller` plans
again, and `plan_writer` makes the writes. Uncordons, and cordons that only follow a mark, are written from the cache.
Whatever a rule takes out of service is validated and planned once more, on a direct read. `drift` is a controller of
its own: it taints Karpenter's drifted nodes, which from then on are leaving nodes like any other.
"""
