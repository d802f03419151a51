"""Builds the running controller: one shared Context, and a flat list of controllers.

To add a controller, subclass `Controller`, override the events that it needs, and put it in the list.
"""

import asyncio
import hashlib
import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from autoscaler.callouts.secrets import read_secret
from autoscaler.context import Context, OwnKind
from autoscaler.controllers.demand.controller import DemandController
from autoscaler.controllers.fleet_release.controller import FleetReleaseController
from autoscaler.controllers.fleetautoscaler.callouts import Callouts
from autoscaler.controllers.fleetautoscaler.controller import AutoscalerController
from autoscaler.controllers.fleetautoscaler.reconciler import AutoscalerReconciler
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.gameserverset.controller import SetController
from autoscaler.controllers.gameserverset.deleted_sets import DeletedSetController
from autoscaler.controllers.handoff.cleanup import HandOffCleanup
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.controllers.leftovers import LeftoverSearch
from autoscaler.controllers.overlooked import OverlookedServers
from autoscaler.controllers.pods.controller import PodController
from autoscaler.controllers.pool.controller import PoolController
from autoscaler.controllers.pool.memberships import Memberships
from autoscaler.controllers.retire.controller import RetireController
from autoscaler.controllers.retire.drift import DriftController
from autoscaler.history.recorder.recorder import Recorder
from autoscaler.history.serving.routes import HistoryRoutes
from autoscaler.history.serving.server import RecordServer, Sharing
from autoscaler.history.store import Store
from autoscaler.kube.client import WATCH_SECONDS, Client, connect
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.connection import Credentials
from autoscaler.kube.lease import Leadership
from autoscaler.kube.lease_owner import service_account_owner
from autoscaler.kube.resources import AUTOSCALERS, POOLS, SETS, ApiError, ClusterError, ObjectKey, Resource
from autoscaler.metrics.exporter import Exporter, Timings
from autoscaler.reporting.reporter import HasStatus, Reporter
from autoscaler.server.advice import Adviser
from autoscaler.server.probes import serve_probes
from autoscaler.state.cluster import ClusterState
from autoscaler.state.events import Controller
from autoscaler.state.live_read import LiveReader
from autoscaler.state.ownership import Ownership
from crds.fleetautoscaler import TargetId
from crds.fleetpool import DEFAULT_CLASS
from webhooks.client.callouts import Caller
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http
from webhooks.plugins.pool import DEFAULT_TOTAL_MIB
from webhooks.server import KeyPair, serving

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Settings:
    namespace: str | None = None
    listen: tuple[str, int] | None = None
    webhook_listen: tuple[str, int] | None = None
    webhook_tls: KeyPair | None = None
    callout_hosts: tuple[str, ...] = ()
    # A label selector for the autoscalers and sets to act on.
    selector: str = ""
    leader_elect: bool = False
    lease_name: str | None = None
    lease_namespace: str | None = None
    lease_seconds: int = 15
    watch_seconds: int = WATCH_SECONDS
    wasm_memory_mib: int = DEFAULT_TOTAL_MIB
    # The record's file and its greatest size. Without a file it is kept in memory.
    history: Path | None = None
    history_mib: int | None = None
    sharing: Sharing = field(default_factory=Sharing)
    placeholder_class: str = DEFAULT_CLASS

    @property
    def shard(self) -> str:
        """The name of the Lease, which is the same for all processes that act on the same objects."""
        digest = hashlib.sha256(self.selector.encode()).hexdigest()[:8] if self.selector else ""
        return self.lease_name or ".".join(filter(None, ["fleetscale", self.namespace, digest]))


