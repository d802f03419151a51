"""Plans the scale-down of our own GameServerSet, where we choose the victims and remove them ourselves."""

from collections.abc import Sequence
from dataclasses import replace

from policies.decision import Victim
from policies.model.capacity_view import CapacityView, adjusted_view
from policies.rollout.batches import updated_share
from policies.rollout.plan import plan_set, size_to_create, with_release
from policies.rollout.release import advance, updated_counts
from policies.rollout.roles import classify
from policies.scale_down.protection import occupancy
from policies.scale_down.set_order import Orderer
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import OLD_REVISION, Server
from policies.snapshot import SetTarget


class SetStrategy(ScaleDownStrategy[SetTarget]):
    """Follows the set's own plan. That passes over the servers in use, so no size harms one."""

    writes_cordons = removes_idle_cordoned = True

    def outdated_in_use(self, now: float) -> Sequence[Server]:
        """Returns those that are cordoned already, and as many more as the release's batch allows, oldest first."""
        target, members = self.snapshot.target, self.snapshot.members
        if updated_counts(target, members)[0] == members.size:
            return ()
        outdated = [each for each in members.live() if target.outdated(each) and not target.quarantines(each)]
        cordoned = [each for each in outdated if each.cordon.reason == OLD_REVISION]
        if not self.is_proven():  # The set tries the revision out by itself.
            return cordoned
        others = [each for each in outdated if each.cordon.reason != OLD_REVISION and self._is_in_use(each)]
        others.sort(key=lambda each: (each.created, each.name))
        # The stored release may still be that of the last template.
        release, staying = advance(self.snapshot, target.replicas, 1, now)[0], members.size - len(cordoned)
        kept = staying - updated_share(target.spec.strategy, release, staying)
        return cordoned + others[: max(0, len(others) - kept)]

    def is_proven(self) -> bool:
        target = self.snapshot.target
        is_current = target.release.revision == target.revision and not target.is_aborted
        if is_current and (target.release.on_trial or target.release.paused_by):
            return False
        return (is_current and target.release.proven) or bool(updated_counts(target, self.snapshot.members)[1])

    def empties_nodes(self) -> bool:
        target, revisions = self.snapshot.target, self.snapshot.members.revisions
        return target.packed and "Packing" in target.spec.scale_down.order and len(revisions) <= 1

    def replaces_on_leaving_node(self, server: Server) -> bool:
        return not self._is_in_use(server)

    def _is_in_use(self, server: Server) -> bool:
        return server.pinned or occupancy(server, self.snapshot.target, self.protected) is not None

    def size_to_create(self, replicas: int, desired: int) -> int:
        return size_to_create(replicas, desired)

    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        snapshot = replace(self.snapshot, excluded=())  # The set's own plan knows only of cordons that are written.
        if desired != snapshot.target.replicas:
            snapshot = replace(snapshot, target=replace(snapshot.target, replicas=desired))
        return plan_set(snapshot, now, protected=self.protected).victims

    def candidates(self, now: float) -> Sequence[Victim]:
        roles = classify(self.snapshot, self.protected)
        release = plan_set(self.snapshot, now, protected=self.protected).release
        orderer = Orderer(with_release(self.snapshot, release), roles.idle, roles.finished)
        return [Victim(server, orderer.reason(server)) for server in orderer.order()]

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        target = self.snapshot.target
        if target.adopting and desired < target.replicas:
            return target.replicas, [f"Held at {target.replicas} until the Fleet {target.spec.fleet} is adopted."]
        return desired, []

    def _classify(self) -> CapacityView:
        roles = classify(self.snapshot, self.protected)
        order = Orderer(self.snapshot, roles.idle, roles.finished).order()
        return adjusted_view(
            self.snapshot,
            [server for server in order if not server.child.draining],
            gone=[*roles.finished, *(server for server in roles.idle if server.child.draining)],
            unallocatable=roles.unallocatable,
            protected=roles.protected,
            unranked=self._spared_on_suspicion(roles.protected),
        )
