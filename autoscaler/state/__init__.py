"""Holds what the controllers know of the cluster, and what they remember of each autoscaler.

`ClusterState` runs a watch for each kind that something needs, and keeps slim records, which the modules named
`records` decode. For each change it updates its indexes and the autoscaler's `AutoscalerState`, and only then sends
an event to the controllers, so their order does not matter. `events` lists those events, and has the controllers' base
class. Our own writes show through `expectations` before the watch has them. Growth may rest on all this, but whatever
removes a server is first checked against a direct read, from `live_read`. `demands` says which FleetDemands count for
each autoscaler, whose state passes them on to its Scaler. `games` adds to a server's record what only its pod shows.
"""
