"""Decides which of the servers that are to be retired can be cordoned now, without turning players away.

A cordon costs room twice. Its free slots go at once. And whoever leaves it frees nothing, while the next player takes
a slot elsewhere, so the open servers fill faster until it is empty. The first is checked against the buffer. The second
shows only over time, so servers with players are cordoned in waves, and never all at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from policies.decision import Need
from policies.retire.causes import Cause
from policies.retire.memory import RetireMemory
from policies.retire.room import Room, open_servers, players_on, room_on, servers_needed
from policies.servers import OLD_REVISION, RETIRING_REASONS, Server
from policies.snapshot import Snapshot
from policies.wording import counted

# One wave has at most this many buffers' worth of players, but at least one server.
WAVE_SECONDS, _WAVE_BUFFERS = 30, 2
# All the waves that are still emptying have at most this share of the players, or one wave's worth.
_EMPTYING_SHARE = 0.5
# A busy target always has part of its buffer starting. Once the replacements are Ready, this share has to do.
_BUSY_SHARE = 0.5
# A server that is created this soon after a replacement was asked for may be that replacement.
_CREATION_SECONDS = 10


@dataclass
class Pace:
    cordon: list[Server] = field(default_factory=list)
    # Why the others wait, as a condition's reason and message.
    holdup: tuple[str, str] | None = None


@dataclass
class Pacer:
    """Paces one target. `at_maximum` means that it has all the servers it may have, and the policy wants more."""

    snapshot: Snapshot
    needs: Sequence[Need]
    memory: RetireMemory
    now: float
    at_maximum: bool
    # Whether every server that the policy asks for exists, and whether the current template has given a Ready one.
    is_filled: bool
    is_proven: bool

    def __post_init__(self) -> None:
        members = self.snapshot.members
        self._under_way = [each for each in members.cordoned.values() if each.cordon.reason in RETIRING_REASONS]
        self._wave = [each for each in self._under_way if self.now < (each.cordon.since or 0) + WAVE_SECONDS]
        self._oldest_start = min((each.created for each in members.deletable.values() if each.starting), default=inf)

    def pace(self, waiting: Mapping[str, Cause]) -> Pace:
        """Takes the open servers that have a cause, by name."""
        pace, members = Pace(), self.snapshot.members
        servers = [server for name in waiting if (server := members.named(name))]
        room = Room(self.needs, [*open_servers(self.snapshot), *servers])
        servers.sort(key=lambda each: (not waiting[each.name].urgent, self._players(each), each.created, each.name))
        for server in servers:
            cause = waiting[server.name]
            if holdup := None if cause.urgent else self._holdup(server, cause, room):
                pace.holdup = pace.holdup or holdup
                continue
            pace.cordon.append(server)
            room.count(server, -1)
            self._under_way.append(server)
            self._wave.append(server)
        return pace

    def _holdup(self, server: Server, cause: Cause, room: Room) -> tuple[str, str] | None:
        needs, under_way = self.needs, len(self._under_way)
        stuck = self.at_maximum and self._oldest_start == inf
        if cause.reason == OLD_REVISION and not (self.is_proven or stuck):
            return "WaitingForReplacement", "no server of the new revision is Ready yet"
        if needs and not self._players(server) and not any(room_on(server, need) for need in needs):
            return None
        at_once = min((self._most_at_once(need) for need in needs), default=inf)
        if (stuck or at_once == 1) and under_way:
            return "OneAtATime", "the maximum leaves no room for replacements, so they go one at a time"
        if under_way >= at_once:
            return "AtMaximum", f"the maximum leaves room to replace only {counted(int(at_once), 'server')} at a time"
        if not (stuck or room.holds(without=server) or self._is_replaced(server, room)):
            return "WaitingForReplacement", "the open servers do not hold the buffer yet"
        if self._wave and not self._fits_wave(server):
            return "NextWave", f"they go in waves, {WAVE_SECONDS} s apart"
        if under_way and not all(self._fits_share(server, need) for need in needs):
            return "NextWave", "half of the players are on cordoned servers already"
        return None

    def _is_replaced(self, server: Server, room: Room) -> bool:
        asked_by = self.memory.retiring_since.get(server.name, self.now) + _CREATION_SECONDS
        has_arrived = self.is_filled and min(self.now, self._oldest_start) > asked_by
        return has_arrived and room.holds(without=server, share=_BUSY_SHARE)

    def _fits_wave(self, server: Server) -> bool:
        """Whether a server can join this wave. A callout tells of no buffer, so then each server is a wave."""
        return bool(self.needs) and all(
            sum(players_on(each, need) for each in (*self._wave, server)) <= _WAVE_BUFFERS * need.spare
            for need in self.needs
        )

    def _fits_share(self, server: Server, need: Need) -> bool:
        everyone = self.snapshot.members.used[need.key] if need.key else 0
        emptying = sum(players_on(each, need) for each in (*self._under_way, server))
        return not players_on(server, need) or emptying <= max(_EMPTYING_SHARE * everyone, _WAVE_BUFFERS * need.spare)

    def _most_at_once(self, need: Need) -> float:
        """A cordoned server keeps its place under the maximum until its last player has left."""
        return inf if need.most is None else max(1, need.most - servers_needed(need, self.snapshot))

    def _players(self, server: Server) -> int:
        return sum(players_on(server, need) for need in self.needs)
