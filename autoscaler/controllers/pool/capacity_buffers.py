"""Holds a pool's headroom with CapacityBuffers, which the Cluster Autoscaler and Karpenter keep nodes for."""

from math import inf

from autoscaler.controllers.pool.holding import Held, Rooms, metadata_for
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ApiError, Resource
from autoscaler.platforms.templates import part
from autoscaler.reporting.conditions import find_condition
from autoscaler.state.pool_records import PoolRecord
from crds.labels import POOL_LABEL
from policies.wording import counted

# The newest first. Older node autoscalers serve only the second.
BUFFERS = tuple(Resource(f"autoscaling.x-k8s.io/{version}", "capacitybuffers") for version in ("v1beta1", "v1alpha1"))
POD_TEMPLATES = Resource("v1", "podtemplates")
_READY_SECONDS, _UNREADY_SECONDS = 30.0, 3.0


class CapacityBuffers:
    """Serves one pool. Each shape has a buffer and a PodTemplate of one name."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._synced: object = None
        self._next_at = -inf

    async def sync(self, pool: PoolRecord, rooms: Rooms) -> Held | None:
        """Returns None if nothing new can be said yet. Raises ClusterError."""
        counts = {digest: each.servers for digest, each in rooms.items()}
        if counts == self._synced and (not counts or monotonic() < self._next_at):
            return None
        self._synced = None
        try:
            held = await self._sync(pool, rooms)
        except ApiError as error:
            if rooms or error.status != 403:  # With no right to them, we have made none that is left to delete.
                raise
            held = None
        self._synced, self._next_at = counts, monotonic() + (_READY_SECONDS if held and held[0] else _UNREADY_SECONDS)
        return held

    async def _sync(self, pool: PoolRecord, rooms: Rooms) -> Held:
        namespace, client = pool.key.namespace, self._client
        for resource in BUFFERS:
            if (buffers := await self._owned(resource, pool)) is not None:
                break
        else:
            return Held(False, "NotInstalled", f"{BUFFERS[0]} is not installed in this cluster.")
        templates, names = await self._owned(POD_TEMPLATES, pool) or {}, {_name(pool, each): each for each in rooms}
        for name, digest in names.items():
            metadata, room = metadata_for(pool, digest) | {"name": name}, rooms[digest]
            if name not in templates:
                template = {"metadata": {"labels": metadata["labels"]}, "spec": room.spec}
                await client.create(POD_TEMPLATES.path(namespace), {"metadata": metadata, "template": template})
            spec = {"podTemplateRef": {"name": name}, "replicas": room.servers}
            if name not in buffers:
                body = {
                    "apiVersion": resource.api_version,
                    "kind": "CapacityBuffer",
                    "metadata": metadata,
                    "spec": spec,
                }
                buffers[name] = await client.create(resource.path(namespace), body)
            elif not spec.items() <= buffers[name]["spec"].items():
                buffers[name] = await client.patch(resource.path(namespace, name), {"spec": spec})
        for kind, found in ((resource, buffers), (POD_TEMPLATES, templates)):
            for name in found.keys() - names.keys():
                await client.delete(kind.path(namespace, name))
        return _held([buffers[name] for name in names])

    async def _owned(self, resource: Resource, pool: PoolRecord) -> dict[str, Json] | None:
        try:
            found = await self._client.items(
                resource.path(pool.key.namespace), selector=f"{POOL_LABEL}={pool.key.name}"
            )
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return {
            each["metadata"]["name"]: each
            for each in found
            if any(owner["uid"] == pool.uid for owner in each["metadata"].get("ownerReferences", ()))
        }


def _name(pool: PoolRecord, digest: str) -> str:
    return f"{pool.key.name}-{digest}"


def _held(buffers: list[Json]) -> Held:
    for buffer in buffers:
        name, ready = buffer["metadata"]["name"], find_condition(buffer.get("status", {}), "ReadyForProvisioning")
        if not ready:
            why = f"No node autoscaler has read the CapacityBuffer {name}; check that its support is switched on."
            return Held(False, "NotRead", why)
        if ready["status"] != "True":
            return Held(False, "Refused", f"The node autoscaler refuses {name}: {ready.get('message', '')}")
    total = sum(part(each, "spec", "replicas") for each in buffers)
    return Held(True, "Requested", f"The node autoscaler has been asked for room for {counted(total, 'more server')}.")
