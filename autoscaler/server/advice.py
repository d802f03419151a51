"""Answers an Agones autoscaler's webhook callout with the decision of our Advise autoscaler for that Fleet."""

from autoscaler.controllers.fleetautoscaler.confirm import confirm
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ClusterError, Outdated
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from webhooks import NoAnswer, ScaleRequest


async def advise(client: Client, cluster: ClusterState, recommender: Recommender, request: ScaleRequest) -> int:
    """Raises NoAnswer rather than guess, so that the caller's Chain falls back."""
    target_id = TargetId.fleet(request.namespace, request.name)
    if not (cluster.fresh_for(target_id) if cluster.autoscalers_of(target_id) else cluster.fresh):
        raise NoAnswer("the caches are not in sync")
    records = (cluster.autoscalers.records[key] for key in sorted(cluster.autoscalers_of(target_id)))
    record = next((each for each in records if each.model and each.model.spec.mode == "Advise"), None)
    target = cluster.target(target_id)
    if record is None or target is None or target.target is None:
        raise NoAnswer(f"there is no valid autoscaler in Advise mode for {target_id}", status=404)
    if why := cluster.unavailable(target_id):
        raise NoAnswer(why)
    decision = recommender.decide(record, cluster.snapshot(target.target))
    # Our copy of the Fleet may be the stale one, so the caller's count tells too whether this would shrink it.
    if decision.desired < max(decision.current, request.status.replicas):
        try:
            decision = await _confirmed(client, cluster, recommender, record, target, decision)
        except (Outdated, ClusterError):
            raise NoAnswer("the caches could not be confirmed") from None
    if decision.error or not (decision.active or decision.asleep):
        raise NoAnswer(decision.error or "no schedule applies")
    return decision.desired


async def _confirmed(
    client: Client,
    cluster: ClusterState,
    recommender: Recommender,
    record: AutoscalerRecord,
    target: TargetRecord,
    cached: Decision,
) -> Decision:
    """The first round of callouts that it waits for may be a tick's, which asks about the cache."""
    for _ in range(3):
        live, decision = await confirm(client, cluster, recommender, record, target, cached)
        if decision:
            return decision
        recommender.ask(record, live.record, lambda: None, live.snapshot)
        await recommender.replied(record.key)
    raise Outdated
