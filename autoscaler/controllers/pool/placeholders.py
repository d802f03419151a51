"""Keeps a pool's headroom with pods that any game server preempts."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from math import inf
from typing import NamedTuple

from autoscaler.controllers.pool.rooms import Readiness, Room, Rooms, metadata_for
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import failures, is_final
from autoscaler.kube.resources import PODS, ApiError
from autoscaler.platforms.permissions import is_not_authorized
from autoscaler.platforms.placement import HOSTNAME, objects_in
from autoscaler.platforms.templates import tolerated_taints
from autoscaler.state.cluster import ClusterState
from autoscaler.state.pool_records import Placeholder, PoolRecord
from crds.labels import POOL_LABEL
from policies.pools.packing import NodeLoad, PlaceholderPacker, preferred_nodes
from policies.wording import counted, lasted

# The Cluster Autoscaler adds no node for a pod below this.
_MIN_PRIORITY = -10
_WRITES_AT_ONCE = 16
_CACHE_SECONDS = 10.0
_CHECK_SECONDS = 30.0
_RECHECK_SECONDS = 5.0
# While servers are missing, placeholders may be keeping a quota from them.
MISSING_SECONDS = 1.0
_QUOTA_SECONDS = 600.0
# A node's taint can come a little after its trouble. Until then, a replacement could land on it again.
_TAINT_SECONDS = 10.0
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EVICTABLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}


class PoolServers(NamedTuple):
    """Describes the pool's servers, as far as they matter to its placeholders."""

    nodes: Collection[str]
    servers: int
    # Some that were asked for have no node, or no pod.
    are_missing: bool


