"""Answers an Agones autoscaler's webhook callout with the decision of our Advise autoscaler for that Fleet."""

from autoscaler.controllers.deciders import Deciders
from autoscaler.controllers.recheck import read_again
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ClusterError, Outdated
from crds.fleetautoscaler import TargetId
from webhooks import NoAnswer, ScaleRequest


async def advise(client: Client, view: ClusterView, deciders: Deciders, request: ScaleRequest) -> int:
    """Raises NoAnswer rather than guess, so that the caller's Chain falls back."""
    target_id = TargetId.fleet(request.namespace, request.name)
    if not (view.fresh_for(target_id) if view.autoscalers_of(target_id) else view.fresh):
        raise NoAnswer("the caches are not in sync")
    records = (view.autoscalers.records[key] for key in sorted(view.autoscalers_of(target_id)))
    record = next((each for each in records if each.model and each.model.spec.mode == "Advise"), None)
    target = view.target(target_id)
    if record is None or target is None or target.target is None:
        raise NoAnswer(f"there is no valid autoscaler in Advise mode for {target_id}", status=404)
    if why := view.unavailable(target_id):
        raise NoAnswer(why)
    decision = deciders.decide(record, view.snapshot(target.target))
    if decision.desired < decision.current:
        try:
            direct = (await read_again(client, view, record, target)).snapshot
        except (Outdated, ClusterError):
            raise NoAnswer("the caches could not be confirmed") from None
        if view.autoscalers.records.get(record.key) != record:
            raise NoAnswer("the autoscaler has just changed")
        decision = max(decision, deciders.decide(record, direct), key=lambda each: each.desired)
    if decision.error or not (decision.active or decision.asleep):
        raise NoAnswer(decision.error or "no schedule applies")
    return decision.desired
