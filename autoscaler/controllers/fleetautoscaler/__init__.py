"""Sizes the target of each FleetAutoscaler.

`controller` turns the cluster's events into entries of a queue. `reconciler` makes one pass for each: it steps the
autoscaler's Scaler, and writes any growth at once. A tick that would shrink the target is passed to `scale_down`, whose
queue is its own, so that no growth waits for a live read. `outcome` adds to a decision whatever stands in its way, and
`reports` turns that into status and Events. What any of them remembers of an autoscaler is in its `AutoscalerState`.
"""
