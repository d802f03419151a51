"""Decides for which Fleets Agones's GameServerSets have to be watched, to tell old revisions from the current one.

Agones rewrites a set's status for every player, so that watch would add half to what an update costs us. It runs only
at first, and then from a change of the Fleet's template until a single set is left.
"""

from autoscaler.kube.resources import ObjectKey
from crds.fleetautoscaler import TargetId


class FleetRevisions:
    def __init__(self) -> None:
        # The autoscalers that have `retire.oldRevisions`, by their Fleet.
        self.retiring: dict[TargetId, set[ObjectKey]] = {}
        self.watched: set[TargetId] = set()
        # Fleets whose sets have not been listed yet, and those whose new template has no set yet.
        self._unlisted: set[TargetId] = set()
        self._changed: set[TargetId] = set()

    def add(self, fleet: TargetId, autoscaler: ObjectKey) -> None:
        self.retiring.setdefault(fleet, set()).add(autoscaler)
        self._unlisted.add(fleet)

    def discard(self, fleet: TargetId, autoscaler: ObjectKey) -> None:
        self.retiring.get(fleet, set()).discard(autoscaler)
        if not self.retiring.get(fleet):
            self.retiring.pop(fleet, None)

    def template_changed(self, fleet: TargetId) -> None:
        if fleet in self.retiring:
            self._changed.add(fleet)

    def update(self, fleet: TargetId, *, listed: bool, sets: int, revisions: int) -> None:
        """Brings `watched` up to date, from whether the sets are `listed`, and the Fleet's numbers of each."""
        if listed or fleet not in self.retiring:
            self._unlisted.discard(fleet)
        if sets > 1 or fleet not in self.retiring:
            self._changed.discard(fleet)
        may_have_old_revisions = fleet in self._unlisted or fleet in self._changed or max(sets, revisions) > 1
        if fleet in self.retiring and may_have_old_revisions:
            self.watched.add(fleet)
        else:
            self.watched.discard(fleet)
