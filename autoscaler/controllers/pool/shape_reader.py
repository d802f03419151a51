"""Learns each target's shape from one of its real pods, which has whatever admission has added to the template."""

from collections.abc import Mapping
from typing import NamedTuple

from autoscaler.controllers.pool.shapes import Shape, pod_spec_in_template, shape_of
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import PODS, ApiError
from crds.fleetautoscaler import TargetId
from policies.snapshot import Snapshot

_FRESH_SECONDS = 60.0


class Source(NamedTuple):
    target: TargetId
    template: Json | None
    # The newest server of the present template that is on a node. On every platform, its pod has its name.
    server: str | None


def source_of(snapshot: Snapshot) -> Source:
    placed = (each for each in snapshot.members.live() if each.node and not snapshot.target.outdated(each))
    newest = max(placed, key=lambda each: each.created, default=None)
    return Source(snapshot.target.id, pod_spec_in_template(snapshot.target), newest.name if newest else None)


class _Known(NamedTuple):
    source: Source
    read_at: float
    shape: Shape | None


class ShapeReader:
    """Serves one pool."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, _Known] = {}

    async def shapes(self, sources: Mapping[str, Source]) -> dict[str, Shape]:
        """Returns the shape of each member for which there is a pod or a template."""
        self._known = {name: each for name, each in self._known.items() if name in sources}
        for name, source in sources.items():
            known = self._known.get(name)
            if known is None or known.source[:2] != source[:2]:
                self._known[name] = _Known(source, monotonic(), await self._read(source, None))
            elif source.server and (not known.source.server or monotonic() > known.read_at + _FRESH_SECONDS):
                self._known[name] = _Known(source, monotonic(), await self._read(source, known.shape))
        return {name: each.shape for name, each in self._known.items() if each.shape}

    async def _read(self, source: Source, earlier: Shape | None) -> Shape | None:
        try:
            if source.server:
                return shape_of((await self._client.get(PODS.path(source.target.namespace, source.server)))["spec"])
        except ApiError as error:
            if error.status not in (403, 404):
                raise
        return earlier or (None if source.template is None else shape_of(source.template))
