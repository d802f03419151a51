"""Writes targets' replica counts, remembers each write until the cache shows it, and notices other writers."""

from collections import deque
from dataclasses import replace

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import patch_generation
from autoscaler.kube.resources import Outdated
from autoscaler.kube.scale import set_replicas
from autoscaler.platforms.registry import platform_of
from autoscaler.reporting.debug import debug
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import TargetRecord, target_record
from crds.fleetautoscaler import TargetId
from policies.servers import KILL
from policies.snapshot import Workload

# The API server derives this from our User-Agent.
OUR_MANAGER = "fleetscale"
# Longer than the default sync of Argo CD, so that a fight shows as one steady condition.
OTHER_WRITER_SECONDS = 600


class Replicas:
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client = client
        self._cluster = cluster
        self._unseen: dict[TargetId, TargetRecord] = {}
        self._other_writers: dict[TargetId, tuple[float, str]] = {}
        self._sent: dict[TargetId, deque[int]] = {}

    def target(self, target: TargetId) -> TargetRecord | None:
        """Returns the cached target, or what our last write made of it."""
        return self._unseen.get(target) or self._cluster.target(target)

    def other_writer(self, target: TargetId) -> str | None:
        """Says who else has changed the count lately, if anybody has."""
        noticed, message = self._other_writers.get(target, (0.0, None))
        return message if monotonic() - noticed < OTHER_WRITER_SECONDS else None

    def forget_other_writer(self, target: TargetId) -> None:
        self._other_writers.pop(target, None)

    async def write(
        self, judged: TargetRecord, replicas: int, patch: Json | None = None, body: Json | None = None
    ) -> None:
        """Writes through the scale subresource, unless a `patch` of the target's `body` does that and more."""
        assert judged.target is not None
        platform, written = platform_of(judged.id), None
        path = platform.resource.path(judged.id.namespace, judged.id.name)
        was = judged.target.replicas if judged.replicas_set else None
        self._sent.setdefault(judged.id, deque(maxlen=8)).append(replicas)
        try:
            if patch and body:
                written = target_record(platform, await patch_generation(self._client, path, body, patch))
            else:
                await set_replicas(self._client, path, uid=judged.uid, version=judged.version, was=was, to=replicas)
        except Outdated:
            self._unseen.pop(judged.id, None)
            raise
        target = replace(judged.target, replicas=replicas)
        if isinstance(target, Workload):
            target = replace(target, observed=False)
        expected = replace(judged, generation=judged.generation + 1, target=target, replicas_set=True)
        newer = self._unseen.get(judged.id)  # A growth may have overtaken the answer to a scale-down.
        if not (newer and newer.uid == judged.uid and newer.generation > expected.generation):
            self._unseen[judged.id] = written or expected
        for key in self._cluster.autoscalers_of(judged.id):
            debug(key, "%s went from %s to %d replicas", judged.id, was, replicas)
        self._drop_if_seen(judged.id)

    def _drop_if_seen(self, target: TargetId) -> None:
        written, cached = self._unseen.get(target), self._cluster.target(target)
        if written and (cached is None or cached.uid != written.uid or cached.generation >= written.generation):
            del self._unseen[target]

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        if old is None:
            return
        self._drop_if_seen(old.id)
        if new is None or new.uid != old.uid:
            self.forget_other_writer(old.id)
            self._sent.pop(old.id, None)
        elif old.target and new.target:
            before, after = old.target.replicas, new.target.replicas
            # If the target was created without replicas, the scale subresource never records a manager.
            writers = new.replica_writers
            # A move sizes its Fleet too.
            may_be_ours = after in self._sent.get(new.id, ()) or bool(self._cluster.sets_by_fleet.naming(new.id))
            ours = OUR_MANAGER in writers if writers else may_be_ours
            acting = self._cluster.acting_on(new.id)
            is_a_wake_up = before == 0 and acting and acting.model and acting.model.spec.scale_to_zero
            if before != after and not (ours or is_a_wake_up or self._lowered_for_a_kill(new, before)):
                who = ", ".join(writers) or "Something else"
                message = f"{who} changed replicas from {before} to {after}. Let only the autoscaler set it."
                self._other_writers[new.id] = monotonic(), message

    def _lowered_for_a_kill(self, record: TargetRecord, before: int) -> bool:
        """Whether OpenKruiseGame's controller lowered replicas for a server marked Kill, which is no conflict."""
        target, steered = record.target, self._cluster.server_index.members(record.id).steered.values()
        if not (isinstance(target, Workload) and target.numbered):
            return False
        return target.replicas < before and any(each.child.ops_state == KILL for each in steered)
