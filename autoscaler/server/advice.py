"""Answers an Agones autoscaler's webhook callout with the decision of our Advise autoscaler for that Fleet."""

import asyncio
import json
from functools import lru_cache

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.kube.resources import ClusterError, Outdated
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.records import AutoscalerRecord, NativeAutoscaler, TargetRecord, autoscaler_record
from crds.fleetautoscaler import AGONES_API_VERSION, FleetAutoscaler, TargetId
from policies.decision import Decision
from policies.scaler.recommendation import recommend
from policies.snapshot import Snapshot
from webhooks import NoAnswer, ScaleRequest

_MAX_READS = 3


class Adviser:
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._clock = context.clock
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
        found = target.target
        decision = state.preview(cluster.snapshot(found))
        # Our copy of the Fleet may be the stale one, so a size below the caller's count is a scale-down too.
        if decision.desired < max(decision.current, request.status.replicas):
            try:
                decision = await self._confirmed(state.record, target, decision)
            except (Outdated, ClusterError):
                raise NoAnswer("the caches could not be confirmed") from None
        if not decision.error and (decision.active or decision.asleep):
            return decision.desired
        # Agones's next entry knows nothing of a hold or of reported demand, so with either there is always an answer.
        if not (decision.floor or decision.outlook.waiting or decision.outlook.expected):
            raise NoAnswer(decision.error or "no schedule applies")
        # That entry is then not asked, so the answer has to cover what it would have given.
        snapshot = cluster.snapshot(found)
        fallbacks = (_fallback(native, snapshot, self._clock.now()) for native in cluster.states.natives_of(target_id))
        return max([decision.desired, *fallbacks])

    async def _confirmed(self, record: AutoscalerRecord, target: TargetRecord, cached: Decision) -> Decision:
        """Confirms a scale-down. If replies are too old for that, it waits for new ones, and reads again."""
        for _ in range(_MAX_READS):
            lists = await self._confirmer.read_lists(target)
            live, decision = await self._confirmer.confirm(record, target, cached, lists)
            if decision:
                return decision
            await asyncio.wait([self._callouts.ask(record, live.record, live.snapshot)])
        raise Outdated


def _fallback(native: NativeAutoscaler, snapshot: Snapshot, now: float) -> int:
    """Returns what one of Agones's autoscalers asks for when none of its callouts answers, or 0 if that is nothing."""
    model = _model_of(native)
    answer = recommend(model, snapshot, now, {}, {}).answer if model else None
    return answer.replicas if answer else 0


@lru_cache(maxsize=256)
def _model_of(native: NativeAutoscaler) -> FleetAutoscaler | None:
    body = {
        "apiVersion": AGONES_API_VERSION,
        "kind": "FleetAutoscaler",
        "metadata": {"name": native.claim.name, "namespace": native.target.namespace},
        "spec": {"fleetName": native.target.name, "policy": json.loads(native.policy)},
    }
    return autoscaler_record(body).model


def _advises(state: AutoscalerState) -> bool:
    model = state.record.model
    return model is not None and model.spec.mode == "Advise"
