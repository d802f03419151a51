"""Keeps a pool's headroom with CapacityBuffers, which the Cluster Autoscaler and Karpenter keep nodes for."""

from math import inf

from autoscaler.controllers.pool.rooms import Readiness, Room, Rooms, metadata_for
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
_CONTROLLER_FLAG = "--capacity-buffer-controller-enabled"
_INJECTION_FLAG = "--capacity-buffer-pod-injection-enabled"
_SWITCHES = (
    f"The Cluster Autoscaler needs {_CONTROLLER_FLAG} and {_INJECTION_FLAG}, and Karpenter its gate CapacityBuffer."
)
# How often the buffers are read again while the headroom is in place, and while it is not.
_READY_SECONDS = 30.0
_UNREADY_SECONDS = 3.0


class CapacityBuffers:
    """Serves one pool. Each shape has a buffer and a PodTemplate of one name."""

    def __init__(self, client: Client) -> None:
        self._client = client
        # The servers of each shape at the last sync that succeeded.
        self._synced: dict[str, int] | None = None
        self._next_read_at = -inf

    async def sync(self, pool: PoolRecord, rooms: Rooms, *, is_wanted: bool) -> Readiness | None:
        """Returns None if nothing new can be said yet. Raises ClusterError."""
        counts = {digest: room.servers for digest, room in rooms.items()}
        if counts == self._synced and (not is_wanted or monotonic() < self._next_read_at):
            return None
        self._synced = None
        try:
            readiness = await self._sync(pool, rooms)
        except ApiError as error:
            if is_wanted or error.status != 403:  # With no right to them, we have made none that is left to delete.
                raise
            readiness = None
        self._synced = counts
        self._next_read_at = monotonic() + (_READY_SECONDS if readiness and readiness.is_ready else _UNREADY_SECONDS)
        return readiness

    async def _sync(self, pool: PoolRecord, rooms: Rooms) -> Readiness:
        for resource in BUFFERS:
            buffers = await self._owned(resource, pool)
            if buffers is not None:
                break
        else:
            return Readiness(False, "NotInstalled", f"{BUFFERS[0]} is not installed in this cluster. {_SWITCHES}")
        templates = await self._owned(POD_TEMPLATES, pool) or {}
        wanted = {f"{pool.key.name}-{digest}": digest for digest in rooms}
        namespace = pool.key.namespace
        for name, digest in wanted.items():
            room = rooms[digest]
            metadata = metadata_for(pool, digest, room) | {"name": name}
            if name not in templates:
                template = {"metadata": {"labels": metadata["labels"]}, "spec": room.spec}
                await self._client.create(POD_TEMPLATES.path(namespace), {"metadata": metadata, "template": template})
            buffers[name] = await self._apply(resource, namespace, metadata, room, buffers.get(name))
        for kind, found in ((resource, buffers), (POD_TEMPLATES, templates)):
            for name in found.keys() - wanted.keys():
                await self._client.delete(kind.path(namespace, name))
        return _readiness([buffers[name] for name in wanted])

    async def _apply(self, resource: Resource, namespace: str, metadata: Json, room: Room, stored: Json | None) -> Json:
        """Creates or resizes one buffer. Returns it as it is stored."""
        name = metadata["name"]
        spec = {"podTemplateRef": {"name": name}, "replicas": room.servers}
        if stored is None:
            body = {"apiVersion": resource.api_version, "kind": "CapacityBuffer", "metadata": metadata, "spec": spec}
            return await self._client.create(resource.path(namespace), body)
        if spec.items() <= stored["spec"].items():
            return stored
        return await self._client.patch(resource.path(namespace, name), {"spec": spec})

    async def _owned(self, resource: Resource, pool: PoolRecord) -> dict[str, Json] | None:
        """Returns the pool's objects of one kind by name, or None if that kind is not installed."""
        selector = f"{POOL_LABEL}={pool.key.name}"
        try:
            found = await self._client.items(resource.path(pool.key.namespace), selector=selector)
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return {body["metadata"]["name"]: body for body in found if _is_owned_by(body, pool)}


def _is_owned_by(body: Json, pool: PoolRecord) -> bool:
    return any(owner["uid"] == pool.uid for owner in body["metadata"].get("ownerReferences", ()))


def _problem_of(buffer: Json) -> Readiness | None:
    """Returns why a buffer lacks the room that it asks for, by what the node autoscaler has written on it."""
    name = buffer["metadata"]["name"]
    asked = buffer["spec"]["replicas"]
    status = buffer.get("status", {})
    if not asked:
        return None
    ready = find_condition(status, "ReadyForProvisioning")
    if not ready:
        return Readiness(False, "NotRead", f"No node autoscaler has read the CapacityBuffer {name}. {_SWITCHES}")
    if ready["status"] != "True":
        return Readiness(False, "Refused", f"The node autoscaler refuses {name}: {_describe(ready)}")
    quotas = find_condition(status, "LimitedByQuotas")
    if quotas.get("status") == "True":
        return Readiness(False, "QuotaReached", f"A quota limits the CapacityBuffer {name}: {_describe(quotas)}")
    provisioning = find_condition(status, "Provisioning")
    if provisioning and provisioning["status"] != "True":
        # Karpenter gives this reason while nodes boot.
        reason = "WaitingForNodes" if provisioning.get("reason") == "RequiresNewCapacity" else "Refused"
        return Readiness(False, reason, f"The CapacityBuffer {name} is not provisioned: {_describe(provisioning)}")
    granted = status.get("replicas", 0)
    if granted < asked:
        why = f"The node autoscaler has accepted {granted} of the {counted(asked, 'server')} that {name} asks for."
        return Readiness(False, "WaitingForNodes", why)
    if not provisioning:
        why = f"The CapacityBuffer {name} is accepted, but nothing provisions it. {_SWITCHES}"
        return Readiness(False, "NotRead", why)
    return None


def _describe(condition: Json) -> str:
    return ": ".join(filter(None, [condition.get("reason"), condition.get("message")]))


def _readiness(buffers: list[Json]) -> Readiness:
    problems = list(filter(None, map(_problem_of, buffers)))
    if problems:  # One that will pass by itself must not hide one that won't.
        return min(problems, key=lambda problem: problem.reason in ("WaitingForNodes", "NotRead"))
    total = sum(part(buffer, "spec", "replicas") for buffer in buffers)
    message = f"The node autoscaler has been asked for room for {counted(total, 'more server')}."
    return Readiness(True, "Requested", message)
