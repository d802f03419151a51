"""Serves the controller's HTTP endpoints, on a standby too.

`probes` answers for liveness, readiness and metrics. `advice` answers the webhook of an Agones autoscaler with the
decision of our autoscaler in Advise mode. It writes nothing, but still checks a scale-down on a direct read.
"""
