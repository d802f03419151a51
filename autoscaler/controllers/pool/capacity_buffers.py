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
_CONTROLLER_FLAG = "--capacity-buffer-controller-enabled"
_INJECTION_FLAG = "--capacity-buffer-pod-injection-enabled"
_SWITCHES = (
    f"The Cluster Autoscaler needs {_CONTROLLER_FLAG} and {_INJECTION_FLAG}, and Karpenter its gate CapacityBuffer."
)
_READY_SECONDS, _UNREADY_SECONDS = 30.0, 3.0


class CapacityBuffers:
    """Serves one pool. Each shape has a buffer and a PodTemplate of one name."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._synced: object = None
        self._next_at = -inf

    async def sync(self, pool: PoolRecord, rooms: Rooms, *, is_wanted: bool) -> Held | None:
        """Returns None if nothing new can be said yet. Raises ClusterError."""
        counts = {digest: each.servers for digest, each in rooms.items()}
        if counts == self._synced and (not is_wanted or monotonic() < self._next_at):
            return None
        self._synced = None
        try:
            held = await self._sync(pool, rooms)
        except ApiError as error:
            if is_wanted or error.status != 403:  # With no right to them, we have made none that is left to delete.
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
            return Held(False, "NotInstalled", f"{BUFFERS[0]} is not installed in this cluster. {_SWITCHES}")
        templates, names = await self._owned(POD_TEMPLATES, pool) or {}, {_name(pool, each): each for each in rooms}
        for name, digest in names.items():
            metadata, room = metadata_for(pool, digest, rooms[digest]) | {"name": name}, rooms[digest]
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


def _problem_of(buffer: Json) -> Held | None:
    """Returns why a buffer does not hold the room that it asks for, by what the node autoscaler has written on it."""
    name, asked, status = buffer["metadata"]["name"], buffer["spec"]["replicas"], buffer.get("status", {})
    if not asked:
        return None
    ready = find_condition(status, "ReadyForProvisioning")
    if not ready:
        return Held(False, "NotRead", f"No node autoscaler has read the CapacityBuffer {name}. {_SWITCHES}")
    if ready["status"] != "True":
        return Held(False, "Refused", f"The node autoscaler refuses {name}: {_words_of(ready)}")
    quotas = find_condition(status, "LimitedByQuotas")
    if quotas.get("status") == "True":
        return Held(False, "QuotaReached", f"A quota limits the CapacityBuffer {name}: {_words_of(quotas)}")
    provisioning = find_condition(status, "Provisioning")
    if provisioning and provisioning["status"] != "True":
        # Karpenter gives this reason while nodes boot.
        reason = "WaitingForNodes" if provisioning.get("reason") == "RequiresNewCapacity" else "Refused"
        return Held(False, reason, f"The CapacityBuffer {name} is not provisioned: {_words_of(provisioning)}")
    granted = status.get("replicas", 0)
    if granted < asked:
        why = f"The node autoscaler has accepted {granted} of the {counted(asked, 'server')} that {name} asks for."
        return Held(False, "WaitingForNodes", why)
    if not provisioning:
        return Held(False, "NotRead", f"The CapacityBuffer {name} is accepted, but nothing provisions it. {_SWITCHES}")
    return None


def _words_of(condition: Json) -> str:
    return ": ".join(filter(None, [condition.get("reason"), condition.get("message")]))


def _held(buffers: list[Json]) -> Held:
    problems = [problem for buffer in buffers if (problem := _problem_of(buffer))]
    if problems:  # One that will pass by itself must not hide one that won't.
        return min(problems, key=lambda problem: problem.reason in ("WaitingForNodes", "NotRead"))
    total = sum(part(each, "spec", "replicas") for each in buffers)
    return Held(True, "Requested", f"The node autoscaler has been asked for room for {counted(total, 'more server')}.")