class Placeholders:
    """Serves one pool."""

    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client = client
        self._cluster = cluster
        self.pods: dict[str, Placeholder] = {}
        # The resourceVersion of our last write, and until when the cache is waited for.
        self._written = 0
        self._waits_until = -inf
        # What the last check was of, and when it was made.
        self._checked: object = None
        self._checked_at = -inf
        # Why there must be no placeholder, and until when at least.
        self._harm: Readiness | None = None
        self._harm_until = -inf
        # The pool's servers and placeholders at the last check. With each one more, a quota may be full.
        self._pods_checked = 0
        self._packer = PlaceholderPacker[str]()
        # The node whose placeholders are being deleted, to be made again on the others.
        self._emptying: str | None = None
        # How many are on a node that servers can use.
        self.placed = 0
        self._may_create = False

    async def check_permission(self, pool: PoolRecord) -> None:
        """Raises ApiError if we may not create pods. It is for a pool that needs none yet, and so would not find out.

        An upgrade of the chart grants that right to any pool that has not been refused it.
        """
        if self._may_create:
            return
        try:
            await self._client.create(f"{PODS.path(pool.key.namespace)}?dryRun=All", {"metadata": {}, "spec": {}})
        except ApiError as error:  # An empty pod is invalid, but the authorizer comes first.
            if is_not_authorized(error) or not is_final(error):
                raise
        self._may_create = True

    async def sync(self, pool: PoolRecord, rooms: Rooms, use: PoolServers, now: float) -> Readiness | None:
        """Returns None if nothing new can be said yet. Raises ClusterError."""
        cache = self._cluster.placeholders
        total = sum(room.servers for room in rooms.values())
        if cache.refusal:
            return None
        if not cache.fresh or (not cache.has_reached(self._written) and monotonic() < self._waits_until):
            return None
        usable = [pod for pod in self.pods.values() if pod.takes_room and not self._is_stranded(pod, rooms)]
        self.placed = len(usable)
        await self._check(pool, rooms, use)
        harm = self._harm if total else None
        surplus, lacking = self._differences(pool, {} if harm else rooms, now)
        loads = self._loads(usable, use)
        if not (surplus or lacking or self._emptying or use.are_missing) and self.placed == total:
            self._emptying = self._packer.node_to_empty(loads, now)
        # All of them go before any is made again, or the new ones would join those that are left.
        moving = [pod for pod in usable if pod.node == self._emptying]
        if moving:
            surplus = moving
            lacking = []
        else:
            self._emptying = None
        writes = [self._delete(pod) for pod in surplus[:_WRITES_AT_ONCE]]
        nodes = preferred_nodes(loads)
        writes += [self._create(pool, digest, rooms[digest], nodes) for digest in lacking[:_WRITES_AT_ONCE]]
        for error in await failures(writes):
            if not self._note_quota(error):
                raise error
        return harm or _readiness(sum(pod.shape in rooms for pod in usable), total)

    def _is_stranded(self, pod: Placeholder, rooms: Rooms) -> bool:
        """Whether its node is cordoned, being removed or lost, so that no server could take its place."""
        taints = self._cluster.server_index.nodes.leaving.get(pod.node)
        if not taints or pod.shape not in rooms:
            return False
        tolerated = tolerated_taints(rooms[pod.shape].spec)
        return "" not in tolerated and bool(taints - tolerated)

    def _loads(self, usable: list[Placeholder], use: PoolServers) -> dict[str, NodeLoad]:
        nodes = self._cluster.server_index.nodes
        placeholders = Counter(pod.node for pod in usable)
        staying = {*use.nodes, *placeholders} - nodes.leaving.keys()
        return {node: NodeLoad(nodes.live[node], placeholders[node]) for node in staying}

    def _differences(self, pool: PoolRecord, rooms: Rooms, now: float) -> tuple[list[Placeholder], list[str]]:
        """Returns the pods to delete, and the shape of each to create. Those on the emptiest nodes go first."""
        servers = self._cluster.server_index.nodes.live
        pods = [pod for pod in self.pods.values() if not pod.terminating]
        placeholders = Counter(pod.node for pod in pods)
        pods.sort(key=lambda pod: (not pod.node, -servers[pod.node], -placeholders[pod.node], pod.node, pod.created))
        left = Counter({digest: room.servers for digest, room in rooms.items()})
        surplus = []
        for pod in pods:
            is_lost = pod.ended or (self._is_stranded(pod, rooms) and now >= pod.created + _TAINT_SECONDS)
            if left[pod.shape] and pod.pool_uid == pool.uid and not is_lost:
                left[pod.shape] -= 1
            else:
                surplus.append(pod)
        return surplus[::-1], list(left.elements())

    async def _check(self, pool: PoolRecord, rooms: Rooms, use: PoolServers) -> None:
        """Asks the API server, by dry runs, whether placeholders would stand in the way of any member's servers."""
        is_wanted = any(room.servers for room in rooms.values())
        subject = {digest: room.classes for digest, room in rooms.items() if is_wanted}
        pods = use.servers + len(self.pods)
        every = _RECHECK_SECONDS if self._harm or pods > self._pods_checked else _CHECK_SECONDS
        if use.are_missing and self.pods:
            every = MISSING_SECONDS
        every = max(every, len(subject))  # Many shapes take many requests.
        if monotonic() < self._harm_until or (subject == self._checked and monotonic() < self._checked_at + every):
            return
        harms = []
        refusal = None
        for digest in subject:
            try:
                harms.append(await self._harm_of(pool, digest, rooms[digest]))
            except ApiError as error:
                if self._note_quota(error):
                    return
                # One shape's refusal must not hide that the quota is full for another.
                if rooms[digest].servers:
                    refusal = error
        if refusal:
            raise refusal
        self._harm = next(filter(None, harms), None)
        self._checked = subject
        self._checked_at = monotonic()
        self._pods_checked = pods

    async def _harm_of(self, pool: PoolRecord, digest: str, room: Room) -> Readiness | None:
        """Returns why placeholders of this shape would get no node or keep servers from theirs, if they would."""

        async def admitted(spec: Json) -> Json:
            body = _pod(pool, digest, room._replace(spec=spec))
            found: Json = (await self._client.create(f"{PODS.path(pool.key.namespace)}?dryRun=All", body))["spec"]
            return found

        ours = (await admitted(room.spec)).get("priority", 0)
        if ours < _MIN_PRIORITY:
            why = f"the Cluster Autoscaler adds no node for one below {_MIN_PRIORITY}"
            return Readiness(False, "UnsuitablePriority", f"The placeholders' priority would be {ours}, and {why}.")
        for name in sorted(room.classes):
            theirs = await admitted(room.spec | {"priorityClassName": name})
            if theirs.get("priority", 0) <= ours or theirs.get("preemptionPolicy") == "Never":
                their_class = f"the class {name}" if name else "no class"
                why = f"servers of {their_class} would not preempt them"
                return Readiness(False, "UnsuitablePriority", f"The placeholders' priority would be {ours}, and {why}.")
        return None

    def _note_quota(self, error: BaseException) -> bool:
        """No server can preempt a placeholder's share of a quota. So once that is full, they all go."""
        # The API server gives this refusal no code of its own.
        if not (isinstance(error, ApiError) and error.status == 403 and "exceeded quota" in str(error)):
            return False
        why = f"Placeholders are withdrawn for {lasted(_QUOTA_SECONDS)}, to leave a full quota to the servers: {error}"
        self._harm = Readiness(False, "QuotaReached", why)
        self._harm_until = monotonic() + _QUOTA_SECONDS
        return True

    async def _create(self, pool: PoolRecord, digest: str, room: Room, nodes: list[str]) -> None:
        packed = room._replace(spec=_packed(room.spec, pool.key.name, nodes))
        self._note_write(await self._client.create(PODS.path(pool.key.namespace), _pod(pool, digest, packed)))

    async def _delete(self, pod: Placeholder) -> None:
        try:
            self._note_write(await self._client.delete(PODS.path(pod.pool.namespace, pod.name)))
        except ApiError as error:
            if error.status != 404:
                raise

    def _note_write(self, written: Json) -> None:
        with suppress(KeyError, ValueError):
            self._written = max(self._written, int(written["metadata"]["resourceVersion"]))
        self._waits_until = monotonic() + _CACHE_SECONDS


