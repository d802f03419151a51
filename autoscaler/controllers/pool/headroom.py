"""Turns one pool's headroom into placeholders or CapacityBuffers, and removes those of the other method."""

from collections import Counter
from collections.abc import Collection, Mapping

from autoscaler.controllers.pool.capacity_buffers import CapacityBuffers
from autoscaler.controllers.pool.placeholders import Placeholders, PoolServers
from autoscaler.controllers.pool.rooms import FORBIDDEN, Readiness, Room, Rooms, forbidden
from autoscaler.controllers.pool.shape_reader import ShapeReader, ShapeSource
from autoscaler.controllers.pool.shapes import Shape, placeholder_spec, stand_in_labels
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.permissions import is_not_authorized
from autoscaler.state.cluster import ClusterState
from autoscaler.state.pool_records import PoolRecord
from crds.base import digest_of
from policies.pools.members import Member
from policies.pools.placement import Repulsion, explain_obstacles
from policies.pools.pool import Pool
from policies.pools.shares import share_out

# Stands for a digest, for the part of the headroom that no node can be asked for.
_UNPLACEABLE = ""


class HeadroomKeeper:
    """Serves one pool."""

    def __init__(self, client: Client, cluster: ClusterState, default_class: str) -> None:
        self.placeholders = Placeholders(client, cluster)
        self._buffers = CapacityBuffers(client)
        self._shapes = ShapeReader(client)
        self._default_class = default_class
        self._cluster = cluster
        # None until the first sync.
        self.readiness: Readiness | None = None
        # What the placeholders or the buffers last said, of the part that has no obstacle.
        self._method_readiness: Readiness | None = None
        # The servers of each shape, as they were last split.
        self._counts: dict[str, int] = {}

    async def sync(self, record: PoolRecord, pool: Pool, sources: Mapping[str, ShapeSource], now: float) -> None:
        """Raises ClusterError, after which `readiness` says what was refused. A missing permission is no error."""
        headroom = pool.model.spec.headroom
        by_pods = headroom.method == "Placeholders"
        members = pool.members.values()
        use = PoolServers(
            nodes={node for source in sources.values() for node in source.nodes},
            servers=sum(member.size for member in members),
            are_missing=any(member.missing for member in members),
        )
        try:
            shapes = await self._shapes.shapes(sources)
            repulsion = Repulsion({name: shape.placement for name, shape in shapes.items()})
            obstacles = repulsion.obstacles(headroom)
            rooms = self._rooms(pool, shapes, repulsion, obstacles)
            if by_pods and headroom.servers and not any(room.servers for room in rooms.values()):
                await self.placeholders.check_permission(record)
            pods = await self.placeholders.sync(record, rooms if by_pods else {}, use, now)
            wants_buffers = bool(headroom.servers) and not by_pods
            buffers = await self._buffers.sync(record, {} if by_pods else rooms, is_wanted=wants_buffers)
        except ApiError as error:
            self.readiness = self._refused(headroom.method, error)
            if self.readiness.reason != FORBIDDEN:
                raise
            return
        if by_pods and self._cluster.placeholders.refusal:
            self.readiness = forbidden(headroom.method, self._cluster.placeholders.refusal)
            return
        self._method_readiness = (pods if by_pods else buffers) or self._method_readiness
        self.readiness = self._method_readiness
        if pool.headroom.servers and not rooms:
            self.readiness = Readiness(False, "NoServer", "No server has shown yet how much room one takes.")
        elif pool.headroom.servers and obstacles:
            rest = self.readiness.message if self.readiness and any(room.servers for room in rooms.values()) else ""
            self.readiness = Readiness(False, "UnsupportedPlacement", f"{explain_obstacles(obstacles)} {rest}".strip())

    def _refused(self, method: str, error: ApiError) -> Readiness:
        if is_not_authorized(error):
            return forbidden(method, error)
        # With a platform of pods the permissions are there, but only that value of the chart makes the class.
        # The API server gives this refusal no code of its own.
        if f"no PriorityClass with name {self._default_class} " in str(error):
            other_way = "With watchNamespace and without readNodes, make the class yourself."
            return forbidden(method, f"{error}. {other_way}")
        return Readiness(False, "Refused", str(error))

    def _rooms(
        self, pool: Pool, shapes: Mapping[str, Shape], repulsion: Repulsion, obstacles: Collection[str]
    ) -> Rooms:
        """Splits the headroom among the shapes, in proportion to their servers. A part with an obstacle is dropped.

        The planned part goes to the shapes of the members that it is planned for.
        """
        headroom = pool.model.spec.headroom
        is_by_pods = headroom.method == "Placeholders"
        priority_class = (headroom.priority_class_name or self._default_class) if is_by_pods else None
        rooms: dict[str, Room] = {}
        weights: Counter[str] = Counter()
        planned: Counter[str] = Counter()
        for name, shape in shapes.items():
            spec = placeholder_spec(shape, headroom, priority_class)
            labels = stand_in_labels(repulsion.selecting[name])
            digest = digest_of({"spec": spec, "labels": labels})
            classes = rooms[digest].classes if digest in rooms else frozenset()
            rooms[digest] = Room(spec, 0, classes | {shape.priority_class}, labels)
            member = pool.members.get(name) or Member()
            part = _UNPLACEABLE if name in obstacles else digest
            weights[part] += max(1, member.wanted)
            planned[part] += member.planned
        counts = Counter(share_out(pool.headroom.planned, planned))
        counts.update(self._split(pool.headroom.servers - counts.total(), weights))
        return {digest: room._replace(servers=counts.get(digest, 0)) for digest, room in rooms.items()}

    def _split(self, total: int, weights: Mapping[str, int]) -> dict[str, int]:
        counts = share_out(total, {digest: weight * total for digest, weight in weights.items()})
        # Otherwise a placeholder would go back and forth between two shapes as matches begin and end.
        earlier = self._counts
        is_near = counts.keys() == earlier.keys() and all(abs(counts[key] - earlier[key]) <= 1 for key in counts)
        if not (is_near and sum(earlier.values()) == total):
            self._counts = counts
        return self._counts
