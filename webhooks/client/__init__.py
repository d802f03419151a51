"""Asks webhooks and Prometheus for a size.

Each autoscaler has a `Caller` (`callouts`), and all of them share one `Http`. Whoever can write an autoscaler chooses
the address, so every request passes the operator's `HostRules`, and has a deadline and a size limit. That includes the
requests of the Prometheus library, which are sent through the same client.
"""
