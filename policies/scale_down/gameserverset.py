"""Plans the scale-down of our own GameServerSet, where we choose the victims and remove them ourselves."""

from collections.abc import Sequence
from dataclasses import replace

from policies.decision import Victim
from policies.model.capacity_view import CapacityView, adjusted_view
from policies.model.roles import Role
from policies.model.use import is_in_use
from policies.rollout.batches import updated_share
from policies.rollout.moving import with_replicas
from policies.rollout.plan import plan_set, size_to_create, with_release
from policies.rollout.release import advance, updated_counts
from policies.scale_down.set_order import Orderer, finished_servers, roles_in_set
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import OLD_REVISION, Server
from policies.targets import SetTarget


class SetStrategy(ScaleDownStrategy[SetTarget]):
    """Follows the set's own plan. That passes over the servers in use, so no size harms one."""

    writes_cordons = True

    def outdated_in_use(self, now: float) -> Sequence[Server]:
        """Returns those that are cordoned already, and as many more as the release's batch allows, oldest first."""
        target = self.snapshot.target
        members = self.snapshot.members
        if updated_counts(target, members).live == members.size:
            return ()
        outdated = [server for server in members.live() if target.outdated(server) and not target.quarantines(server)]
        cordoned = [server for server in outdated if server.cordon.reason == OLD_REVISION]
        if not (self.is_proven() or self._is_on_trial()):  # The set tries the revision out by itself.
            return cordoned
        others = [
            server
            for server in outdated
            if server.cordon.reason != OLD_REVISION and is_in_use(server, target, self.protected)
        ]
        others.sort(key=lambda server: (server.created, server.name))
        # The stored release may still be that of the last template.
        release, _ = advance(self.snapshot, target.replicas, outdated_idle=1, now=now)
        staying = members.size - len(cordoned)
        old_share = staying - updated_share(target.spec.strategy, release, staying)
        more = len(others) - old_share
        if release.on_trial and not release.trial_gave_way:
            # The players of each cordoned server may all end up on a new one.
            new_in_use = sum(
                is_in_use(server, target, self.protected) for server in members.live() if not target.outdated(server)
            )
            more = min(more, (release.trial_limit or 0) - new_in_use - len(cordoned))
        return cordoned + others[: max(0, more)]

    def _is_on_trial(self) -> bool:
        """Whether a trial needs players. With no cordon, the old lobbies would keep them all."""
        target = self.snapshot.target
        release = target.release
        return release.revision == target.revision and bool(release.trial_limit) and not release.paused_by

    def is_proven(self) -> bool:
        target = self.snapshot.target
        release = target.release
        if release.revision not in (target.revision, ""):  # The set's controller has yet to see the template.
            return False
        if release.revision == target.revision and not target.is_aborted:
            if release.on_trial or release.paused_by:
                return False
            if release.proven:
                return True
        return updated_counts(target, self.snapshot.members).serving > 0

    def empties_nodes(self) -> bool:
        target = self.snapshot.target
        has_one_revision = len(self.snapshot.members.revisions) <= 1
        return target.packed and "Packing" in target.spec.scale_down.order and has_one_revision

    def replaces_on_leaving_node(self, server: Server) -> bool:
        return not is_in_use(server, self.snapshot.target, self.protected)

    def size_to_create(self, replicas: int, desired: int) -> int:
        return size_to_create(replicas, desired)

    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        snapshot = replace(self.snapshot, excluded=())  # The set's own plan knows only of cordons that are written.
        return plan_set(with_replicas(snapshot, desired), now, protected=self.protected).victims

    def candidates(self, now: float) -> Sequence[Victim]:
        roles = roles_in_set(self.snapshot, self.protected)
        release = plan_set(self.snapshot, now, protected=self.protected).release
        orderer = Orderer(with_release(self.snapshot, release), roles[Role.IDLE], finished_servers(roles))
        return [Victim(server, orderer.reason(server)) for server in orderer.order()]

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        target = self.snapshot.target
        if target.adopting and desired < target.replicas:
            return target.replicas, [f"Held at {target.replicas} until the Fleet {target.spec.fleet} is adopted."]
        return desired, []

    def _classify(self) -> CapacityView:
        roles = roles_in_set(self.snapshot, self.protected)
        finished = finished_servers(roles)
        order = Orderer(self.snapshot, roles[Role.IDLE], finished).order()
        draining = [server for server in order if server.child.draining]
        return adjusted_view(
            self.snapshot,
            [server for server in order if not server.child.draining],
            gone=finished + draining,
            closed=roles[Role.CLOSED],
            occupied=roles[Role.OCCUPIED],
            unranked=self._spared_on_suspicion(roles[Role.OCCUPIED]),
        )
