"""Checks a scale-down that was decided from the caches against a direct read. Apply and Advise both come here."""

import asyncio
import time

from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.kube.client import Client
from autoscaler.kube.resources import Outdated
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveState, read_again
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.engine import shrinks_by_history

# A working watch delivers a change well within this.
_CATCH_UP_SECONDS = 1.0


async def confirm(
    client: Client,
    cluster: ClusterState,
    recommender: Recommender,
    record: AutoscalerRecord,
    target: TargetRecord,
    cached: Decision,
) -> tuple[LiveState, Decision | None]:
    """Returns the largest of the answers from before, during and after the read. Raises Outdated.

    There is no decision if the callouts have to be asked again first, about the servers that were read.
    """
    assert record.model is not None
    live = await read_again(client, cluster, record, target)
    missed_events = shrinks_by_history(record.model.spec) and not await _catches_up(cluster, live)
    if not cluster.fresh_for(target.id) or cluster.autoscalers.records.get(record.key) != record:
        raise Outdated
    if missed_events:
        recommender.note_gap(target.id)
    margin = recommender.reply_margin(record, live.snapshot)
    if margin is None:
        return live, None
    latest = recommender.decide(record, cluster.snapshot(live.snapshot.target))
    cached = max(cached, latest, key=lambda each: each.desired)
    direct = recommender.decide(record, live.snapshot, at_least=cached.desired + margin)
    if cached.desired >= max(cached.current, direct.desired):
        return live, cached
    if missed_events and direct.desired < direct.current:
        return live, direct.held("the watch of its servers is behind, so their recent history is not known")
    return live, direct


async def _catches_up(cluster: ClusterState, live: LiveState) -> bool:
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while not cluster.has_reached(live.snapshot.target, live.newest):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True
