"""Joins the parts of the gateway's cluster side, and gives the line its answers whether or not they are running."""

import asyncio
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from autoscaler.gateway.cluster.cleanup import clean_up_forever
from autoscaler.gateway.cluster.grants import Grants
from autoscaler.gateway.cluster.line_reports import LineReports
from autoscaler.gateway.cluster.matchmakers import client_name
from autoscaler.gateway.cluster.put_demand import Access, Refusal, put_demand
from autoscaler.gateway.cluster.queue_reports import QueueReports
from autoscaler.gateway.cluster.watches import Watches
from autoscaler.gateway.demand import NEVER, UNCOUNTED, Demand, Route
from autoscaler.gateway.request import Request
from autoscaler.kube.client import Client, connect
from autoscaler.kube.clock import Clock
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.platforms.agones import FLEETS


class _Parts(NamedTuple):
    watches: Watches
    lines: LineReports
    queues: QueueReports


class ClusterSide(Collector):
    """Implements `Cluster`. With no `namespaces` it serves all. `name` sets this replica's objects apart."""

    def __init__(
        self,
        demand: Demand,
        *,
        kubeconfig: str | None,
        context: str | None,
        namespaces: Sequence[str],
        name: str,
        registry: CollectorRegistry,
        demand_tokens: Path | None = None,
        demand_is_open: bool = False,
        clock: Clock | None = None,
    ) -> None:
        self._demand = demand
        self._credentials = Credentials(kubeconfig, context)
        self._namespaces = namespaces
        self._name = name
        self._access = Access(Grants(demand_tokens) if demand_tokens else None, demand_is_open)
        self._clock = clock or Clock()
        # None until there are credentials.
        self._parts: _Parts | None = None
        registry.register(self)

    async def run(self) -> None:
        """Runs until it is cancelled, and then makes its last writes. Raises ClusterError if it has no credentials."""
        async with connect(self._credentials, retry=False) as client:
            await self.run_with(client)

    async def run_with(self, client: Client) -> None:
        watches = Watches(client, self._namespaces)
        lines = LineReports(client, watches, self._demand, self._name, self._clock)
        watches.listener = lines
        self._parts = _Parts(watches, lines, QueueReports(client, watches))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watches.run())
            tasks.create_task(lines.run())
            tasks.create_task(clean_up_forever(client, watches, self._clock))

    def route(self, request: Request) -> Route:
        if self._parts is None:
            return UNCOUNTED
        watches = self._parts.watches
        if not watches.covers(request.namespace):
            return NEVER
        options = watches.options(request)
        if option := next(options, None):
            has_choice = next(options, None) is not None
            self._parts.lines.request_came(option.autoscaler, client_name(request), has_choice=has_choice)
            return Route(autoscaler=option.autoscaler, units=option.units(1))
        if watches.has_unscaled_match(request) or not watches.has_read(request.namespace, FLEETS, SETS):
            return UNCOUNTED
        return NEVER

    def waiting_changed(self, autoscalers: Sequence[ObjectKey]) -> None:
        if self._parts:
            self._parts.lines.waiting_changed(autoscalers)

    async def put_demand(self, request: web.Request) -> web.StreamResponse:
        try:
            matchmaker = self._access.matchmaker(request)
            if self._parts is None:
                raise Refusal(503, "the gateway has no connection to the cluster; its log says why")
            return await put_demand(request, matchmaker, self._parts.watches, self._parts.queues, self._clock)
        except Refusal as refusal:
            return refusal.response()

    def collect(self) -> Iterator[Metric]:
        parts = self._parts
        is_working = parts is not None and parts.watches.are_all_fresh and not parts.lines.is_failing
        meaning = "1 while a watch is broken, or a FleetDemand can't be written."
        yield GaugeMetricFamily("fleetscale_gateway_report_failing", meaning, value=not is_working)
        meaning = "Writes of this replica's FleetDemands: ok or failed."
        writes = CounterMetricFamily("fleetscale_gateway_reports_total", meaning, labels=["result"])
        for result in ("ok", "failed"):
            writes.add_metric([result], parts.lines.writes[result] if parts else 0)
        yield writes
