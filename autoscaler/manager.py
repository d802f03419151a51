"""Builds every part of the running controller, wires the parts together, and runs them."""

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
from autoscaler.controllers.fleetautoscaler.callouts import Callouts
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.controllers.fleetautoscaler.controller import AutoscalerController
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.gameserverset.controller import SetController
from autoscaler.controllers.gameserverset.leftovers import LeftoverController
from autoscaler.controllers.handoff.cleanup import Cleanup
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.controllers.handoff.fences import Fences
from autoscaler.controllers.pods.controller import PodController
from autoscaler.controllers.pods.targets import PodTargets
from autoscaler.controllers.pool.controller import PoolController
from autoscaler.controllers.pool.memberships import Memberships
from autoscaler.controllers.retire.controller import RetireController
from autoscaler.controllers.retire.drift import DriftController
from autoscaler.controllers.retire.writer import CordonWriter
from autoscaler.history.recorder.recorder import Recorder
from autoscaler.history.serving.routes import HistoryRoutes
from autoscaler.history.serving.server import RecordServer, Sharing
from autoscaler.history.store import Store
from autoscaler.kube.client import WATCH_SECONDS, Client, connect
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.connection import Credentials
from autoscaler.kube.lease import Leadership
from autoscaler.kube.lease_owner import service_account_owner
from autoscaler.kube.resources import AUTOSCALERS, POOLS, SETS, ApiError, ClusterError, ObjectKey
from autoscaler.metrics.exporter import Exporter, Timings
from autoscaler.reporting.reporter import Reporter
from autoscaler.server.advice import Adviser
from autoscaler.server.probes import serve_probes
from autoscaler.state.cluster import ClusterState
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
    # The record's file and its most size. Without a file it is kept in memory.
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
        self._clock, self._leadership = clock, leadership
        self.cluster = cluster = ClusterState(client, settings.namespace, settings.selector)
        reader, replicas, timings = LiveReader(client, cluster), Replicas(client, cluster), Timings()
        ownership = Ownership(cluster, AUTOSCALERS, leadership)
        reporter = Reporter(client, AUTOSCALERS, "FleetAutoscaler", clock, cluster.autoscalers.records.get)
        recommender = Recommender(cluster, replicas, clock, reporter)
        callouts = Callouts(cluster, recommender, clock, caller_for, timings.callout)
        confirmer = Confirmer(cluster, reader, recommender, clock)
        fences = Fences(client)
        self._cleanup = Cleanup(client, cluster, reader, fences, ownership)
        hand_offs = HandOffs(reader, replicas, fences, self._cleanup)
        self.recorder = Recorder(
            client, cluster, ownership, clock, store or Store(settings.history, settings.history_mib)
        )
        reports = AutoscalerReports(reporter, recommender, self.recorder, clock)
        set_ownership = Ownership(cluster, SETS, leadership)
        set_reporter = Reporter(
            client, SETS, "GameServerSet", clock, lambda key: cluster.target(TargetId.our_set(*key))
        )
        retirer = RetireController(
            cluster=cluster,
            clock=clock,
            recommender=recommender,
            confirmer=confirmer,
            reader=reader,
            writer=CordonWriter(client),
            autoscalers=(ownership, reports.reporter),
            sets=(set_ownership, set_reporter),
        )
        self.autoscalers = AutoscalerController(
            cluster=cluster,
            ownership=ownership,
            clock=clock,
            recommender=recommender,
            callouts=callouts,
            replicas=replicas,
            hand_offs=hand_offs,
            scale_downs=ScaleDowns(cluster, ownership, recommender, callouts, confirmer, hand_offs, reports),
            retirer=retirer,
            reports=reports,
            memberships=Memberships(cluster, ownership, recommender, replicas),
            on_reaction=timings.reaction,
            advises=settings.webhook_listen is not None,
        )
        self.sets = SetController(client, cluster, set_ownership, clock, recommender, reader, set_reporter, caller_for)
        self._leftovers = LeftoverController(client, cluster, reader, set_ownership, clock)
        self.pools = PoolController(
            client=client,
            cluster=cluster,
            ownership=Ownership(cluster, POOLS, leadership),
            clock=clock,
            memberships=self.autoscalers.memberships,
            reporter=Reporter(client, POOLS, "FleetPool", clock, cluster.pools.records.get),
            step=self.autoscalers.enqueue_for_pool,
            placeholder_class=settings.placeholder_class,
        )
        pod_targets = PodTargets(cluster, sets=(set_ownership, set_reporter), autoscalers=(ownership, reporter))
        self._pods = PodController(client, cluster, reader, pod_targets)
        self._drift = DriftController(client, cluster, clock, autoscalers=ownership, sets=set_ownership)
        self.adviser = Adviser(cluster, recommender, callouts, confirmer)
        self.exporter = Exporter(client, self.autoscalers, self.sets, self.pools, timings, settings.shard)
        self.history_routes = HistoryRoutes(cluster, ownership, self.recorder, clock)
        self._wire()

    def _wire(self) -> None:
        """Registers the handlers of each kind of change, in order: first what records it, then what enqueues work."""
        on, autoscalers, sets = self.cluster.handlers, self.autoscalers, self.sets
        recommender, callouts, retirer = autoscalers.recommender, autoscalers.callouts, autoscalers.retirer
        on.fresh += [self._log_if_synced, recommender.watch_resumed, autoscalers.enqueue_all, sets.enqueue_all]
        on.autoscaler += [recommender.autoscaler_changed, callouts.autoscaler_changed, autoscalers.autoscaler_changed]
        on.autoscaler += [retirer.autoscaler_changed]
        on.target += [autoscalers.replicas.target_changed, sets.target_changed, self._leftovers.target_changed]
        on.enqueue_target += [autoscalers.enqueue_target, sets.enqueue_target, retirer.enqueue_target]
        on.server += [recommender.server_changed, autoscalers.server_changed, sets.server_changed]
        on.servers_of += [autoscalers.servers_changed, sets.servers_changed, retirer.servers_changed]
        on.gap += [recommender.events_missed]
        on.shard += [autoscalers.enqueue, sets.queue.add]
        on.nodes += [autoscalers.nodes_changed, sets.enqueue_all]
        on.error += [autoscalers.handler_failed, sets.handler_failed]
        pools, memberships = self.pools, self.pools.memberships
        on.pool += [memberships.pool_changed, pools.pool_changed]
        on.placeholder.append(pools.placeholder_changed)
        on.autoscaler.append(memberships.autoscaler_changed)
        on.servers_of.append(memberships.servers_changed)
        on.server.append(pools.server_changed)
        recorder = self.recorder
        on.fresh.append(recorder.sync_all)
        on.autoscaler.append(recorder.autoscaler_changed)
        on.target.append(recorder.target_changed)
        on.member.append(recorder.server_changed)
        on.gap.append(recorder.events_missed)
        on.shard.append(recorder.sync)
        recorder.on_news.append(autoscalers.reports.shortages_changed)
        pods = self._pods
        on.fresh.append(pods.enqueue_all)
        on.shard.append(pods.enqueue_all)
        on.enqueue_target.append(pods.target_changed)
        on.member.append(pods.server_changed)
        on.gap.append(pods.events_missed)
        on.drift.append(self._drift.enqueue)
        on.fresh.append(self._drift.enqueue)
        on.enqueue_target.append(self._drift.enqueue)
        if self._leadership:
            self._leadership.on_change.append(self._term_changed)

    async def run(self) -> None:
        """Runs until cancelled. If any part fails unexpectedly they all stop, so that none runs on a dead cache."""
        autoscalers, sets = self.autoscalers, self.sets
        queues = (autoscalers.queue, autoscalers.scale_downs.queue, autoscalers.retirer, sets.queue, self.pools)
        others = (self._cleanup, self._leftovers, self._pods, self._drift)
        reporters = (autoscalers.reports.reporter, sets.reporter, self.pools.reporter, self.recorder)
        try:
            with self._clock.running():
                self._term_changed()
                async with asyncio.TaskGroup() as tasks:
                    for part in (self.cluster, *queues, *others, *reporters):
                        tasks.create_task(part.run())
                    if self._leadership:
                        tasks.create_task(self._leadership.run(partial(self._may_lead, monotonic())))
        finally:
            autoscalers.callouts.close()
            sets.close()

    def _term_changed(self) -> None:
        self.autoscalers.enqueue_all()
        self.sets.enqueue_all()
        self._pods.term_changed()
        self._drift.enqueue()
        if self.autoscalers.ownership.term:
            self.autoscalers.hand_offs.look_for_leftovers()
            self.autoscalers.retirer.sweep()
            self._leftovers.search()

    def _may_lead(self, started: float) -> bool:
        """Whether to join the election: when all caches are synced, or after 30 s if the core ones are.

        One platform whose watch stays broken must not leave all the others without a leader. And once our CRDs
        have been deleted, the servers of the sets that went with them still need one.
        """
        if self.cluster.fresh or self.cluster.lacks_crds:
            return True
        return self.cluster.fresh_for(None) and monotonic() > started + _TIMEOUT_SECONDS

    def _log_if_synced(self) -> None:
        if self.cluster.fresh:
            log.info("Caches are synced")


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
            await manager.recorder.close()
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
