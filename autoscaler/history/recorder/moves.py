"""Tells a target's tracker when its servers are moving between a Fleet and a set, or it is being deleted.

Such a target has fewer servers than its `replicas` on purpose, and its partner may be the one that takes the players.
"""

from autoscaler.history.recorder.target_recorder import TargetRecorder
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.servers import READY


class Moves:
    def __init__(self, cluster: ClusterState) -> None:
        self._cluster = cluster
        # By Fleet: the set that is adopting its servers.
        self._adopters: dict[TargetId, TargetId] = {}

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> set[TargetId]:
        """Returns the Fleets whose adoption has begun or ended."""
        before = _adopted_fleet(old)
        after = _adopted_fleet(new)
        if before:
            self._adopters.pop(before, None)
        if new and after:
            self._adopters[after] = new.id
        if before == after:
            return set()
        return {fleet for fleet in (before, after) if fleet}

    def update(self, recorder: TargetRecorder) -> None:
        """Sets whether the target is in a move, and whether it is excused from having room meanwhile."""
        status = recorder.tracker.sizing
        record = self._cluster.target(recorder.target)
        target = record.target if record else None
        if target is None or target.deleting:
            status.is_moving = status.is_relieved = target is not None
            return
        partner = target.adopting_from or target.handing_back_to or self._adopters.get(target.id)
        if partner is None:
            status.is_moving = status.is_relieved = False
            return
        partner_has_room = self._cluster.server_index.members(partner).states[READY] > 0
        status.is_moving = True
        status.is_relieved = partner_has_room or not recorder.tracker.occupancy.size


def _adopted_fleet(record: TargetRecord | None) -> TargetId | None:
    return record.target.adopting_from if record and record.target else None
