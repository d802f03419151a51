"""Indexes our sets by the Fleet that they adopt from or hand back to."""

from autoscaler.kube.resources import ObjectKey
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId


def named_fleet(record: TargetRecord | None) -> TargetId | None:
    return record.target.named_fleet if record and record.target else None


class SetsByFleet:
    def __init__(self) -> None:
        self._sets: dict[TargetId, set[ObjectKey]] = {}

    def naming(self, fleet: TargetId) -> set[ObjectKey]:
        return self._sets.get(fleet, set())

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        if old and (fleet := named_fleet(old)):
            self._sets[fleet].discard(ObjectKey(old.id.namespace, old.id.name))
            if not self._sets[fleet]:
                del self._sets[fleet]
        if new and (fleet := named_fleet(new)):
            self._sets.setdefault(fleet, set()).add(ObjectKey(new.id.namespace, new.id.name))
