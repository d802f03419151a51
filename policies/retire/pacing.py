"""Decides which of the servers that are to be retired can be cordoned now, without turning players away.

A cordon costs room twice. Its free slots go at once. And whoever leaves it frees nothing, while the next player takes
a slot elsewhere, so the open servers fill faster until it is empty. The first is checked against the buffer. The second
shows only over time, so servers with players are cordoned in waves, and never all at once.

Under a maximum, only as many are cordoned at a time as it has places for, beyond the servers that all the players and
the buffer need. With no such place they go one at a time, before their replacement, and only while the current template
has a server that works. A Buffer policy knows of no slots, so under it the servers in use are cordoned at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from policies.decision import Need
from policies.model.room import busy_share
from policies.retire.buffers import (
    Buffers,
    buffer_in_servers,
    open_servers,
    players_on,
    servers_needed,
    share_of_buffer,
)
from policies.retire.causes import CordonCause
from policies.retire.memory import RetireMemory
from policies.servers import OLD_REVISION, READY, RETIRING_REASONS, Server
from policies.snapshot import Snapshot
from policies.wording import counted

WAVE_SECONDS = 30
# One wave has at most this many buffers' worth of players, but at least one server.
_WAVE_BUFFERS = 2
# All the waves that are still emptying have at most this share of the players, or one wave's worth.
_EMPTYING_SHARE = 0.5
# A server that is created this soon after a replacement was asked for may be that replacement.
_CREATION_SECONDS = 10
_NOT_PROVEN = "no server of the new revision is Ready yet"


@dataclass
class Wave:
    """Holds the servers to cordon now."""

    cordon: list[Server] = field(default_factory=list)
    # Why the others wait, as a condition's reason and message.
    delay: tuple[str, str] | None = None


class _Group:
    """Counts some cordoned servers, and their players for each of the policy's needs."""

    def __init__(self, needs: Sequence[Need]) -> None:
        self.size = 0
        self._players = dict.fromkeys(needs, 0)

    def add(self, server: Server) -> None:
        self.size += 1
        for need in self._players:
            self._players[need] += players_on(server, need)

    def players_with(self, server: Server, need: Need) -> int:
        return self._players[need] + players_on(server, need)


