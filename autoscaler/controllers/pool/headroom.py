"""Turns one pool's headroom into placeholders or CapacityBuffers, and removes those of the other method."""

from collections.abc import Mapping

from autoscaler.controllers.pool.capacity_buffers import CapacityBuffers
from autoscaler.controllers.pool.holding import Held, Room, Rooms
from autoscaler.controllers.pool.placeholders import Placeholders
from autoscaler.controllers.pool.shape_reader import ShapeReader, Source
from autoscaler.controllers.pool.shapes import Shape, placeholder_spec
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ApiError
from autoscaler.state.cluster import ClusterState
from autoscaler.state.pool_records import PoolRecord
from crds.base import digest_of
from crds.fleetpool import Headroom
from policies.pools.pool import Pool
from policies.pools.shares import share_out


class HeadroomKeeper:
    def __init__(self, client: Client, cluster: ClusterState, default_class: str) -> None:
        self.placeholders, self._buffers = Placeholders(client, cluster), CapacityBuffers(client)
        self._shapes, self._default_class = ShapeReader(client), default_class
        # None until the first sync.
        self.held: Held | None = None
        self._counts: dict[str, int] = {}

    async def sync(self, record: PoolRecord, pool: Pool, sources: Mapping[str, Source]) -> None:
        """Raises ClusterError, after which `held` says what was refused."""
        headroom, is_missing = pool.model.spec.headroom, any(each.missing for each in pool.members.values())
        try:
            rooms = self._rooms(pool, headroom, await self._shapes.shapes(sources)) if headroom else {}
            by_pods = headroom is None or headroom.method == "Placeholders"
            pods = await self.placeholders.sync(record, rooms if by_pods else {}, servers_are_missing=is_missing)
            buffers = await self._buffers.sync(record, {} if by_pods else rooms)
        except ApiError as error:
            self.held = Held(False, "Refused", str(error))
            raise
        self.held = (pods if by_pods else buffers) or self.held
        if pool.headroom.servers and not rooms:
            self.held = Held(False, "NoServer", "No server has shown yet how much room one takes.")

    def _rooms(self, pool: Pool, headroom: Headroom, shapes: Mapping[str, Shape]) -> Rooms:
        """Splits the headroom among the shapes, in proportion to their servers."""
        is_by_pods = headroom.method == "Placeholders"
        priority_class = (headroom.priority_class_name or self._default_class) if is_by_pods else None
        rooms: dict[str, Room] = {}
        for name, shape in shapes.items():
            spec = placeholder_spec(shape, headroom, priority_class)
            _, weight, classes = rooms.get(digest := digest_of(spec), Room(spec, 0, frozenset()))
            weight += max(1, pool.members[name].wanted) if name in pool.members else 1
            rooms[digest] = Room(spec, weight, classes | {shape.priority_class})
        total = pool.headroom.servers
        counts = share_out(total, {digest: each.servers * total for digest, each in rooms.items()})
        # Otherwise a placeholder would go back and forth between two shapes as matches begin and end.
        is_near = counts.keys() == self._counts.keys() and all(abs(n - self._counts[d]) <= 1 for d, n in counts.items())
        if not (is_near and sum(self._counts.values()) == total):
            self._counts = counts
        return {digest: each._replace(servers=self._counts[digest]) for digest, each in rooms.items()}
