"""Stands in front of Agones's allocator service, holds the requests that find no server, and reports them as demand.

`request` is what we read of an allocation request. `demand` is all that the line and the cluster side know of each
other, so either works while the other fails.
"""
