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
    """Has each fleet as a member, named by its index."""

    def __init__(
        self, model: FleetPool, nodes: VirtualNodes, fleets: Sequence[VirtualFleet], scalers: Sequence[VirtualScaler]
    ) -> None:
        self.pool = Pool(model)
        self._nodes = nodes
        self._fleets = {str(fleet.index): fleet for fleet in fleets}
        self._drivers = dict(zip(self._fleets, scalers, strict=True))
        nodes.on_wait = self.pool.sizer.growth.nodes.note
        self.pool.sync_members({name: Member() for name in self._fleets})
        for name, driver in self._drivers.items():
            driver.scaler.observe(events.PoolChanged(Membership(self.pool, name)))
            driver.repacks = model.spec.repack
            self.count(name)

    def count(self, name: str) -> None:
        """Brings a member's figures up to date."""
        fleet = self._fleets[name]
        driver = self._drivers[name]
        member = self.pool.members[name]
        member.in_use = fleet.allocated
        member.size = max(driver.replicas, fleet.size)
        member.claim = driver.scaler.status.claim
        member.ready = fleet.ready
        member.missing = fleet.waiting
        member.placed = fleet.size - fleet.allocated - fleet.waiting
        self.pool.member_changed(name)

    def reconcile(self, now: float) -> list[int]:
        """Returns the fleets whose scalers it has stepped."""
        for name in self._fleets:
            self.count(name)
        self.pool.reconcile(now, self._layout)
        self._nodes.headroom = self.pool.headroom.servers
        due = self.pool.due()
        # Those that shrink go first, so that the others can grow into what they give up.
        for name in sorted(due, key=lambda name: not due[name]):
            driver = self._drivers[name]
            driver.scaler.observe(events.TickWanted() if due[name] else events.StepWanted())
            driver.step(now)
            self.count(name)
        return [int(name) for name in due]

    def _layout(self) -> Layout:
        idle: dict[int, dict[str, int]] = {}
        for name, fleet in self._fleets.items():
            for node, ready in fleet.ready_on.items():
                idle.setdefault(node, {})[name] = len(ready)
        on_nodes = enumerate(self._nodes.servers)
        return {node_name(node): NodeUse(servers, idle.get(node, {})) for node, servers in on_nodes if servers}
