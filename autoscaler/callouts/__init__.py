"""Joins policies to webhooks: asks what a decision needs, and hands the replies back as data.

A Scaler does no I/O, and only names the callouts that it lacks. `rounds` makes those until it lacks none, and turns
every error into a `Failure`, so that no reply can harm another autoscaler. `secrets` reads their credentials. The
controller and `what-if --call` share both.
"""
