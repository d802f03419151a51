"""Tells a target's tracker when its servers are moving between a Fleet and a set, or it is being deleted.

Such a target has fewer servers than its `replicas` on purpose, and its partner may be the one that takes the players.
"""

from autoscaler.history.recorder.target_recorder import TargetRecorder
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.servers import READY
from policies.snapshot import SetTarget, Target


class Moves:
    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        # By Fleet: the set that is adopting its servers.
        self._adopters: dict[TargetId, TargetId] = {}

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> set[TargetId]:
        """Returns the Fleets whose adoption has begun or ended."""
        before = _adopted_fleet(old.target) if old else None
        after = _adopted_fleet(new.target) if new else None
        if before:
            self._adopters.pop(before, None)
        if new and after:
            self._adopters[after] = new.id
        return set() if before == after else {fleet for fleet in (before, after) if fleet}

    def update(self, watch: TargetRecorder) -> None:
        record = self._cluster.target(watch.target)
        target = record.target if record else None
        partner = self._partner(target) if target else None
        is_deleting = target is not None and target.deleting
        steering = watch.tracker.steering
        steering.is_moving = is_deleting or partner is not None
        steering.is_relieved = is_deleting
        if partner:
            has_room = self._cluster.server_index.members(partner).states[READY] > 0
            steering.is_relieved = is_deleting or has_room or not watch.tracker.occupancy.size

    def _partner(self, target: Target) -> TargetId | None:
        if isinstance(target, SetTarget) and (target.adopting or target.spec.hand_back_to):
            return TargetId.fleet(target.id.namespace, target.spec.fleet)
        return self._adopters.get(target.id)


def _adopted_fleet(target: Target | None) -> TargetId | None:
    if isinstance(target, SetTarget) and target.adopting:
        return TargetId.fleet(target.id.namespace, target.spec.fleet)
    return None
