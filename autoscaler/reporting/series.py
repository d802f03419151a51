"""Lists every series that is read at a scrape, with its labels and meaning. The reference is generated from this."""

from collections.abc import Iterable
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

_OBJECT = ("namespace", "name")
_TARGET = (*_OBJECT, "kind")
_AGONES_AUTOSCALER = (*_OBJECT, "fleet_name")
_WATCH = ("resource", "selector")
_AS_AGONES = "As Agones's, for our Apply autoscalers."


class SeriesInfo(NamedTuple):
    labels: tuple[str, ...]
    meaning: str


SERIES = {
    "fleetscale_leader": SeriesInfo(("shard",), "1 while this process may write. The shard is the Lease's name."),
    "fleetscale_decisions_total": SeriesInfo((*_OBJECT, "result"), "Ticks and resizes: up, down, none or blocked."),
    "fleetscale_autoscaler_replicas": SeriesInfo((*_OBJECT, "type"), "As in status: current, desired and unclamped."),
    "fleetscale_autoscaler_limited": SeriesInfo((*_OBJECT, "limit"), "1 while the minimum or the maximum binds."),
    "fleetscale_autoscaler_problem": SeriesInfo(
        (*_OBJECT, "condition", "reason"),
        "1 for each condition that means trouble.",
    ),
    "fleetscale_exhausted_seconds_total": SeriesInfo(
        _OBJECT, "Time with nothing free. No scrape interval can hide it."
    ),
    "fleetscale_estimated_misses_total": SeriesInfo(_OBJECT, "Requests that were turned away in that time, at least."),
    "fleetscale_worst_shortage_requests": SeriesInfo(
        _OBJECT, "The requests that found no room in the last hour's worst shortage, as `fleetscale status` has it."
    ),
    "fleetscale_last_shortage_timestamp_seconds": SeriesInfo(
        (*_OBJECT, "cause"), "When the latest shortage ended, or was last seen to go on. With none, there is no series."
    ),
    "fleetscale_waiting_requests": SeriesInfo(_OBJECT, "As in status. With no fresh report, there is no series."),
    "fleetscale_expected_requests": SeriesInfo(_OBJECT, "As in status."),
    "fleetscale_requests_total": SeriesInfo((*_OBJECT, "result"), "Where demand is reported: served or gave_up."),
    "fleetscale_allowed_wait_seconds": SeriesInfo(
        (*_OBJECT, "kind", "target"), "How long a request may wait, while waiting is the plan."
    ),
    "fleetscale_demand_problem": SeriesInfo(
        (*_OBJECT, "reason"), "FleetDemands that are not Accepted, by their autoscaler, if it exists."
    ),
    "fleetscale_history_healthy": SeriesInfo((), "1 while this process can write its record."),
    "fleetscale_history_lost_batches_total": SeriesInfo((), "Writes of the record that failed, each of about 5 s."),
    "fleetscale_history_set_aside_total": SeriesInfo((), "Records that could not be used, and were begun again."),
    "fleetscale_hold_replicas": SeriesInfo(_OBJECT, "The floor that a hold asks for, or 0 while there is no hold."),
    "fleetscale_set_problem": SeriesInfo(
        (*_OBJECT, "reason"),
        "1 while a set can't create or move servers, or its release is stalled, aborted or held by its gate.",
    ),
    "fleetscale_pool_servers": SeriesInfo(
        (*_OBJECT, "type"), "A FleetPool's servers: all, in_use, maximum, headroom and headroom_ready."
    ),
    "fleetscale_pool_problem": SeriesInfo(
        (*_OBJECT, "condition", "reason"), "1 while Active or HeadroomReady is false, or Short or Conflict is true."
    ),
    "fleetscale_servers": SeriesInfo(
        (*_TARGET, "state"), "A target's servers: spare, starting, allocated and reserved."
    ),
    "fleetscale_cordoned_servers": SeriesInfo(
        (*_TARGET, "reason"), "Cordoned servers. A reason with none has no series."
    ),
    "fleetscale_cordon_writes_total": SeriesInfo(
        ("action",), "Servers that were cordoned, uncordoned or removed by rule."
    ),
    "fleetscale_spare_capacity": SeriesInfo(
        (*_TARGET, "type", "key"), "Free room in a counter or list, on all open servers."
    ),
    "fleetscale_spare_room": SeriesInfo(
        (*_TARGET, "type", "key"), "What a request could get now, in the policy's unit: Server, Counter, List or Any."
    ),
    "fleetscale_queue_depth": SeriesInfo(("queue",), "Objects that wait for a worker."),
    "fleetscale_queue_retrying": SeriesInfo(("queue",), "Objects whose last pass failed."),
    "fleetscale_queue_errors_total": SeriesInfo(("queue",), "Failed passes, not counting conflicts."),
    "fleetscale_watch_healthy": SeriesInfo(_WATCH, "1 while a cache that something needs can be trusted."),
    "fleetscale_watch_objects": SeriesInfo(_WATCH, "Objects in the cache."),
    "fleetscale_watch_events_total": SeriesInfo(_WATCH, "Events received."),
    "fleetscale_watch_failures_total": SeriesInfo(_WATCH, "Lists and watches that failed."),
    "fleetscale_api_requests_total": SeriesInfo(("method", "code"), "Requests to the API server. Code 0 is no answer."),
    "agones_fleets_replicas_count": SeriesInfo((*_OBJECT, "type"), "As Agones's, for our sets."),
    "agones_fleet_counters": SeriesInfo((*_OBJECT, "counter", "type"), "As Agones's, for our sets."),
    "agones_fleet_lists": SeriesInfo((*_OBJECT, "list", "type"), "As Agones's, for our sets."),
    "agones_fleet_rollout_percent": SeriesInfo((*_OBJECT, "type"), "As Agones's, for our sets. It holds counts."),
    "agones_fleet_autoscalers_current_replicas_count": SeriesInfo(_AGONES_AUTOSCALER, _AS_AGONES),
    "agones_fleet_autoscalers_desired_replicas_count": SeriesInfo(_AGONES_AUTOSCALER, _AS_AGONES),
    "agones_fleet_autoscalers_able_to_scale": SeriesInfo(_AGONES_AUTOSCALER, _AS_AGONES),
    "agones_fleet_autoscalers_limited": SeriesInfo(_AGONES_AUTOSCALER, _AS_AGONES),
    "agones_fleet_autoscalers_buffer_limits": SeriesInfo((*_AGONES_AUTOSCALER, "type"), _AS_AGONES),
    "agones_fleet_autoscalers_buffer_size": SeriesInfo((*_AGONES_AUTOSCALER, "type"), _AS_AGONES),
}

# A series's name, the values of its labels, and its value.
Sample = tuple[str, tuple[str, ...], float]


def families(samples: Iterable[Sample]) -> list[Metric]:
    """Groups the samples by series. A series with no sample is there too, so that its help text shows."""
    made: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
    for name, series in SERIES.items():
        family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        made[name] = family(name, series.meaning, labels=series.labels)
    for name, labels, value in samples:
        made[name].add_metric(labels, value)
    return list(made.values())
