"""Builds the metrics about who waits. As in status, the line comes from the Scaler, and the waits from the recorder."""

from collections.abc import Iterator, Mapping

from prometheus_client.core import HistogramMetricFamily

from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.series import Sample, SeriesInfo
from autoscaler.state.autoscalers import AutoscalerState
from policies.shortages.tracker import ShortageTracker
from policies.shortages.waits import Waits

WAIT_HISTOGRAM = "fleetscale_wait_seconds"
WAIT_SERIES = SeriesInfo(("namespace", "name"), "How long requests waited, until they were served or gave up.")
# Each is a limit of the record's own buckets. From 10 on, none is over 1.5 times the last, which an alert relies on.
_BUCKETS = (0, 1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 450, 600)


def waiting_samples(state: AutoscalerState, tracker: ShortageTracker | None) -> Iterator[Sample]:
    key = state.key
    scaler = state.scaler_if_started
    if scaler and scaler.status.outlook.is_reported:
        yield "fleetscale_waiting_requests", key, scaler.status.outlook.waiting
    if scaler and state.demands:
        yield "fleetscale_expected_requests", key, scaler.status.outlook.expected
    if tracker and tracker.waits is not None:
        yield "fleetscale_requests_total", (*key, "served"), tracker.waits.served_requests
        yield "fleetscale_requests_total", (*key, "gave_up"), tracker.waits.gave_up_requests
    # One that only advises may have another plan than the autoscaler that sizes the target.
    target = state.record.target if state.record.claim else None
    if tracker and target and tracker.allowed_wait is not None:
        yield "fleetscale_allowed_wait_seconds", (*key, target.kind, target.name), tracker.allowed_wait


def wait_histogram(by_autoscaler: Mapping[ObjectKey, Waits]) -> HistogramMetricFamily:
    family = HistogramMetricFamily(WAIT_HISTOGRAM, WAIT_SERIES.meaning, labels=WAIT_SERIES.labels)
    for key, waits in by_autoscaler.items():
        counts = (*waits.served, *waits.gave_up)
        buckets = [
            (f"{limit:.1f}", sum(requests for seconds, requests in counts if seconds <= limit)) for limit in _BUCKETS
        ]
        family.add_metric(key, [*buckets, ("+Inf", waits.requests)], waits.total_seconds)
    return family
