"""Gathers the samples of a running controller."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from autoscaler.context import Context
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.metrics.samples import autoscaler_samples, set_samples, shortage_samples, target_samples
from autoscaler.metrics.waits import WAIT_HISTOGRAM, WAIT_SERIES, wait_histogram, waiting_samples
from autoscaler.platforms.registry import unsupported
from autoscaler.reporting.series import Sample, SeriesInfo, families
from autoscaler.state.events import Controller
from crds.fleetautoscaler import TargetId
from policies.model.room import ANYTHING, spare_room
from policies.servers import Key
from policies.shortages.units import units_of
from policies.shortages.waits import Waits
from policies.snapshot import Snapshot, Target

HISTOGRAMS = {
    "fleetscale_reaction_seconds": SeriesInfo(
        (), "From a server's event or a report to the API server's accepting the growth."
    ),
    "fleetscale_callout_seconds": SeriesInfo(
        ("type", "result"), "Callouts by policy type, and by result: ok or failed."
    ),
    WAIT_HISTOGRAM: WAIT_SERIES,
}
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class _Scrape(Collector):
    def __init__(self, samples: list[Sample], waits: dict[ObjectKey, Waits], registry: CollectorRegistry) -> None:
        self._samples = samples
        self._waits = waits
        self._registry = registry

    def collect(self) -> Iterable[Metric]:
        return [*families(self._samples), wait_histogram(self._waits), *self._registry.collect()]


class Timings:
    """Holds the histograms, which the controllers fill in as they work."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._reactions = self._histogram("fleetscale_reaction_seconds")
        self._callouts = self._histogram("fleetscale_callout_seconds")

    def _histogram(self, name: str) -> Histogram:
        series = HISTOGRAMS[name]
        return Histogram(name, series.meaning, series.labels, buckets=_BUCKETS, registry=self.registry)

    def reaction(self, seconds: float) -> None:
        self._reactions.observe(seconds)

    def callout(self, kind: str, seconds: float, answered: bool) -> None:
        self._callouts.labels(kind, "ok" if answered else "failed").observe(seconds)


class Exporter:
    def __init__(self, context: Context, controllers: Sequence[Controller], timings: Timings, shard: str) -> None:
        self._context = context
        self._cluster = context.cluster
        self._controllers = controllers
        self._registry = timings.registry
        self._shard = shard

    async def page(self) -> bytes:
        """Returns the /metrics page. Formatting a few hundred fleets takes a tenth of a second, so a thread does it."""
        leading = bool(self._context.autoscalers.ownership.term)
        samples: list[Sample] = [("fleetscale_leader", (self._shard,), leading), *self._health()]
        for controller in self._controllers:
            samples += controller.samples()
        if leading:  # If standbys reported objects too, a sum over processes would count each fleet twice.
            samples += self._objects()
        waits = dict(self._waits()) if leading else {}
        return await asyncio.to_thread(generate_latest, _Scrape(samples, waits, self._registry))

    def _waits(self) -> Iterator[tuple[ObjectKey, Waits]]:
        for key, recorder in self._context.recorder.target_recorders.items():
            if recorder.tracker.waits is not None:
                yield key, recorder.tracker.waits

    def _health(self) -> Iterator[Sample]:
        queues: dict[str, WorkQueue[Any]] = {
            "autoscaler-status": self._context.autoscalers.reporter.statuses,
            "set-status": self._context.sets.reporter.statuses,
        }
        for controller in self._controllers:
            queues.update(controller.queues)
        for name, queue in queues.items():
            yield "fleetscale_queue_depth", (name,), queue.depth
            yield "fleetscale_queue_retrying", (name,), queue.retrying
            yield "fleetscale_queue_errors_total", (name,), queue.errors
        store = self._context.recorder.journal.store
        yield "fleetscale_history_healthy", (), not store.failure
        yield "fleetscale_history_lost_batches_total", (), store.lost_batches
        yield "fleetscale_history_set_aside_total", (), store.files_set_aside
        for cache in self._cluster.caches:
            labels = str(cache.resource), cache.selector
            yield "fleetscale_watch_healthy", labels, cache.fresh
            yield "fleetscale_watch_objects", labels, len(cache.records)
            yield "fleetscale_watch_events_total", labels, cache.events
            yield "fleetscale_watch_failures_total", labels, cache.failures
        for (method, code), count in self._context.client.requests.items():
            yield "fleetscale_api_requests_total", (method, str(code)), count

    def _objects(self) -> Iterator[Sample]:
        context = self._context
        now = context.clock.now()
        targets = set()
        for state in self._cluster.states:
            if not state.term:
                continue
            record = state.record
            yield from autoscaler_samples(record, context.autoscalers.reporter.status(state.key), state.decisions)
            recorder = context.recorder.target_recorders.get(state.key)
            shortages, _ = context.recorder.status_of(record)
            tracker = recorder.tracker if recorder else None
            yield from shortage_samples(state.key, tracker, shortages, now)
            yield from waiting_samples(state, tracker)
            if record.target and not unsupported(record.target):
                targets.add(record.target)
        for key in context.sets.reporter.tracked():
            target_id = TargetId.our_set(*key)
            targets.add(target_id)
            if (found := self._cluster.target(target_id)) and found.target:
                yield from set_samples(key, found.target.replicas, context.sets.reporter.status(key))
        # Two platforms' targets may share a kind and a name, and a page with a series twice is refused whole.
        by_labels = {(target.kind, target.namespace, target.name): target for target in sorted(targets)}
        for target_id in by_labels.values():
            found = self._cluster.target(target_id)
            if found and found.target and self._cluster.fresh_for(target_id):
                snapshot = self._as_reachable(found.target)
                yield from target_samples(snapshot, self._spare_room(snapshot, now))

    def _as_reachable(self, target: Target) -> Snapshot:
        """Returns a target's snapshot, with the servers outside its autoscaler's `allocatable` as excluded."""
        snapshot = self._cluster.snapshot(target)
        acting = self._cluster.acting_on(target.id)
        selector = acting.model.spec.allocatable if acting and acting.model else None
        if not selector:
            return snapshot
        unreachable = {server.name for server in snapshot.members.live() if not selector.matches(server.labels)}
        return replace(snapshot, excluded=unreachable)

    def _spare_room(self, snapshot: Snapshot, now: float) -> Iterable[tuple[Key, int]]:
        """Returns the room in the units of the autoscalers that size a target, or else of those that advise on it."""
        records = [state.record for state in self._cluster.states.of(snapshot.target.id)]
        applying = sorted((record for record in records if record.claim), key=lambda record: record.claim or ())
        room: dict[Key, int] = {}
        for record in applying or sorted(records, key=lambda record: record.key):
            recorder = self._context.recorder.target_recorders.get(record.key)
            if recorder and recorder.is_live:
                room = dict(recorder.tracker.occupancy.room) | room
            elif record.model:
                spec = record.model.spec
                units = units_of([spec.policy], snapshot.target.template, now)
                room = spare_room(snapshot.members, units, spec.allocatable) | room
        return (room or spare_room(snapshot.members, [ANYTHING])).items()