@dataclass
class Pacer:
    """Paces one target's cordons, at one moment."""

    snapshot: Snapshot
    needs: Sequence[Need]
    memory: RetireMemory
    now: float
    # It has all the servers that it may have, and the policy wants more.
    at_maximum: bool
    # Whether every server that the policy asks for exists, and whether the current template has given a Ready one.
    is_filled: bool
    is_proven: bool

    def __post_init__(self) -> None:
        members = self.snapshot.members
        self._under_way = _Group(self.needs)
        self._wave = _Group(self.needs)
        for server in members.cordoned.values():
            if server.cordon.reason in RETIRING_REASONS:
                self._begin(server)
                if self.now < (server.cordon.since or 0) + WAVE_SECONDS:
                    self._wave.add(server)
        idle = members.deletable.values()
        self._oldest_start = min((server.created for server in idle if server.starting), default=inf)
        # At the maximum a server has to go before its replacement can come. That takes a template that works.
        is_settled = self._oldest_start == inf and not any(server.broken for server in idle)
        self._must_go_first = self.at_maximum and is_settled and self.is_proven
        self._at_once = min((self._max_at_once(need) for need in self.needs), default=inf)

    def next_wave(self, waiting: Mapping[str, CordonCause]) -> Wave:
        """Chooses among the open servers that have a cause, which come by name."""
        wave = Wave()
        servers = list(filter(None, map(self.snapshot.members.named, waiting)))
        buffers = Buffers(self.needs, [*open_servers(self.snapshot), *servers])

        def order(server: Server) -> tuple[object, ...]:
            return not waiting[server.name].urgent, self._players(server), server.created, server.name

        for server in sorted(servers, key=order):
            cause = waiting[server.name]
            delay = None if cause.urgent else self._why_wait(server, cause, buffers)
            if delay:
                wave.delay = wave.delay or delay
                continue
            wave.cordon.append(server)
            buffers.room.count(server, -1)
            self._begin(server)
            self._wave.add(server)
        return wave

    def _begin(self, server: Server) -> None:
        """Counts a cordoned server as under way, unless it is a match that has no replacement to wait for.

        Such a match takes up the same place with its cordon as without. If it counted, then at a maximum the idle
        servers would have to wait for its end, and be given new matches meanwhile.
        """
        if not (server.pinned and self.needs and all(need.key is None for need in self.needs)):
            self._under_way.add(server)

    def _why_wait(self, server: Server, cause: CordonCause, buffers: Buffers) -> tuple[str, str] | None:
        needs = self.needs
        under_way = self._under_way.size
        release = self.snapshot.target.current_release
        is_on_trial = release is not None and bool(release.trial_limit)  # Then the set names only a few servers.
        if cause.reason == OLD_REVISION and not (self.is_proven or is_on_trial):
            if self.at_maximum and self._oldest_start == inf:
                return "AtMaximum", f"{_NOT_PROVEN}, and the maximum leaves no room to start one"
            return "WaitingForReplacement", _NOT_PROVEN
        if needs and not self._players(server) and not any(share_of_buffer(server, need) for need in needs):
            return None  # Its cordon costs nothing.
        if (self._must_go_first or self._at_once == 1) and under_way:
            return "OneAtATime", "the maximum leaves no room for replacements, so they go one at a time"
        if under_way >= self._at_once:
            most = counted(int(self._at_once), "server")
            return "AtMaximum", f"the maximum leaves room to replace only {most} at a time"
        if not (self._must_go_first or self._can_spare(server, buffers)):
            return "WaitingForReplacement", "the open servers do not hold the buffer yet"
        if self._wave.size and not self._fits_wave(server):
            return "NextWave", f"they go in waves, {WAVE_SECONDS} s apart"
        if under_way and not all(self._fits_share(server, need) for need in needs):
            return "NextWave", "half of the players are on cordoned servers already"
        return None

    def _can_spare(self, server: Server, buffers: Buffers) -> bool:
        if not self.needs:
            return server.state != READY or self._is_whole_again(server)
        if buffers.are_kept_without(server):
            return True
        # At the maximum, what is starting is the replacement of the last spare server, and no sign of a busy target.
        if self.at_maximum and server.state == READY:
            return False
        return self._is_replaced(server) and buffers.are_kept_without(server, share=self._busy_share())

    def _is_whole_again(self, server: Server) -> bool:
        """Whether the last server to go has been replaced. A callout tells of no buffer, so idle ones go in turn."""
        members = self.snapshot.members
        if not (self.is_filled and members.size >= self.snapshot.target.replicas):
            return False
        if self._oldest_start == inf:
            return True
        is_last_replaced = self._have_started(self.memory.retired_at)
        return is_last_replaced and self._is_replaced(server) and members.states[READY] > 1

    def _busy_share(self) -> float:
        return busy_share(min(buffer_in_servers(need, self.snapshot) for need in self.needs))

    def _is_replaced(self, server: Server) -> bool:
        """Whether every server that was ordered by the time of this one's replacement has started."""
        return self.is_filled and self._have_started(self.memory.retiring_since.get(server.name, self.now))

    def _have_started(self, ordered_by: float) -> bool:
        return min(self.now, self._oldest_start) > ordered_by + _CREATION_SECONDS

    def _fits_wave(self, server: Server) -> bool:
        """Whether a server can join this wave. A callout tells of no buffer, so then each server is a wave."""
        return bool(self.needs) and all(
            self._wave.players_with(server, need) <= _WAVE_BUFFERS * need.spare for need in self.needs
        )

    def _fits_share(self, server: Server, need: Need) -> bool:
        everyone = self.snapshot.members.used[need.key] if need.key else 0
        most = max(_EMPTYING_SHARE * everyone, _WAVE_BUFFERS * need.spare)
        return not players_on(server, need) or self._under_way.players_with(server, need) <= most

    def _max_at_once(self, need: Need) -> float:
        """Returns how many cordoned servers fit under the maximum. Each keeps its place until it is empty."""
        return inf if need.most is None else max(1, need.most - servers_needed(need, self.snapshot))

    def _players(self, server: Server) -> int:
        return sum(players_on(server, need) for need in self.needs)
