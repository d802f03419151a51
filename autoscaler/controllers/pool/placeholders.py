"""Holds a pool's headroom with pods that any game server preempts."""

from contextlib import suppress
from math import inf

from autoscaler.controllers.pool.holding import Held, Room, Rooms, metadata_for
from autoscaler.controllers.writes import failures
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import PODS, ApiError
from autoscaler.state.cluster import ClusterState
from autoscaler.state.pool_records import Placeholder, PoolRecord
from policies.wording import counted, lasted

# The Cluster Autoscaler adds no node for a pod below this.
_LEAST_PRIORITY = -10
_WRITES_AT_ONCE = 16
_CACHE_SECONDS, _CHECK_SECONDS, _RECHECK_SECONDS, _QUOTA_SECONDS = 10.0, 300.0, 5.0, 600.0
_EVICTABLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}


class Placeholders:
    """Serves one pool."""

    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client, self._cluster = client, cluster
        self.pods: dict[str, Placeholder] = {}
        # The resourceVersion of our last write, and until when the cache is waited for.
        self._written, self._waits_until = 0, -inf
        # What the last check was of, and when it was made.
        self._checked: object = None
        self._checked_at = -inf
        # Why there must be no placeholder, and until when at least.
        self._harm: Held | None = None
        self._harm_until = -inf

    @property
    def placed(self) -> int:
        return sum(bool(each.node) and not (each.terminating or each.ended) for each in self.pods.values())

    async def sync(self, pool: PoolRecord, rooms: Rooms, *, servers_are_missing: bool) -> Held | None:
        """Returns None if nothing new can be said yet. Raises ClusterError."""
        cache, total = self._cluster.placeholders, sum(each.servers for each in rooms.values())
        if cache.refusal and total:
            return Held(False, "Forbidden", f"Can't watch the placeholders: {cache.refusal}")
        if not cache.fresh or (not cache.has_reached(self._written) and monotonic() < self._waits_until):
            return None
        await self._check(pool, rooms, _RECHECK_SECONDS if servers_are_missing or self._harm else _CHECK_SECONDS)
        harm = self._harm if total else None
        surplus, lacking = self._differences(pool, {} if harm else rooms)
        writes = [self._delete(each) for each in surplus[:_WRITES_AT_ONCE]]
        writes += [self._create(pool, digest, rooms[digest]) for digest in lacking[:_WRITES_AT_ONCE]]
        for error in await failures(writes):
            if not self._note_quota(error):
                raise error
        if harm or self.placed >= total:
            return harm or Held(True, "Held", f"The nodes have room for {counted(total, 'more server')}.")
        return Held(False, "WaitingForNodes", f"{self.placed} of {counted(total, 'placeholder')} have a node.")

    def _differences(self, pool: PoolRecord, rooms: Rooms) -> tuple[list[Placeholder], list[str]]:
        """Returns the pods to delete, and the shape of each to create. Those on the emptiest nodes go first."""
        live, left = self._cluster.server_index.nodes.live, {digest: each.servers for digest, each in rooms.items()}
        surplus = []
        for pod in sorted(
            self.pods.values(), key=lambda each: (not each.node, -live[each.node], each.node, each.created)
        ):
            if pod.terminating:
                continue
            if left.get(pod.shape) and pod.pool_uid == pool.uid and not pod.ended:
                left[pod.shape] -= 1
            else:
                surplus.append(pod)
        return surplus[::-1], [digest for digest, number in left.items() for _ in range(number)]

    async def _check(self, pool: PoolRecord, rooms: Rooms, every: float) -> None:
        """Asks the API server, by dry runs, whether placeholders would stand in the way of servers."""
        subject = {digest: each.classes for digest, each in rooms.items() if each.servers}
        if monotonic() < self._harm_until or (subject == self._checked and monotonic() < self._checked_at + every):
            return
        try:
            harms = [await self._harm_of(pool, digest, rooms[digest]) for digest in subject]
        except ApiError as error:
            if not self._note_quota(error):
                raise
            return
        self._harm, self._checked, self._checked_at = next(filter(None, harms), None), subject, monotonic()

    async def _harm_of(self, pool: PoolRecord, digest: str, room: Room) -> Held | None:
        async def admitted(spec: Json) -> Json:
            body = _pod(pool, digest, spec)
            found: Json = (await self._client.create(f"{PODS.path(pool.key.namespace)}?dryRun=All", body))["spec"]
            return found

        ours = (await admitted(room.spec)).get("priority", 0)
        if ours < _LEAST_PRIORITY:
            why = f"the Cluster Autoscaler adds no node for one below {_LEAST_PRIORITY}"
            return Held(False, "UnsuitablePriority", f"The placeholders' priority would be {ours}, and {why}.")
        for name in sorted(room.classes):
            theirs = await admitted(room.spec | {"priorityClassName": name})
            if theirs.get("priority", 0) <= ours or theirs.get("preemptionPolicy") == "Never":
                why = f"servers of {f'the class {name}' if name else 'no class'} would not preempt them"
                return Held(False, "UnsuitablePriority", f"The placeholders' priority would be {ours}, and {why}.")
        return None

    def _note_quota(self, error: BaseException) -> bool:
        """No server can preempt a placeholder's share of a quota. So once that is full, they all go."""
        if not (isinstance(error, ApiError) and error.status == 403 and "exceeded quota" in str(error)):
            return False
        why = f"Placeholders are withdrawn for {lasted(_QUOTA_SECONDS)}, to leave a full quota to the servers: {error}"
        self._harm, self._harm_until = Held(False, "QuotaReached", why), monotonic() + _QUOTA_SECONDS
        return True

    async def _create(self, pool: PoolRecord, digest: str, room: Room) -> None:
        self._note(await self._client.create(PODS.path(pool.key.namespace), _pod(pool, digest, room.spec)))

    async def _delete(self, pod: Placeholder) -> None:
        try:
            self._note(await self._client.delete(PODS.path(pod.pool.namespace, pod.name)))
        except ApiError as error:
            if error.status != 404:
                raise

    def _note(self, written: Json) -> None:
        with suppress(KeyError, ValueError):
            self._written = max(self._written, int(written["metadata"]["resourceVersion"]))
        self._waits_until = monotonic() + _CACHE_SECONDS


def _pod(pool: PoolRecord, digest: str, spec: Json) -> Json:
    named = {"generateName": f"{pool.key.name[:45].rstrip('.-')}-headroom-", "annotations": _EVICTABLE}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata_for(pool, digest) | named, "spec": spec}
