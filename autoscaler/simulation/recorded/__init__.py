"""Turns a controller's record into requests that can be replayed, and compares replays with what really ran.

`fetching` reads the record, and cuts it into a `period` for each time without a gap. There each request comes at its
real millisecond, and stays as long as it really did. Those who were playing at the start sit on the servers that they
really had. Where demand was reported, `counted` moves each request back by its wait, and adds those who got no server.
Elsewhere `unseen` adds those that shortages are known to have turned away, or for `tune` may have. `startups` gives
new servers the start-up times of real ones. A gap is in no run; after one the replay starts anew, and Adaptive keeps
what it has learned. Only the time with the present target, counter or list, and capacity is used. `compare` and
`verdict` judge the replays.
"""
