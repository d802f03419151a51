"""Builds the controller's Prometheus metrics.

Only the histograms of our own speed are filled in as the controller works. Everything else is read at the time of a
scrape: `exporter` walks the controller's present state, and `samples` and `waits` turn each autoscaler, target and set
into series. So an object that has gone leaves no series behind. Room and trouble are judged by `policies.model`, as
they are everywhere else.
"""
