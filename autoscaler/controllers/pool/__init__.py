"""Runs each FleetPool: its budget, its status and its headroom.

`memberships` keeps a `Pool` for each FleetPool, with its members' figures, in every process, so that a standby and each
shard can grant sizes. `controller` moves each Pool on once a second, and writes its status. Only the process that has
the pool keeps its headroom: `shape_reader` and `shapes` learn how much room a server takes, and `headroom` asks for
that room with `placeholders` or with `capacity_buffers`.
"""
