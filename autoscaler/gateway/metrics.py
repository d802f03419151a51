"""Lists the gateway's Prometheus series. No label takes a value that a client chose."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from autoscaler.gateway.demand import Demand
from autoscaler.gateway.line.effects import NotHeld
from autoscaler.gateway.messages import Result
from autoscaler.reporting.series import SeriesInfo

_PREFIX = "fleetscale_gateway_"
SERIES = {
    f"{_PREFIX}requests_total": SeriesInfo(("protocol", "result"), "Calls: allocated, refused, failed or hung_up."),
    f"{_PREFIX}upstream_calls_total": SeriesInfo(("protocol", "result"), f"To the allocator: {', '.join(Result)}."),
    f"{_PREFIX}not_held_total": SeriesInfo(("reason",), f"Refused at once: {', '.join(NotHeld)}."),
    f"{_PREFIX}held_requests": SeriesInfo((), "Requests that are held now."),
    f"{_PREFIX}held_bytes": SeriesInfo((), "Their size."),
    f"{_PREFIX}held_limit": SeriesInfo((), "How many may be held."),
    f"{_PREFIX}connections": SeriesInfo((), "Clients' open connections."),
    f"{_PREFIX}waiting": SeriesInfo(("namespace", "name"), "Who waits for this autoscaler, in its unit."),
    f"{_PREFIX}unclaimed_servers_total": SeriesInfo((), "Allocated for a client that hung up and did not ask again."),
    f"{_PREFIX}faults_total": SeriesInfo(("part",), "Errors in the line, the cluster side or the certificates."),
    # The cluster side collects these two.
    f"{_PREFIX}report_failing": SeriesInfo((), "1 while a watch is broken, or a FleetDemand can't be written."),
    f"{_PREFIX}reports_total": SeriesInfo(("result",), "Writes of this replica's FleetDemands: ok or failed."),
}
HISTOGRAMS = {f"{_PREFIX}wait_seconds": SeriesInfo(("result",), "From a ticket's first try: served or gave_up.")}
_BUCKETS = (0, 1, 2, 5, 10, 15, 20, 30, 45, 60, 120, 300)
_PROTOCOLS = ("rest", "grpc")


class _Waiting(Collector):
    def __init__(self, demand: Demand) -> None:
        self._demand = demand

    def collect(self) -> Iterable[Metric]:
        name = f"{_PREFIX}waiting"
        family = GaugeMetricFamily(name, SERIES[name].meaning, labels=SERIES[name].labels)
        for autoscaler in self._demand.autoscalers():
            family.add_metric(autoscaler, self._demand.figures(autoscaler).waiting)
        return [family]


class Metrics:
    """Each counter's series exist from the start, so that an alert sees their first increase."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        endings = ("allocated", "refused", "failed", "hung_up")
        self.requests = self._counters("requests_total", [(way, end) for way in _PROTOCOLS for end in endings])
        self.calls = self._counters("upstream_calls_total", [(way, end) for way in _PROTOCOLS for end in Result])
        self.not_held = self._counters("not_held_total", [(reason,) for reason in NotHeld])
        self.faults = self._counters("faults_total", [("line",), ("cluster",), ("certificates",)])
        self.unclaimed = self._counters("unclaimed_servers_total", [()])[()]
        ((name, series),) = HISTOGRAMS.items()
        waits = Histogram(name, series.meaning, series.labels, buckets=_BUCKETS, registry=self.registry)
        self.served = waits.labels("served")
        self.gave_up = waits.labels("gave_up")

    def add_gauge(self, suffix: str, read: Callable[[], float]) -> None:
        Gauge(_PREFIX + suffix, SERIES[_PREFIX + suffix].meaning, registry=self.registry).set_function(read)

    def add_waiting(self, demand: Demand) -> None:
        self.registry.register(_Waiting(demand))

    def _counters(self, suffix: str, values: list[tuple[str, ...]]) -> dict[tuple[str, ...], Counter]:
        labels, meaning = SERIES[_PREFIX + suffix]
        counter = Counter(_PREFIX + suffix, meaning, labels, registry=self.registry)
        return {key: counter.labels(*key) if key else counter for key in values}
