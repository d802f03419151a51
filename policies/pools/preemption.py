"""Has fleets give up spare servers to one whose servers get no node.

Nothing says whether the freed room suits the other's servers. So it is tried with one server, and if that does
not help, the next try waits ever longer.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from math import inf

from policies.pools.members import Member
from policies.pools.shares import share_out

# A server that has waited this long is not just being scheduled.
TIMEOUT_SECONDS = 10.0
# This covers the victim's grace period, and the wait until a refused server is tried again.
_TRIAL_SECONDS = 90.0
_FIRST_REST_SECONDS, _MAX_REST_SECONDS = 600.0, 6 * 3600.0


@dataclass
class _Wait:
    """Follows one member for as long as it lacks servers and gets none."""

    since: float
    placed: int
    in_use: int
    rest_until: float = -inf
    rest_seconds: float = _FIRST_REST_SECONDS


class Preemption:
    def __init__(self) -> None:
        # While room is being made: for whom, and the size that each of the others is held to.
        self.takers: list[str] = []
        self.ceilings: dict[str, int] = {}
        self._until = -inf
        self._waits: dict[str, _Wait] = {}
        # Those for whom it helped the last time.
        self._helped: set[str] = set()

    def waiting(self, now: float) -> list[str]:
        """Returns the members whose servers don't come."""
        return [name for name, wait in self._waits.items() if now >= wait.since + TIMEOUT_SECONDS]

    def was_in_vain(self, name: str) -> bool:
        return name in self._waits and self._waits[name].rest_until > -inf

    def look(self, members: Mapping[str, Member], now: float) -> None:
        self._follow(members, now)
        if not all(each.is_known for each in members.values()):
            self.takers, self.ceilings = [], {}
        elif self.takers:
            self._judge(now)
        elif waiting := [name for name in self.waiting(now) if now >= self._waits[name].rest_until]:
            self._begin(members, waiting, now)

    def _follow(self, members: Mapping[str, Member], now: float) -> None:
        waits = {}
        for name, member in members.items():
            if member.missing:
                wait = self._waits.get(name)
                if wait is None or member.placed > wait.placed or member.placed + member.in_use > _all(wait):
                    wait = _Wait(now, 0, 0)
                wait.placed, wait.in_use, waits[name] = member.placed, member.in_use, wait
        self._helped &= members.keys()
        self._helped |= {name for name in self.takers if waits.get(name) is not self._waits.get(name)}
        self.takers = [name for name in self.takers if name in waits and waits[name] is self._waits[name]]
        self._waits, self.ceilings = waits, self.ceilings if self.takers else {}

    def _judge(self, now: float) -> None:
        if now < self._until:
            return
        for name in self.takers:
            wait = self._waits[name]
            wait.rest_until, wait.rest_seconds = now + wait.rest_seconds, min(2 * wait.rest_seconds, _MAX_REST_SECONDS)
            self._helped.discard(name)
        self.takers, self.ceilings = [], {}

    def _begin(self, members: Mapping[str, Member], waiting: list[str], now: float) -> None:
        spare = {name: max(0, each.placed - each.claim.protected) for name, each in members.items() if each.claim}
        having = {name for name in spare if spare[name]}
        shares = share_out(sum(spare.values()), {name: members[name].need for name in spare}, having)
        # A server that changes hands is of no use while it starts, so a small gap is left as it is.
        takers = [name for name in waiting if name in spare and 2 * spare[name] < shares[name]]
        wanted = sum(shares[name] - spare[name] if name in self._helped else 1 for name in takers)
        given = _take_from_richest({name: spare[name] - max(1, shares[name]) for name in spare}, wanted)
        ceilings = {}
        for name, number in given.items():
            spare[name] -= number
            ceilings[name] = members[name].kept + spare[name]
        # The scheduler gives a freed slot to the newest pod, so the others must have none that is waiting.
        rivals = [name for name in sorted(spare.keys() - takers) if takers and members[name].missing]
        ceilings |= {name: members[name].kept + spare[name] for name in rivals}
        if ceilings:
            self.takers, self.ceilings, self._until = takers, ceilings, now + _TRIAL_SECONDS


def _take_from_richest(surplus: Mapping[str, int], total: int) -> Counter[str]:
    """Takes up to `total` servers, one at a time from whoever has the largest surplus. Returns how many each gives."""
    names = sorted(surplus, reverse=True)
    queue = [(-surplus[name], index) for index, name in enumerate(names) if surplus[name] > 0]
    heapify(queue)
    given: Counter[str] = Counter()
    for _ in range(total):
        if not queue:
            break
        negative_surplus, index = heappop(queue)
        given[names[index]] += 1
        if negative_surplus < -1:
            heappush(queue, (negative_surplus + 1, index))
    return given


def _all(wait: _Wait) -> int:
    return wait.placed + wait.in_use
