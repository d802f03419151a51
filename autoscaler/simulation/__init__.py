"""Replays demand through the real Scaler and Pool in virtual time, for `simulate`, `tune` and `compare`.

A trace, or a controller's record (`recorded`), becomes a `workload` of requests, which every autoscaler meets alike.
`replay` plays it event by event on a `fleet` of numbered servers and on `nodes`. `scaler` drives the Scaler as the
controller does, and `pool` the Pool, so the simulator has no rules of its own for sizing. `simulate` makes a report of
one run for each autoscaler, and `tune` has `search` try the `families` of settings.
"""
