"""One autoscaler as a state machine with no I/O and no clock. The controller, the simulator and what-if drive it.

A driver tells a `Scaler` what happens with `observe(event)`, and calls `step(snapshot, now)` when a server changes and
at `wake_at`. Each `Step` holds a decision, and says whether the target may shrink and whether callouts are due.
"""
