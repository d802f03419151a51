"""Writes targets' replica counts, remembers each write until the cache shows it, and notices other writers."""

from collections import deque
from dataclasses import replace

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import patch_generation
from autoscaler.kube.resources import Outdated
from autoscaler.kube.scale import set_replicas
from autoscaler.platforms.adapter import HandOff
from autoscaler.platforms.registry import platform_of
from autoscaler.state.cluster import ClusterState
from autoscaler.state.debug import debug
from autoscaler.state.events import Controller
from autoscaler.state.expectations import OwnWrites
from autoscaler.state.live_read import LiveReader
from autoscaler.state.records import TargetRecord, target_record
from autoscaler.state.validator import same_target
from crds.fleetautoscaler import TargetId
from policies.handoff.reservations import holes, size_without_holes
from policies.servers import KILL
from policies.snapshot import is_workload

# The API server derives this from our User-Agent.
OUR_MANAGER = "fleetscale"
# Longer than the default sync of Argo CD, so that a fight shows as one steady condition.
OTHER_WRITER_SECONDS = 600


class Replicas(Controller):
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client = client
        self._cluster = cluster
        self._reader = LiveReader(client, cluster)
        self._writes: OwnWrites[TargetId, TargetRecord] = OwnWrites(cluster.target, _shows)
        # By target: the last few counts that we sent, and when and how somebody else was noticed to write.
        self._sent: dict[TargetId, deque[int]] = {}
        self._other_writers: dict[TargetId, tuple[float, str]] = {}

    def target(self, target: TargetId) -> TargetRecord | None:
        """Returns the cached target, or what our last write made of it."""
        return self._writes.get(target)

    async def grow(self, judged: TargetRecord, replicas: int) -> None:
        """Raises replicas at once, unless that can remove a server on this platform. Raises Outdated."""
        hand_off = platform_of(judged.id).hand_off
        if hand_off and hand_off.growth_can_remove:
            await self._grow_around_holes(judged, replicas, hand_off)
        else:
            await self.write(judged, replicas)

    async def _grow_around_holes(self, judged: TargetRecord, replicas: int, hand_off: HandOff) -> None:
        """Reads a set of numbered servers first, and reserves its unused ordinals in the same write."""
        live = same_target(judged, await self._reader.target(judged.id, to_grow=True), _replica_count)
        snapshot = live.snapshot
        assert is_workload(snapshot)
        unused = holes(snapshot)
        patch = None
        if unused is not None:
            fenced = {server.standing.ordinal for server in live.servers if server.standing.fenced}
            patch = hand_off.grow(live.body, replicas, unused, fenced)
        elif size_without_holes(snapshot) > replicas:
            raise Outdated
        await self.write(live.record, replicas, patch, live.body)

    async def write(
        self, judged: TargetRecord, replicas: int, patch: Json | None = None, body: Json | None = None
    ) -> None:
        """Writes through the scale subresource, unless a `patch` of the target's `body` does that and more."""
        assert judged.target is not None
        platform = platform_of(judged.id)
        path = platform.resource.path(judged.id.namespace, judged.id.name)
        was = judged.target.replicas if judged.replicas_set else None
        self._sent.setdefault(judged.id, deque(maxlen=8)).append(replicas)
        try:
            if patch and body:
                written = target_record(platform, await patch_generation(self._client, path, body, patch))
            else:
                await set_replicas(self._client, path, uid=judged.uid, version=judged.version, was=was, to=replicas)
                resized = judged.target.resized(replicas)
                written = replace(judged, generation=judged.generation + 1, target=resized, replicas_set=True)
        except Outdated:
            self._writes.forget(judged.id)
            raise
        # A growth may have overtaken the answer to a scale-down.
        other = self._writes.unseen.get(judged.id)
        is_overtaken = other and other.uid == written.uid and other.generation > written.generation
        if not is_overtaken:
            self._writes.learn(judged.id, written)
        for key in self._cluster.autoscalers_of(judged.id):
            debug(key, "%s went from %s to %d replicas", judged.id, was, replicas)

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        if old is None:
            return
        if old.id in self._writes.unseen and self._writes.is_shown_by(old.id, new):
            self._writes.forget(old.id)
        if new is None or new.uid != old.uid:
            self.forget_other_writer(old.id)
            self._sent.pop(old.id, None)
        elif old.target and new.target and old.target.replicas != new.target.replicas:
            self._note_resize(new, old.target.replicas, new.target.replicas)

    def other_writer(self, target: TargetId) -> str | None:
        """Says who else has changed the count lately, if anybody has."""
        if target not in self._other_writers:
            return None
        noticed_at, message = self._other_writers[target]
        return message if monotonic() - noticed_at < OTHER_WRITER_SECONDS else None

    def forget_other_writer(self, target: TargetId) -> None:
        self._other_writers.pop(target, None)

    def _note_resize(self, record: TargetRecord, before: int, after: int) -> None:
        if self._is_our_write(record, after) or self._is_invited(record.id, before, after):
            return
        who = ", ".join(record.replica_writers) or "Something else"
        message = f"{who} changed replicas from {before} to {after}. Let only the autoscaler set it."
        self._other_writers[record.id] = monotonic(), message

    def _is_our_write(self, record: TargetRecord, replicas: int) -> bool:
        if record.replica_writers:
            return OUR_MANAGER in record.replica_writers
        # If the target was created without replicas, the scale subresource never records a manager.
        is_in_a_move = bool(self._cluster.sets_by_fleet.naming(record.id))
        return is_in_a_move or replicas in self._sent.get(record.id, ())

    def _is_invited(self, target: TargetId, before: int, after: int) -> bool:
        """Whether another's write is no conflict: it wakes a sleeping target, or follows a server's mark of Kill."""
        autoscaler = self._cluster.acting_on(target)
        if before == 0 and autoscaler and autoscaler.model and autoscaler.model.spec.scale_to_zero:
            return True
        if after < before and platform_of(target).shrinks_for_kill:
            steered = self._cluster.server_index.members(target).steered.values()
            return any(server.child.ops_state == KILL for server in steered)
        return False


def _shows(cached: TargetRecord, written: TargetRecord) -> bool:
    return cached.uid != written.uid or cached.generation >= written.generation


def _replica_count(record: TargetRecord) -> object:
    return record.target and record.target.replicas
