"""Answers an Agones autoscaler's webhook callout with the decision of our Advise autoscaler for that Fleet."""

import asyncio

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.kube.resources import ClusterError, Outdated
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from webhooks import NoAnswer, ScaleRequest

_MAX_READS = 3


class Adviser:
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._callouts = context.callouts
        self._confirmer = Confirmer(context)

    async def advise(self, request: ScaleRequest) -> int:
        """Returns the size that the Fleet should have, or raises NoAnswer so that Agones tries its next Chain entry."""
        cluster = self._cluster
        target_id = TargetId.fleet(request.namespace, request.name)
        states = cluster.states.of(target_id)
        is_fresh = cluster.fresh_for(target_id) if states else cluster.fresh
        if not is_fresh:
            raise NoAnswer("the caches are not in sync")
        state = min(filter(_advises, states), key=lambda state: state.key, default=None)
        target = cluster.target(target_id)
        if state is None or target is None or target.target is None:
            raise NoAnswer(f"there is no valid autoscaler in Advise mode for {target_id}", status=404)
        if why := cluster.unavailable(target_id):
            raise NoAnswer(why)
        decision = state.preview(cluster.snapshot(target.target))
        # Our copy of the Fleet may be the stale one, so a size below the caller's count is a scale-down too.
        if decision.desired < max(decision.current, request.status.replicas):
            try:
                decision = await self._confirmed(state.record, target, decision)
            except (Outdated, ClusterError):
                raise NoAnswer("the caches could not be confirmed") from None
        # Agones's next entry knows nothing of a hold or of reported demand, so with either there is always an answer.
        must_answer = decision.floor or decision.outlook.waiting or decision.outlook.expected
        if not must_answer and (decision.error or not (decision.active or decision.asleep)):
            raise NoAnswer(decision.error or "no schedule applies")
        return decision.desired

    async def _confirmed(self, record: AutoscalerRecord, target: TargetRecord, cached: Decision) -> Decision:
        """Confirms a scale-down. If replies are too old for that, it waits for new ones, and reads again."""
        for _ in range(_MAX_READS):
            lists = await self._confirmer.read_lists(target)
            live, decision = await self._confirmer.confirm(record, target, cached, lists)
            if decision:
                return decision
            await asyncio.wait([self._callouts.ask(record, live.record, live.snapshot)])
        raise Outdated


def _advises(state: AutoscalerState) -> bool:
    model = state.record.model
    return model is not None and model.spec.mode == "Advise"
