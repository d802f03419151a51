"""Decides which servers are cordoned, so that they take no new players, and when they are reopened or removed.

It works in two steps around the policy, so that the new server comes before the old one goes. First `causes` finds the
servers that a rule wants out of service, and `exclusions` has the policy count them as full, which orders their
replacements. Then `plan` cordons them, as fast as `pacing` allows: once the other open servers hold the `buffers`
behind the policy's answer, not counting those that are still starting. Only a server on a node that is lost, or under
`leavingNodes` is being removed, does not wait. `surplus` cordons lobbies that the others can do without, and `drift`
taints Karpenter's drifted nodes, which makes them leaving nodes like any other.
"""
