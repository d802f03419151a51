"""Decides which servers are cordoned, so that they take no new players, and when they are reopened or removed.

`causes` finds the servers that a rule wants out of service. The policy counts those as full, which brings their
replacements. `plan` then cordons them as fast as `room` says that the open servers allow.
"""
