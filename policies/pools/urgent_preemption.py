"""Has fleets give up spare servers, even their last, when the servers that players wait for get no node.

The nodes count as full once the pool has got no further server onto them for a few seconds. A slot that an ended match
frees does not change that. Nothing says whether freed room suits the servers that need it. So the first time it is
tried with one server, and the rest follow as soon as that helps. After a failure, the next try waits ever longer.

The others stay small until the new servers have had time to start. Otherwise their replacements could take the room
back: by being newer, or by having a higher priority.
"""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from policies.pools.members import Member
from policies.pools.preemption import TRIAL_SECONDS, take_from_richest

_FULL_SECONDS = 3.0
_FIRST_BACKOFF_SECONDS = 120.0
_MAX_BACKOFF_SECONDS = 3600.0
# The others may grow again once nobody has waited for this long.
_CALM_SECONDS = 15.0


class _Failure(NamedTuple):
    retry_at: float
    backoff_seconds: float


class UrgentPreemption:
    def __init__(self) -> None:
        # The members whose players wait for servers that get no node.
        self.stranded: list[str] = []
        # While room is being made or kept: for whom, and the size that each of the others is limited to. No limit
        # takes a server that a player waits for.
        self.preemptors: list[str] = []
        self.ceilings: dict[str, int] = {}
        # While any such server has no node: the most servers that the pool has had on nodes, and since when.
        self._most_on_nodes = -1
        self._full_since = inf
        # By member with servers that have no node: how many have one, and since when it has got no further one.
        self._on_nodes: dict[str, int] = {}
        self._stuck_since: dict[str, float] = {}
        # By preemptor: the servers that were given up for it, and whose room it has yet to take.
        self._promised: dict[str, int] = {}
        self._began_at = -inf
        self._ends_at = -inf
        self._waited_at = -inf
        # Those for whom it has helped, and those for whom it has not.
        self._helped: set[str] = set()
        self._failures: dict[str, _Failure] = {}

    def has_failed(self, name: str) -> bool:
        """Whether room was made for a member that has got no server since."""
        return name in self._failures

    def stranded_seconds(self, now: float) -> float:
        """Returns how long the nodes have been full, if players wait because of it."""
        return now - self._full_since if self.stranded else 0.0

    def reconcile(self, members: Mapping[str, Member], now: float) -> None:
        lacking = {name: member.unplaced for name, member in members.items() if member.missing and member.unplaced}
        if not (lacking or self._on_nodes or self.preemptors):
            return
        self._note_new_servers(members, lacking, now)
        self.stranded = []
        if self._are_nodes_full(members, lacking, now):
            self.stranded = sorted(name for name in lacking if not members[name].is_being_scheduled)
        if not all(member.is_known for member in members.values()):
            self._stop()
            return
        if self.preemptors:
            self._end_if_over(members, lacking, now)
        due = [name for name in self.stranded if name not in self._failures or now >= self._failures[name].retry_at]
        if due:
            self._make_room(members, {name: lacking[name] for name in due}, now)

    def _note_new_servers(self, members: Mapping[str, Member], lacking: Mapping[str, int], now: float) -> None:
        for name, earlier in self._on_nodes.items():
            gained = _on_nodes(members[name]) - earlier if name in members else 0
            if gained <= 0:
                continue
            self._stuck_since[name] = now
            self._failures.pop(name, None)
            if name in self._promised:
                self._promised[name] = max(0, self._promised[name] - gained)
                self._helped.add(name)
        self._on_nodes = {name: _on_nodes(member) for name, member in members.items() if lacking and member.missing}
        self._stuck_since = {name: self._stuck_since.get(name, now) for name in self._on_nodes}
        self._promised = {name: servers if name in lacking else 0 for name, servers in self._promised.items()}
        self._helped &= members.keys()
        self._failures = {name: failure for name, failure in self._failures.items() if name in members}

    def _are_nodes_full(self, members: Mapping[str, Member], lacking: Mapping[str, int], now: float) -> bool:
        on_nodes = sum(map(_on_nodes, members.values())) if lacking else -1
        if not lacking or on_nodes > self._most_on_nodes or now < self._full_since:
            self._most_on_nodes = on_nodes
            self._full_since = now
        return now >= self._full_since + _FULL_SECONDS

    def _end_if_over(self, members: Mapping[str, Member], lacking: Mapping[str, int], now: float) -> None:
        """It ends in time even if the line does not, since a node autoscaler adds no node for what nobody asks for."""
        claims = [members[name].claim for name in self.preemptors if name in members]
        if any(claim and claim.waiting for claim in claims):
            self._waited_at = now
        if now >= self._ends_at:
            for name in self.preemptors:
                if name in lacking and self._stuck_since[name] <= self._began_at:
                    self._back_off(name, now)
            self._stop()
        elif not 0 <= now - self._waited_at < _CALM_SECONDS:
            self._stop()

    def _back_off(self, name: str, now: float) -> None:
        earlier = self._failures.get(name)
        seconds = min(2 * earlier.backoff_seconds, _MAX_BACKOFF_SECONDS) if earlier else _FIRST_BACKOFF_SECONDS
        self._failures[name] = _Failure(now + seconds, seconds)
        self._helped.discard(name)

    def _stop(self) -> None:
        self.preemptors = []
        self.ceilings = {}
        self._promised = {}

    def _make_room(self, members: Mapping[str, Member], lacking: Mapping[str, int], now: float) -> None:
        # What each of the others has on the nodes, and how much of that is spare.
        sizes = {}
        spare = {}
        for name, member in members.items():
            if member.claim and name not in lacking:
                firm = member.kept + member.urgent
                sizes[name] = min(_on_nodes(member), self.ceilings.get(name, member.size))
                spare[name] = max(0, sizes[name] - firm)

        left = sum(spare.values())
        promised = {}
        for name, servers in lacking.items():
            wanted = servers if name in self._helped else 1
            promised[name] = max(0, min(wanted - self._promised.get(name, 0), left))
            left -= promised[name]
        given = take_from_richest(spare, sum(promised.values()))
        ceilings = {name: sizes[name] - given[name] for name in given}
        # A spare server that is still to be placed could get the next free slot. A mere trial stops only those that
        # are stuck, since the nodes may have room for all but the preemptor.
        is_trial = self._helped.isdisjoint(lacking)
        for name, member in members.items():
            is_stuck = now >= self._stuck_since.get(name, inf) + _FULL_SECONDS and not member.is_being_scheduled
            if member.need <= member.urgent or (is_trial and not is_stuck):
                continue
            if name not in lacking:
                ceilings.setdefault(name, sizes[name])
            elif len(lacking) > 1:
                ceilings[name] = 0
        if not (ceilings or self.preemptors):
            return

        self.ceilings = {name: size for name, size in self.ceilings.items() if name not in lacking} | ceilings
        for name, servers in promised.items():
            self._promised[name] = self._promised.get(name, 0) + servers
        if given or not self.preemptors:
            self._began_at = now
            self._ends_at = now + TRIAL_SECONDS
        self.preemptors = sorted(self._promised)
        self._waited_at = now


def _on_nodes(member: Member) -> int:
    return member.in_use + member.placed
