"""Has fleets give up spare servers to one whose servers get no node.

A member preempts if its servers have had no node for a while, and it has under half of its share of the spare servers
that do have one. No member gives up its last. Nothing says whether the freed room suits the preemptor's servers. So it
is tried with one server, more follow only if that helps, and after each failure the next try waits twice as long.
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
TRIAL_SECONDS = 90.0
_FIRST_BACKOFF_SECONDS = 600.0
_MAX_BACKOFF_SECONDS = 6 * 3600.0


@dataclass
class _Wait:
    """Follows one member for as long as it lacks servers and gets none."""

    since: float
    placed: int = 0
    in_use: int = 0
    retry_at: float = -inf
    backoff_seconds: float = _FIRST_BACKOFF_SECONDS

    def has_ended(self, member: Member) -> bool:
        """Whether the member has got a server since its figures were noted here."""
        return member.placed > self.placed or member.placed + member.in_use > self.placed + self.in_use


class Preemption:
    def __init__(self) -> None:
        # While room is being made: for whom, and the size that each of the others is limited to.
        self.preemptors: list[str] = []
        self.ceilings: dict[str, int] = {}
        self._trial_ends_at = -inf
        self._waits: dict[str, _Wait] = {}
        # Those for whom it helped the last time.
        self._helped: set[str] = set()

    def waiting(self, now: float) -> list[str]:
        """Returns the members whose servers don't come."""
        return [name for name, wait in self._waits.items() if now >= wait.since + TIMEOUT_SECONDS]

    def has_failed(self, name: str) -> bool:
        """Whether room was made for a member that still waits."""
        return name in self._waits and self._waits[name].retry_at > -inf

    def reconcile(self, members: Mapping[str, Member], now: float, *, is_outranked: bool = False) -> None:
        """It `is_outranked` while room is being made for players who wait."""
        self._sync_waits(members, now)
        if is_outranked or not all(member.is_known for member in members.values()):
            self._stop()
        elif self.preemptors:
            if now >= self._trial_ends_at:
                self._back_off(now)
        elif self._waits:
            waiting = [name for name in self.waiting(now) if now >= self._waits[name].retry_at]
            if waiting:
                self._begin(members, waiting, now)

    def _sync_waits(self, members: Mapping[str, Member], now: float) -> None:
        waits = {}
        for name, member in members.items():
            if not member.missing:
                continue
            wait = self._waits.get(name)
            if wait is None or wait.has_ended(member):
                wait = _Wait(now)
            wait.placed = member.placed
            wait.in_use = member.in_use
            waits[name] = wait
        self._helped &= members.keys()
        if self.preemptors:
            helped = {name for name in self.preemptors if waits.get(name) is not self._waits[name]}
            self._helped |= helped
            self.preemptors = [name for name in self.preemptors if name not in helped]
        if not self.preemptors:
            self.ceilings = {}
        self._waits = waits

    def _stop(self) -> None:
        self.preemptors = []
        self.ceilings = {}

    def _back_off(self, now: float) -> None:
        for name in self.preemptors:
            wait = self._waits[name]
            wait.retry_at = now + wait.backoff_seconds
            wait.backoff_seconds = min(2 * wait.backoff_seconds, _MAX_BACKOFF_SECONDS)
            self._helped.discard(name)
        self._stop()

    def _begin(self, members: Mapping[str, Member], waiting: list[str], now: float) -> None:
        # The spare servers that have a node, of the members that the pool can steer.
        spare = {}
        for name, member in members.items():
            if member.claim:
                spare[name] = max(0, member.placed - member.claim.protected - member.urgent)
        needs = {name: members[name].need - members[name].urgent for name in spare}
        shares = share_out(sum(spare.values()), needs, favoured={name for name in spare if spare[name]})
        # A server that changes hands is of no use while it starts, so a small gap is left as it is.
        preemptors = [name for name in waiting if name in spare and 2 * spare[name] < shares[name]]
        preemptors = [name for name in preemptors if not members[name].unplaced]  # Those are `urgent_preemption`'s.
        if not preemptors:
            return

        wanted = sum(shares[name] - spare[name] if name in self._helped else 1 for name in preemptors)
        surplus = {name: spare[name] - max(1, shares[name]) for name in spare}
        given = take_from_richest(surplus, wanted)
        # The scheduler gives a freed slot to the newest pod, so the others must have none that is waiting.
        rivals = [name for name in sorted(spare.keys() - preemptors) if members[name].missing]
        self.ceilings = {
            name: members[name].kept + members[name].urgent + spare[name] - given[name] for name in (*given, *rivals)
        }
        if self.ceilings:
            self.preemptors = preemptors
            self._trial_ends_at = now + TRIAL_SECONDS


def take_from_richest(surplus: Mapping[str, int], total: int) -> Counter[str]:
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
