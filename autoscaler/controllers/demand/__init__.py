"""Tells each FleetDemand, in its condition Accepted, whether it counts.

Scaling does not pass through here: the cluster state gives each report straight to the autoscaler's Scaler. `verdicts`
words the condition, and `controller` writes it when it changes, and at no other time. So a renewal costs no write.
"""