class Manager:
    """Builds and runs the controllers. `caller_for` makes the Caller for an object, given its namespace."""

    def __init__(
        self,
        client: Client,
        settings: Settings,
        clock: Clock,
        caller_for: Callable[[str], Caller],
        leadership: Leadership | None = None,
        store: Store | None = None,
    ) -> None:
        self._leadership = leadership
        cluster = ClusterState(client, settings.namespace, settings.selector, clock)
        self.cluster = cluster
        timings = Timings()

        def own_kind(resource: Resource, kind: str, cached: Callable[[ObjectKey], HasStatus | None]) -> OwnKind:
            return OwnKind(Ownership(cluster, resource, leadership), Reporter(client, resource, kind, clock, cached))

        autoscalers = own_kind(AUTOSCALERS, "FleetAutoscaler", cluster.autoscalers.records.get)
        store = store or Store(settings.history, settings.history_mib)
        self.recorder = Recorder(client, cluster, autoscalers.ownership, clock, store)
        self.context = Context(
            client=client,
            clock=clock,
            cluster=cluster,
            reader=LiveReader(client, cluster),
            replicas=Replicas(client, cluster),
            recorder=self.recorder,
            autoscalers=autoscalers,
            sets=own_kind(SETS, "GameServerSet", lambda key: cluster.target(TargetId.our_set(*key))),
            pools=own_kind(POOLS, "FleetPool", cluster.pools.records.get),
            callouts=Callouts(cluster, clock, caller_for, timings.callout),
            caller_for=caller_for,
            on_reaction=timings.reaction,
            advises=settings.webhook_listen is not None,
        )
        self.sets = SetController(self.context)
        self.controllers = self._controllers(settings)
        cluster.set_controllers(self.controllers)
        self.adviser = Adviser(self.context)
        self.exporter = Exporter(self.context, self.controllers, timings, settings.shard)
        self.history_routes = HistoryRoutes(cluster, autoscalers.ownership, self.recorder, clock)
        if leadership:
            leadership.on_change.append(self._term_changed)

    def _controllers(self, settings: Settings) -> list[Controller]:
        """Returns every controller, in an order that does not matter. Those that others call are made first."""
        context = self.context
        cleanup = HandOffCleanup(context)
        hand_offs = HandOffs(context, cleanup)
        scale_downs = ScaleDowns(context, hand_offs)
        retirer = RetireController(context)
        memberships = Memberships(context)
        reconciler = AutoscalerReconciler(context, memberships, hand_offs, scale_downs, retirer)
        autoscalers = AutoscalerController(context, reconciler)
        deleted_sets = DeletedSetController(context)
        pods = PodController(context)
        return [
            autoscalers,
            scale_downs,
            cleanup,
            self.sets,
            deleted_sets,
            retirer,
            FleetReleaseController(context),
            DriftController(context),
            DemandController(context),
            OverlookedServers(context),
            pods,
            LeftoverSearch(context, [cleanup, retirer, deleted_sets, pods]),
            memberships,
            PoolController(context, memberships, autoscalers, settings.placeholder_class),
            context.replicas,
            context.recorder,
            context.autoscalers.reporter,
            context.sets.reporter,
            context.pools.reporter,
        ]

    async def run(self) -> None:
        """Runs until cancelled. If any part fails unexpectedly they all stop, so that none runs on a dead cache."""
        try:
            with self.context.clock.running():
                self._term_changed()
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self.cluster.run())
                    for controller in self.controllers:
                        tasks.create_task(controller.run())
                    if self._leadership:
                        tasks.create_task(self._leadership.run(partial(self._may_lead, monotonic())))
        finally:
            for controller in self.controllers:
                controller.close()

    def _term_changed(self) -> None:
        self.cluster.events.send(Controller.term_changed, None)

    def _may_lead(self, started: float) -> bool:
        """Whether to join the election: when all caches are synced, or after 30 s if the core ones are.

        One platform whose watch stays broken must not leave all the others without a leader. And once our CRDs
        have been deleted, the servers of the sets that went with them still need one.
        """
        if self.cluster.fresh or self.cluster.lacks_crds:
            return True
        return self.cluster.fresh_for(None) and monotonic() > started + _TIMEOUT_SECONDS


async def run_controllers(credentials: Credentials, settings: Settings) -> None:
    """Connects to the cluster, starts the servers that the settings ask for, and runs until cancelled."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(credentials, settings.watch_seconds, retry=False))
        log.info("Connecting to %s", client.host)
        await _check_selector(client, settings)
        leadership = None
        if settings.leader_elect:
            lease = ObjectKey(settings.lease_namespace or credentials.namespace(), settings.shard)
            identity = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"
            owner = service_account_owner(client.authorization, lease.namespace)
            leadership = Leadership(client, lease, identity, settings.lease_seconds, owner)
            client = client.writing_while(leadership.seconds_left)
        hosts = HostRules(settings.callout_hosts)
        http = await stack.enter_async_context(Http(hosts, wasm_memory_mib=settings.wasm_memory_mib))

        def caller_for(namespace: str) -> Caller:
            return Caller(http, partial(read_secret, client, namespace))

        manager = Manager(client, settings, Clock(), caller_for, leadership)
        routes = manager.history_routes.routes()
        record = RecordServer(client, settings.sharing, manager.recorder.journal, routes, leadership)
        await stack.enter_async_context(record.running(is_synced=lambda: manager.cluster.fresh))
        if settings.webhook_listen:
            await stack.enter_async_context(
                serving(manager.adviser.advise, *settings.webhook_listen, settings.webhook_tls)
            )
        if settings.listen:
            more = record.routes_beside_probes()
            await stack.enter_async_context(
                serve_probes(manager.cluster, *settings.listen, manager.exporter.page, more, record.holds_up_readiness)
            )
        try:
            await manager.run()
        finally:
            if leadership:
                await leadership.release()
            await manager.recorder.flush_and_close()
            log.info("Stopped")


async def _check_selector(client: Client, settings: Settings) -> None:
    """Refuses a selector that the API server can't read. Any other failure may pass, and the watches report it."""
    if not settings.selector:
        return
    try:
        await client.scan(AUTOSCALERS.path(settings.namespace), lambda _: None, selector=settings.selector)
    except ClusterError as error:
        if isinstance(error, ApiError) and error.status == 400:
            raise ClusterError(f"--selector is not a label selector: {error}") from None
