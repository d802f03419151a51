"""The policies that a spec can name: each turns a view of the servers into an `Answer` with its reasons.

A leaf policy, such as Buffer, is a `PolicyRule` in a file of its own, listed in `registry.RULES` under its `type`.
`evaluation` walks a policy from the top, combines the leaves for Chain, Max and Schedule, and collects the faults. No
rule does I/O: the reply of a callout, and what Adaptive has learned, arrive in its `PolicyInputs`. Buffer, Counter and
List work in whole numbers, so that no rounding error adds a server.
"""
