"""Finds the new servers that only a request for the new revision would get.

An allocator with a fixed order never gets to the last of the spare servers. New ones back there cost no match. If
clients switch, they serve the first requests, and being taken out of turn they show at once what has happened.

The scheduler decides where a server stands in that order. So a few are started, and those that land well stay.
"""

from bisect import bisect_left
from collections.abc import Sequence
from math import inf

from policies.uptake.order import SortKey, Spare

# A server is sheltered while a quarter of the old ones stand ahead of it in every likely order, and at least so many.
_MIN_AHEAD = 2
# The pause between two tries at a reserve doubles for as long as they fail.
_FIRST_PAUSE_SECONDS = 30.0
_SCHEDULING_SECONDS = 10.0


class Reserve:
    def __init__(self) -> None:
        # By name, the safest first.
        self.sheltered: list[str] = []
        # The old spare servers, by name, in the order in which they would be taken. Empty if there is no such order.
        self.old_in_order: list[str] = []
        # Whether to start servers for the reserve in this pass.
        self.is_sought = False
        self._sought_at = -inf
        self._pause = _FIRST_PAUSE_SECONDS

    def follow(
        self,
        keys: Sequence[SortKey],
        old: Sequence[Spare],
        new: Sequence[Spare],
        unscheduled: Sequence[str],
        now: float,
    ) -> None:
        """`keys` are the likely orders. `old` are Ready. `new` may still be starting, but have a node."""
        self.sheltered = []
        self.old_in_order = []
        self.is_sought = False
        if not keys:
            return
        self.old_in_order = [spare.name for spare in sorted(old, key=keys[0])]
        enough = max(_MIN_AHEAD, len(old) // 4)
        behind = sorted(new, key=keys[0], reverse=True)
        for key in keys:
            old_keys = sorted(map(key, old))
            behind = [spare for spare in behind if bisect_left(old_keys, key(spare)) >= enough]
        self.sheltered = [spare.name for spare in behind]

        if now < self._sought_at + _SCHEDULING_SECONDS:
            self.sheltered += unscheduled
        elif len(self.sheltered) > enough:
            self._pause = _FIRST_PAUSE_SECONDS
        elif len(old) > _MIN_AHEAD and now >= self._sought_at + self._pause:
            self.is_sought = True
            self._sought_at = now
            self._pause *= 2
