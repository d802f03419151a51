"""Learns each target's shape from one of its real pods, which has whatever admission has added to the template."""

from collections.abc import Mapping
from heapq import nlargest
from typing import NamedTuple

from autoscaler.controllers.pool.shapes import Shape, shape_of
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import PODS, ApiError
from autoscaler.platforms.placement import host_ports_of, placement_of, pod_in_template
from autoscaler.platforms.registry import platform_of
from crds.fleetautoscaler import TargetId
from policies.snapshot import Snapshot

_FRESH_SECONDS = 60.0


class ShapeSource(NamedTuple):
    """Says where one member's shape can be learned."""

    target: TargetId
    template: Json | None
    # The newest two servers of the present template that are on a node. On every platform, a pod has its server's name.
    servers: list[str]
    # The nodes that have any of its servers.
    nodes: set[str]


def source_of(snapshot: Snapshot) -> ShapeSource:
    target = snapshot.target
    placed = [server for server in snapshot.members.live() if server.node]
    current = (server for server in placed if not target.outdated(server))
    newest = [server.name for server in nlargest(2, current, key=lambda server: server.created)]
    return ShapeSource(target.id, pod_in_template(target), newest, {server.node for server in placed})


class _KnownShape(NamedTuple):
    source: ShapeSource
    read_at: float
    shape: Shape | None


class ShapeReader:
    """Serves one pool."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, _KnownShape] = {}

    async def shapes(self, sources: Mapping[str, ShapeSource]) -> dict[str, Shape]:
        """Returns the shape of each member for which there is a pod or a template."""
        self._known = {name: known for name, known in self._known.items() if name in sources}
        for name, source in sources.items():
            known = self._known.get(name)
            if known is None or known.source.target != source.target or known.source.template != source.template:
                self._known[name] = _KnownShape(source, monotonic(), await self._read(source, None))
            elif source.servers and (not known.source.servers or monotonic() > known.read_at + _FRESH_SECONDS):
                self._known[name] = _KnownShape(source, monotonic(), await self._read(source, known.shape))
        return {name: known.shape for name, known in self._known.items() if known.shape}

    async def _read(self, source: ShapeSource, earlier: Shape | None) -> Shape | None:
        pod = await self._pod(source, 0)
        if pod is None:
            if earlier or source.template is None:
                return earlier
            return shape_of(source.template)
        # The scheduler has written the pod's nodeName, and only the template tells which of its ports are fixed.
        shape = shape_of(pod | {"spec": pod["spec"] | {"nodeName": ""}})
        placement = shape.placement
        if source.template:
            written = placement_of(source.template)
            placement = placement._replace(
                labels=frozenset((dict(written.labels) | dict(placement.labels)).items()),
                host_ports=written.host_ports,
                obstacle=written.obstacle or placement.obstacle,
            )
        elif placement.host_ports and not platform_of(source.target).servers.are_plain_pods:
            # The platform may give each pod ports of its own. Those that two pods share are the fixed ones.
            other = await self._pod(source, 1) or {}
            placement = placement._replace(host_ports=placement.host_ports & host_ports_of(other.get("spec")))
        return shape._replace(placement=placement)

    async def _pod(self, source: ShapeSource, index: int) -> Json | None:
        if index >= len(source.servers):
            return None
        try:
            return await self._client.get(PODS.path(source.target.namespace, source.servers[index]))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            return None
