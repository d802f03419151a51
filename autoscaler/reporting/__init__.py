"""Tells users what the controllers do, in status, Events and metrics.

A controller builds a whole status from `conditions`, and hands it to the `Reporter` of its kind. That writes it in the
background and merges what comes in between, so reporting never delays scaling. `series` lists every metric, and the
reference is generated from it.
"""
