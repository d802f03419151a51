"""Fetches what a replay needs: the record from the controller, and the policy and the target from the cluster."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

from pydantic import ValidationError

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.history.answers import RETARGETED, DemandPage, MarkThen, Timeline
from autoscaler.history.client import Controllers, Unreachable, When
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import AUTOSCALERS, ApiError, ClusterError, ObjectKey
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Parsed, collect
from autoscaler.platforms.agones import AGONES_AUTOSCALERS
from autoscaler.platforms.registry import platform_of, unsupported
from autoscaler.simulation.recorded.period import Period
from autoscaler.simulation.recorded.recording import Recording, make_recording
from autoscaler.simulation.recorded.unseen import misses_of
from autoscaler.simulation.replay import interval_edges
from crds.conditions import from_timestamp
from crds.fields.shortage import Shortage
from crds.fleetautoscaler import FleetAutoscaler

MAX_REQUESTS = 5_000_000


@dataclass(frozen=True)
class RecordedPeriod:
    recording: Recording
    # What really ran, in the intervals of a report on the recording.
    timeline: Timeline
    marks: list[MarkThen]


@dataclass(frozen=True)
class Present:
    """Holds an autoscaler as the cluster has it now, in an inventory with its target and its namespace's others."""

    inventory: Inventory = field(default_factory=lambda: Inventory(collect([])))
    # Without it, `missing` says why.
    autoscaler: Parsed[FleetAutoscaler] | None = None
    missing: str = ""

    def alone(self) -> Inventory:
        """Returns the inventory without the other autoscalers."""
        return Inventory(replace(self.inventory.manifests, autoscalers=[self.autoscaler] if self.autoscaler else []))


async def fetch_past(
    controllers: Controllers,
    key: ObjectKey,
    seconds: float,
    seed: int = 0,
    *,
    no_retries: bool = False,
    for_tuning: bool = False,
) -> RecordedPeriod:
    """Reads the last `seconds` of a record. Raises Unknown, Unreachable, or InputError if it can't be replayed."""
    whole = await controllers.timeline(key, When(seconds), 1)  # This also gives the controller's own time.
    start = whole.start
    end = whole.start + whole.step
    history = await controllers.history(key, When(seconds, end))
    marks = history.marks
    notes = dict.fromkeys(whole.notes)
    retargeted = [mark for mark in marks if mark.reason == RETARGETED]
    if retargeted:
        start = min((from_timestamp(retargeted[-1].time) or 0) + 1, end - 1e-3)
        notes["Before that it had another target, whose record is not used."] = None
        whole = await controllers.timeline(key, When(end - start, end), 1)
    requests = sum(filter(None, whole.requests + whole.estimated_misses))
    if history.waits:
        requests = max(requests, history.waits["requests"])
    requests += sum(filter(None, whole.most_waiting or ()))
    _check_size(requests, end - start)

    periods: list[Period] = []
    shortages: dict[str, Shortage] = {}
    async for page in controllers.demand(key, start, end):
        _add_page(periods, page)
        notes |= dict.fromkeys(page.notes)
        try:
            for shortage in map(Shortage.model_validate, page.shortages):
                # Of one that two pages tell of, the later account stands.
                shortages[shortage.start + shortage.cause] = shortage
        except ValidationError:
            raise Unreachable("a shortage in the controller's answer can't be read") from None
    in_order = sorted(shortages.values(), key=lambda shortage: shortage.start)
    guessed = (misses_of(one, no_retries=no_retries, for_tuning=for_tuning) - one.estimated_misses for one in in_order)
    _check_size(requests + sum(guessed), end - start)
    try:
        recording = make_recording(
            key, (end - seconds, end), periods, in_order, seed, no_retries=no_retries, for_tuning=for_tuning
        )
    except InputError as error:
        raise InputError(*error.problems, *notes) from None
    edges = interval_edges(*recording.played)
    timeline = await controllers.timeline(key, When(edges[-1] - edges[0], edges[-1]), len(edges) - 1)
    return RecordedPeriod(replace(recording, notes=[*recording.notes, *notes]), timeline, marks)


def _check_size(requests: float, seconds: float) -> None:
    if requests > MAX_REQUESTS:
        raise InputError(
            f"that is about {requests:,.0f} requests, and the limit is {MAX_REQUESTS:,}; "
            f"ask for less time, such as {max(1, int(seconds / 3600 * MAX_REQUESTS / requests / 2))}h"
        )


def _add_page(periods: list[Period], page: DemandPage) -> None:
    times = [event.millisecond for event in page.events]
    firsts = [bisect_left(times, int(span.start * 1000)) for span in page.observed]
    for span, (first, last) in zip(page.observed, pairwise([*firsts, len(times)]), strict=True):
        if not (periods and periods[-1].extend(span)):
            periods.append(Period(span))
        for event in page.events[first:last]:
            if event.millisecond <= span.end * 1000:
                periods[-1].add(event)


async def fetch_present(cluster: Client | ClusterError, key: ObjectKey) -> Present:
    """Reads an autoscaler and its target from the cluster, since the record gives no spec away.

    `cluster` is a client, or the reason why there is none.
    """
    try:
        if isinstance(cluster, ClusterError):
            raise cluster
        bodies = await cluster.items(AUTOSCALERS.path(key.namespace))
        ours = _present(bodies, key)
        if ours.autoscaler is None or ours.autoscaler.shape is None:
            return ours
        target = ours.autoscaler.shape.target
        with suppress(ApiError):  # Agones may not be installed.
            bodies = [*bodies, *await cluster.items(AGONES_AUTOSCALERS.path(key.namespace))]
        if not unsupported(target):
            with suppress(ApiError):  # Then a plain target is assumed, with a warning.
                bodies = [*bodies, await cluster.get(platform_of(target).resource.path(target.namespace, target.name))]
        return _present(bodies, key)
    except ClusterError as error:
        return Present(missing=f"the cluster can't be read: {error}")


def _present(bodies: list[Json], key: ObjectKey) -> Present:
    inventory = Inventory(collect(map(Document, bodies), key.namespace))
    for parsed in inventory.autoscalers:
        if parsed.api_version == AUTOSCALERS.api_version and parsed.name == key.name:
            return Present(inventory, parsed)
    return Present(inventory, missing="it is no longer in the cluster")
