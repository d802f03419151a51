"""A FleetPool as a state machine, with no I/O and no clock: autoscalers that share nodes, and perhaps a budget.

Each Scaler in a pool has a `pool.Membership`, through which its stage `pool` says what it wants and learns what it is
granted. The driver keeps each `members.Member`'s figures up to date, calls `Pool.reconcile` every few seconds, and
steps the members that are then due. `budget` shares out `maxServers`, and `headroom` sizes the spare room on the nodes.
When the nodes are full, `urgent_preemption` makes room for players who wait, and `preemption` for a fleet's spare
servers. Those two and `repack` only lower or raise a member's size for a while, so servers always go by an ordinary
scale-down, and none in use is touched.
"""
