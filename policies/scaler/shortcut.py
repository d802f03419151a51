"""Tells from a target's running totals alone whether it might have to grow.

Between ticks only growth is acted on, and most changes call for none. This tells so without sorting any server. It
tries the policy on the totals, and takes the answer through each stage's `ceiling`.
"""

from collections.abc import Collection, Mapping

from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Need
from policies.model.capacities import view_with_capacities
from policies.model.capacity_view import CapacityView, totals_view
from policies.rules.evaluation import Evaluation, keys_named, leaves_of
from policies.rules.rule import PolicyInputs
from policies.scaler.results import ScalerStatus
from policies.scaler.stages.stage import Glance, Stage, no_growth
from policies.servers import ALLOCATED, ERROR, EXITED, READY, RESERVED, SURPLUS, UNHEALTHY, Key
from policies.snapshot import Snapshot
from policies.waiting.outlook import Outlook


class Shortcut:
    """Serves one spec. `status` is the Scaler's, from which it reads the replies, the hold and the pool."""

    def __init__(self, autoscaler: FleetAutoscaler, stages: Collection[Stage], status: ScalerStatus) -> None:
        self._autoscaler = autoscaler
        self._status = status
        spec = autoscaler.spec
        rules_allow = all(rule.grows_by_totals for _, rule in leaves_of(spec.policy))
        # False if a rule or a stage does not declare how it grows.
        self.is_usable = rules_allow and all(stage.ceiling for stage in stages)
        raising = [stage for stage in stages if stage.ceiling is not no_growth]
        self._ceilings = [stage.ceiling for stage in raising if stage.ceiling]
        self._usual_ceilings = [stage.ceiling for stage in raising if stage.ceiling and not stage.is_occasional]
        self._names_keys = bool(spec.scale_down.occupied_keys or keys_named(spec.policy))

    def may_need_more(
        self,
        size: int,
        snapshot: Snapshot,
        now: float,
        excluded: Collection[str],
        capacities: Mapping[Key, int],
        outlook: Outlook,
    ) -> bool:
        """Whether a step might ask for more than `size`, or for a Surplus server back. Only False is certain.

        `excluded` are the servers that the last step counted as cordoned although they were not. `capacities` are
        those that it went by in place of the template's.
        """
        if not self.is_usable or _totals_mislead(snapshot, size):
            return True
        status = self._status
        spec = self._autoscaler.spec
        view = self._view(snapshot, excluded, outlook)
        if capacities:
            view = view_with_capacities(view, snapshot, capacities, now)

        # With no server to remove, a policy's answer is the true one if that is growth, and otherwise today's size.
        inputs = PolicyInputs(view, snapshot.target.replicas, now, status.replies, status.demands)
        answer = Evaluation(inputs, spec.failure_threshold).of(spec.policy.nodes[0]).answer
        has_surplus = SURPLUS in snapshot.members.cordon_reasons
        if has_surplus and outlook.at_most:
            return True
        if answer and has_surplus and any(_may_lack(need, view, snapshot) for need in answer.needs):
            return True

        most = answer.replicas if answer else size
        ceilings = self._ceilings if status.hold or status.membership or outlook.at_most else self._usual_ceilings
        if not ceilings:
            return most > size
        glance = Glance(self._autoscaler, view, now, status.hold, status.membership, outlook, snapshot, inputs, answer)
        for ceiling in ceilings:
            limit = ceiling(most, glance)
            if limit is None:
                return True
            most = limit
        return most > size

    def _view(self, snapshot: Snapshot, excluded: Collection[str], outlook: Outlook) -> CapacityView:
        members = snapshot.members
        # Occupied servers are busy for Adaptive and for those who wait. Only a look at each could tell which those are.
        counts_busy = self._status.demands or outlook.at_most
        surely_idle = len(members.deletable) if counts_busy and not self._names_keys else 0
        closing = []
        for name in excluded:
            server = members.named(name)
            if server and name not in members.cordoned:
                closing.append(server)
        return totals_view(snapshot, surely_idle, closing)


def _totals_mislead(snapshot: Snapshot, size: int) -> bool:
    """Whether the totals count servers that a step would not count as spare, or more servers than `size`."""
    members = snapshot.members
    states = members.states
    has_broken = UNHEALTHY in states or ERROR in states or EXITED in states
    return members.size > size or has_broken or bool(members.steered or snapshot.quarantined_but_open())


def _may_lack(need: Need, view: CapacityView, snapshot: Snapshot) -> bool:
    """Whether the open servers might be short of a buffer of slots, without those that are still starting."""
    if need.key is None:
        return False
    states = snapshot.members.states
    starting = view.size - states[READY] - states[ALLOCATED] - states[RESERVED]
    return view.total(need.key).free - starting * view.template[need.key].free < need.spare
