"""Answers `what-if`, `order` and `validate`, which read objects once and write nothing.

`inputs` loads files, Python values or a cluster into an `Inventory`. `situation` makes a snapshot of a target from
that, and `assumptions` supplies the servers that the input lacks or the user supposes. `what_if` then gives each
snapshot to a new Scaler (`scalers`), as a controller that has just started would, so the dry run has no rules of its
own for sizing. Each command returns a report from `reports`, which is also its JSON. What concerns only Fleets is in
`fleets`, and what concerns only our sets is in `sets`. `demands` gives the Scalers their FleetDemands, and `launches`
asks further Scalers about the days on which requests are expected.
"""
