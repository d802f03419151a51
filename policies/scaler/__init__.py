"""One autoscaler as a state machine, with no I/O and no clock. The controller, the simulator and what-if drive it.

A driver tells a `scaler.Scaler` what happens with `observe`, and calls `step` when a server changes and at `wake_at`.
Most steps end in `shortcut`, which rules growth out from the running totals. The others ask the policy
(`recommendation`), take its answer through the `stages`, and remember it for later windows (`history`, `wind_down`).
The `results.Step` that comes back says what size the target should have, whether it may shrink now, and which callouts
and cordons are due. A simulation steps so often that its `lazy_scaler` keeps answers, in `reuse`.

FleetDemands go through `demand_feed` to `policies.waiting`, whose outlook the first stage turns into servers.
`callout_memory` tells when a callout asks for more than usual, and `look_ahead` tells a pool what is coming.
"""
