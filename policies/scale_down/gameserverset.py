"""Plans the scale-down of our own GameServerSet, where we choose the victims and remove them ourselves."""

from collections.abc import Sequence
from dataclasses import replace

from policies.decision import Victim
from policies.rollout.plan import plan_set, size_to_create, with_release
from policies.rollout.roles import classify
from policies.scale_down.set_order import Orderer
from policies.scale_down.strategy import ScaleDownStrategy
from policies.snapshot import SetTarget
from policies.state.capacity_view import CapacityView, adjusted_view


class SetStrategy(ScaleDownStrategy[SetTarget]):
    """Follows the set's own plan. That passes over the servers in use, so no size harms one."""

    def size_to_create(self, replicas: int, desired: int) -> int:
        return size_to_create(replicas, desired)

    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        snapshot = self.snapshot
        if desired != snapshot.target.replicas:
            snapshot = replace(snapshot, target=replace(snapshot.target, replicas=desired))
        return plan_set(snapshot, now, protected=self.protected).victims

    def candidates(self, now: float) -> Sequence[Victim]:
        roles = classify(self.snapshot, self.protected)
        release = plan_set(self.snapshot, now, protected=self.protected).release
        orderer = Orderer(with_release(self.snapshot, release), roles.idle, roles.finished)
        return [Victim(server, orderer.reason(server)) for server in orderer.order()]

    def _classify(self) -> CapacityView:
        roles = classify(self.snapshot, self.protected)
        order = Orderer(self.snapshot, roles.idle, roles.finished).order()
        return adjusted_view(
            self.snapshot,
            [server for server in order if not server.child.draining],
            gone=[*roles.finished, *(server for server in roles.idle if server.child.draining)],
            unallocatable=roles.unallocatable,
            protected=roles.protected,
        )
