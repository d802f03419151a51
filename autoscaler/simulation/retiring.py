"""Plays `retire` with the controller's own plan. That takes a record of every server, so other runs do without it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from autoscaler.simulation.fleet import VirtualFleet, name_of, node_name, number_of
from autoscaler.simulation.scaler import VirtualScaler
from policies.census import Members, Nodes
from policies.decision import PolicyError
from policies.retire.plan import RetirePlan
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.servers import ALLOCATED, NO_CORDON, READY, Cordon, Key, Server, Usage
from policies.snapshot import Snapshot, SnapshotOf, Target


class RecordedFleet(VirtualFleet):
    """Keeps a record of each server, and lets servers be cordoned."""

    def __init__(self, template: Mapping[Key, Usage], **settings: Any) -> None:
        super().__init__(**settings)
        self.members, self.on_nodes = Members(), Nodes()
        self.cordons = self.uncordons = self.dropped = 0
        # Whether the last change was only a player leaving a server that goes on, which calls for no growth.
        self.eased = False
        self._records: dict[int, Server] = {}
        # By the number of players.
        self._usages = [
            {key: Usage(each.used + min(players, each.free), each.capacity) for key, each in template.items()}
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
        if started := super().finish_start():
            self._change(server, state=READY, node=node_name(self._node_of[server]))
        return started

    def join(self) -> int | None:
        if (server := super().join()) is not None:
            self._change(server, state=ALLOCATED, usage=self._usages[self._players[server]])
        return server

    def leave(self, server: int, now: float = 0.0) -> int:
        """Takes a player off a server. A slot that is freed on a cordoned one is of no use."""
        if server not in self._records:  # The player was dropped.
            return 0
        is_open, freed = self._records[server].cordon is NO_CORDON, super().leave(server, now)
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

    def count_nodes(self) -> None:
        self.on_nodes.live = Counter({node_name(node): used for node, used in enumerate(self._nodes.servers)})

    def _change(self, server: int, **changes: Any) -> None:
        self._store(server, msgspec.structs.replace(self._records[server], **changes))

    def _store(self, server: int, record: Server | None) -> None:
        self.eased = False
        if old := self._records.pop(server, None):
            self.members.count(old, -1)
        if record:
            self._records[server] = record
            self.members.count(record, +1)


class RetiringScaler(VirtualScaler):
    """Steps as the controller does: in full when the Scaler asks for it, or the totals say that it may have to grow."""

    _fleet: RecordedFleet

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.moves_wake = True
        self._snapshot = self._resized(self.replicas)
        # Whether lost servers are replaced up to the replica count, whatever the autoscaler wants by now.
        self._refills = bool(strategy_for(self._snapshot).size_to_create(1, 0))

    def step(self, now: float) -> bool:
        scaler, fleet = self.scaler, self._fleet
        size = self.replicas if self._refills else min(self.replicas, fleet.size)
        if now >= scaler.wake_at or (not fleet.eased and scaler.may_need_scale_up(size, self._snapshot, now)):
            if self._decide(now):  # The controller also steps again, when it sees its own writes.
                self._decide(now)
        elif self._refills:
            self._fill(self.replicas, now)
        return False

    def _resized(self, replicas: int) -> Snapshot:
        self.replicas = replicas
        target: Target = replace(self._target, replicas=replicas)
        return SnapshotOf(target, self._fleet.members, self._fleet.on_nodes)

    def _decide(self, now: float) -> bool:
        """Makes one step, and carries it out. Returns whether it changed a cordon or removed a server by rule."""
        fleet = self._fleet
        if self.scaler.seat and self.scaler.seat.pool.model.spec.repack:
            fleet.count_nodes()
        decision, tick, _, plan = self.scaler.step(self._snapshot, now)
        assert decision is not None
        if decision.faults:
            raise PolicyError(decision.faults[0])
        if decision.desired > self.replicas or (tick and decision.desired < self.replicas):
            self._snapshot = self._resized(decision.desired)
        if tick and fleet.size > max(self.replicas, fleet.allocated):
            for victim in strategy_for(fleet.snapshot(self._snapshot.target)).victims(self.replicas):
                fleet.remove(victim, now)
        has_writes = plan is not None and plan.has_writes
        if plan and has_writes:
            self._carry_out(plan, now)
        self._fill(self.replicas if self._refills else min(self.replicas, 0 if has_writes else decision.desired), now)
        self.observe(now)
        return has_writes

    def _carry_out(self, plan: RetirePlan, now: float) -> None:
        fleet, members = self._fleet, self._fleet.members
        for server, reason, *_ in (*plan.cordon, *plan.mark):
            if members.named(server.name):
                fleet.cordon(server.name, reason, now)
        for server, _ in plan.uncordon:
            fleet.uncordon(server.name)
            after = members.named(server.name)
            self.scaler.retire_memory.server_changed(server, after, self._target, self.scaler.known_keys, now)
        for server, _ in plan.remove:
            fleet.remove(server, now)
        self.scaler.observe(events.ServersChanged(now))
