"""Drives a FleetPool in virtual time."""

from collections.abc import Sequence

from autoscaler.simulation.fleet import VirtualFleet, node_name
from autoscaler.simulation.nodes import VirtualNodes
from autoscaler.simulation.placeholders import NodesWithPlaceholders
from autoscaler.simulation.scaler import VirtualScaler
from crds.fleetpool import FleetPool
from policies.pools.members import Member
from policies.pools.pool import Membership, Pool
from policies.pools.repack import Layout, NodeUse
from policies.scaler import events


def nodes_for(model: FleetPool | None) -> type[VirtualNodes]:
    """Returns the kind of nodes that holds this pool's headroom as the controller would."""
    has_placeholders = model and model.spec.headroom.servers and model.spec.headroom.method == "Placeholders"
    return NodesWithPlaceholders if has_placeholders else VirtualNodes


class VirtualPool:
    def __init__(
        self, model: FleetPool, nodes: VirtualNodes, fleets: Sequence[VirtualFleet], scalers: Sequence[VirtualScaler]
    ) -> None:
        self.pool = pool = Pool(model)
        self._nodes, self._parts = (
            nodes,
            {str(index): each for index, each in enumerate(zip(fleets, scalers, strict=True))},
        )
        nodes.on_wait = pool.sizer.growth.nodes.note
        for name, (_, scaler) in self._parts.items():
            pool.members[name] = Member()
            scaler.scaler.observe(events.PoolChanged(Membership(pool, name)))
            self.count(name)

    def count(self, name: str) -> None:
        """Brings a member's figures up to date."""
        (fleet, scaler), member = self._parts[name], self.pool.members[name]
        member.in_use, member.holding = fleet.allocated, max(scaler.replicas, fleet.size)
        member.claim, member.ready, member.missing = scaler.scaler.claim, fleet.ready, fleet.waiting
        member.placed = fleet.size - fleet.allocated - fleet.waiting
        self.pool.member_changed(name)

    def look(self, now: float) -> None:
        pool = self.pool
        for name in self._parts:
            self.count(name)
        pool.look(now, self._layout)
        self._nodes.headroom = pool.headroom.servers
        for name, is_tick in sorted(pool.due().items(), key=lambda each: not each[1]):
            scaler = self._parts[name][1]
            if is_tick:
                scaler.scaler.observe(events.TickWanted())
            scaler.step(now)
            self.count(name)
        for _, scaler in self._parts.values():
            scaler.is_steered = pool.steers

    def _layout(self) -> Layout:
        idle: dict[int, dict[str, int]] = {}
        for name, (fleet, _) in self._parts.items():
            for node, ready in fleet.ready_on.items():
                idle.setdefault(node, {})[name] = len(ready)
        in_use = enumerate(self._nodes.servers)
        return {node_name(node): NodeUse(used, idle.get(node, {})) for node, used in in_use if used}
