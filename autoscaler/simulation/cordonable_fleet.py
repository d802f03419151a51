"""A fleet on which `retire` can be played. That takes a record of every server, so other runs do without it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from autoscaler.simulation.fleet import VirtualFleet, name_of, node_name, number_of
from policies.census import Members, Nodes
from policies.servers import ALLOCATED, NO_CORDON, READY, Cordon, Key, Server, Usage
from policies.snapshot import Snapshot, SnapshotOf
from policies.targets import Target


class CordonableFleet(VirtualFleet):
    """Keeps a record of each server, and lets servers be cordoned."""

    def __init__(self, template: Mapping[Key, Usage], **settings: Any) -> None:
        super().__init__(**settings)
        self.members = Members()
        self._on_nodes = Nodes()
        self._records: dict[int, Server] = {}
        # By the number of players.
        self._usages = [
            {key: Usage(start.used + min(players, start.free), start.capacity) for key, start in template.items()}
            for players in range(self._slots + 1)
        ]

    @property
    def exhausted(self) -> bool:
        return not (self.ready or self._open)

    def create(self, now: float) -> None:
        super().create(now)
        created = now or 1e-6  # A trace may begin at 0, which on a record means that the time is not known.
        server = self._nodes.last_server
        self._store(server, Server(name_of(server), "Starting", created=created, usage=self._usages[0]))

    def finish_start(self) -> bool:
        server = self._nodes.due[0][1]
        started = super().finish_start()
        if started:
            self._change(server, state=READY, node=node_name(self._node_of[server]))
        return started

    def join(self) -> int | None:
        server = super().join()
        if server is not None:
            self._change(server, state=ALLOCATED, usage=self._usages[self._players[server]])
        return server

    def leave(self, server: int, now: float = 0.0) -> int:
        """Takes a player off a server. A slot that is freed on a cordoned one is of no use."""
        if server not in self._records:  # The player was dropped.
            return 0
        is_open = self._records[server].cordon is NO_CORDON
        freed = super().leave(server, now)
        if server not in self._players:
            self._store(server, None)
        else:
            self._change(server, usage=self._usages[self._players[server]])
            self.eased = True
            if not is_open:
                self._open.discard(server, self._players[server])
        return freed if is_open else 0

    def remove(self, victim: Server, now: float) -> None:
        server = number_of(victim.name)
        if server in self._idle:
            super().remove(victim, now)
            self._store(server, None)
            return
        self.dropped += self._players[server]
        self.removed += 1
        while server in self._players:
            self.leave(server, now)

    def cordon(self, name: str, reason: str, now: float) -> None:
        server = number_of(name)
        self.cordons += 1
        if server in self._idle:
            self.remove(self._records[server], now)
        else:
            self._open.discard(server, self._players[server])
            self._change(server, cordon=Cordon(reason, now, shut=True))

    def uncordon(self, name: str) -> None:
        server = number_of(name)
        self.uncordons += 1
        self._change(server, cordon=NO_CORDON)
        if self._players[server] < self._slots:
            self._open.add(server, self._players[server])

    def live_snapshot(self, target: Target) -> Snapshot:
        return SnapshotOf(target, self.members, self._on_nodes)

    def count_nodes(self) -> None:
        self._on_nodes.live = Counter({node_name(node): used for node, used in enumerate(self._nodes.servers)})

    def _change(self, server: int, **changes: Any) -> None:
        self._store(server, msgspec.structs.replace(self._records[server], **changes))

    def _store(self, server: int, record: Server | None) -> None:
        self.eased = False
        if old := self._records.pop(server, None):
            self.members.count(old, -1)
        if record:
            self._records[server] = record
            self.members.count(record, +1)