def _readiness(placed: int, total: int) -> Readiness:
    if placed >= total:
        return Readiness(True, "Held", f"The nodes have room for {counted(total, 'more server')}.")
    return Readiness(False, "WaitingForNodes", f"{placed} of {counted(total, 'placeholder')} have a node.")


def _packed(spec: Json, pool_name: str, nodes: list[str]) -> Json:
    """Makes a placeholder prefer these nodes and the other placeholders. Left alone, the scheduler spreads them.

    The nodes are named, since an affinity to game servers would also draw those to the placeholders.
    """
    affinity = spec.get("affinity", {})
    together = {"labelSelector": {"matchLabels": {POOL_LABEL: pool_name}}, "topologyKey": HOSTNAME}
    pod_affinity = affinity.get("podAffinity", {}) | {_PREFERRED: [{"weight": 100, "podAffinityTerm": together}]}
    # The least weight lets the servers' own preferences come first.
    preferences = objects_in(affinity, "nodeAffinity", _PREFERRED)
    for node in nodes:
        named = {"key": "metadata.name", "operator": "In", "values": [node]}
        preferences.append({"weight": 1, "preference": {"matchFields": [named]}})
    node_affinity = affinity.get("nodeAffinity", {}) | {_PREFERRED: preferences}
    return spec | {"affinity": affinity | {"podAffinity": pod_affinity, "nodeAffinity": node_affinity}}


def _pod(pool: PoolRecord, digest: str, room: Room) -> Json:
    named = {"generateName": f"{pool.key.name[:45].rstrip('.-')}-headroom-", "annotations": _EVICTABLE}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata_for(pool, digest, room) | named, "spec": room.spec}
