"""Copies the record from pod to pod, so that it outlasts each of them. Scaling and the election never wait for that.

A pod asks its `peers`, by a port-forward, which times they hold. The `copier` fetches `excerpts` of those that it
lacks, the latest first and from a leader's account where there is one, and `merging` stores them. It never replaces a
time that it has. The keeper, which has the only volume, does so for ever. A new replica does so in `handover`: it is
not ready until it has copied, for at most 100 s, unless no other replica is ready. The last replica to stop frees the
Lease at once, and then stays until a new one has copied, for at most 22 s.

Release 024d518 has no route for copies, so `query_peer` and `rebuilding` rebuild its record from its answers to
queries: each fleet's latest 500 shortages and 200 changes first, and charts by the second for what 30 s of copying
covers, and before that by the minute.
"""
