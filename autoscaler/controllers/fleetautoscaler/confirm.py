"""Checks a scale-down that was decided from the caches against a direct read. Apply and Advise both come here."""

import asyncio
import time

from autoscaler.controllers.fleetautoscaler.recommender import Deciders
from autoscaler.kube.client import Client
from autoscaler.kube.resources import Outdated
from autoscaler.state.cluster import ClusterView
from autoscaler.state.live_read import Reading, read_again
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.engine import shrinks_by_history

# A working watch delivers a change well within this.
_CATCH_UP_SECONDS = 1.0


async def confirm(
    client: Client,
    view: ClusterView,
    deciders: Deciders,
    record: AutoscalerRecord,
    target: TargetRecord,
    cached: Decision,
) -> tuple[Reading, Decision | None]:
    """Returns the largest of the answers from before, during and after the read. Raises Outdated.

    There is no decision if the callouts have to be asked again first, about the servers that were read.
    """
    assert record.model is not None
    reading = await read_again(client, view, record, target)
    missed_events = shrinks_by_history(record.model.spec) and not await _catches_up(view, reading)
    if not view.fresh_for(target.id) or view.autoscalers.records.get(record.key) != record:
        raise Outdated
    if missed_events:
        deciders.note_gap(target.id)
    margin = deciders.reply_margin(record, reading.snapshot)
    if margin is None:
        return reading, None
    latest = deciders.decide(record, view.snapshot(reading.snapshot.target))
    cached = max(cached, latest, key=lambda each: each.desired)
    direct = deciders.decide(record, reading.snapshot, at_least=cached.desired + margin)
    if cached.desired >= max(cached.current, direct.desired):
        return reading, cached
    if missed_events and direct.desired < direct.current:
        return reading, direct.held("the watch of its servers is behind, so their recent history is not known")
    return reading, direct


async def _catches_up(view: ClusterView, reading: Reading) -> bool:
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while not view.has_reached(reading.snapshot.target, reading.newest):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True
