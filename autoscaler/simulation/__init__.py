"""Replays demand through the real Scaler and Pool in virtual time, for `simulate`, `tune` and `compare`.

A trace, or a controller's record (`recorded`), becomes a `workload` of requests, which every autoscaler meets alike.
`replay` plays it event by event on a `fleet` of numbered servers and on `nodes`. `scaler` drives the Scaler as the
controller does, and `pool` the Pool, so the simulator has no rules of its own for sizing. `simulate` makes a report of
one run for each autoscaler, and `tune` has `search` try the `families` of settings.

Where requests wait, each fleet has a `line`, which the replay steps in place of its scaler. The line serves its
requests in order, counts their `waits`, and has a `reporter` tell the Scaler of them, as the gateway would.
"""
