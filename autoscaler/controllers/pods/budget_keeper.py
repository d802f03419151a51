"""Keeps the disruption budgets in each namespace that has a target of pods, and until its last match has ended."""

import asyncio

from autoscaler.controllers.pods.budgets import ensure_budgets, namespaces_with_budgets, remove_budgets_if_unused
from autoscaler.controllers.pods.labels import write_draining_label, write_in_use_label
from autoscaler.controllers.pods.targets import PodTargets
from autoscaler.kube.client import Client
from autoscaler.kube.clock import monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.registry import WORKLOAD_PODS
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from crds.labels import DRAINING_LABEL, IN_USE_LABEL
from policies.model.pods_in_use import OPS_STATES, needs_in_use_label
from policies.servers import EVERY_KEY

# Budgets are not watched, so one that somebody deletes is back within the longer of these.
_MIN_WAIT_SECONDS = 1.0
_MAX_WAIT_SECONDS = 30.0


class BudgetKeeper:
    def __init__(self, client: Client, cluster: ClusterState, reader: LiveReader, targets: PodTargets) -> None:
        self._client = client
        self._cluster = cluster
        self._reader = reader
        self._targets = targets
        self._namespaces = WorkQueue(self._reconcile, workers=8, first_backoff=0.2, max_backoff=_MAX_WAIT_SECONDS)
        self._searches = WorkQueue(self._search, workers=1, first_backoff=1, max_backoff=60)
        # Until the caches have synced once, a namespace only seems to have no target.
        self._has_synced = False
        # The namespaces in which a target that has gone may have left something, and since when.
        self._leftovers: dict[str, float] = {}

    async def run(self) -> None:
        await asyncio.gather(self._namespaces.run(), self._searches.run())

    def enqueue(self, namespace: str) -> None:
        self._namespaces.add(namespace)

    def enqueue_all(self) -> None:
        self._has_synced |= self._cluster.fresh_for(None)
        for namespace in {target.namespace for target in self._targets.ids} | self._leftovers.keys():
            self.enqueue(namespace)

    def target_left(self, namespace: str) -> None:
        self._leftovers[namespace] = monotonic()
        self.enqueue(namespace)

    def look_for_leftovers(self) -> None:
        """Queues a search for budgets, whose targets may have gone while no process was leading."""
        self._searches.add(self._cluster.namespace)

    async def _search(self, watched: str | None) -> None:
        try:
            for namespace in await namespaces_with_budgets(self._client, watched):
                self.target_left(namespace)
        except ApiError as error:
            if error.status != 403:  # No platform of pods is switched on.
                raise

    async def _reconcile(self, namespace: str) -> float | None:
        if not (self._targets.is_leading and self._has_synced):
            return None
        wait = await self._ensure(namespace)
        if namespace not in self._leftovers:
            return wait
        since = self._leftovers[namespace]
        if not await self._clear_leftovers(namespace):
            return min(max(_MIN_WAIT_SECONDS, (monotonic() - since) / 6), _MAX_WAIT_SECONDS)
        if self._leftovers[namespace] == since:
            del self._leftovers[namespace]
        return wait

    async def _ensure(self, namespace: str) -> float | None:
        ours = [target for target in self._targets.in_namespace(namespace) if self._targets.acts_on(target)]
        if not ours:
            self._note_refusal(namespace, "")
            return None
        try:
            await ensure_budgets(self._client, namespace)
        except ApiError as error:
            is_news = self._note_refusal(namespace, str(error))
            for target in ours if is_news else ():
                message = f"Its pods in use can be evicted, since their disruption budget can't be made: {error}"
                self._targets.event(target, "EvictionNotBlocked", message, warning=True)
            raise
        self._note_refusal(namespace, "")
        return _MAX_WAIT_SECONDS

    def _note_refusal(self, namespace: str, refusal: str) -> bool:
        """Has the status of the namespace's targets brought up to date. Returns whether anything has changed."""
        refusals = self._cluster.budget_refusals
        if refusals.get(namespace, "") == refusal:
            return False
        if refusal:
            refusals[namespace] = refusal
        else:
            del refusals[namespace]
        self._cluster.enqueue_target(set(self._targets.in_namespace(namespace)))
        return True

    async def _clear_leftovers(self, namespace: str) -> bool:
        """Returns whether nothing is left to clear."""
        try:
            await self._reopen_strays(namespace)
            has_labels = await self._unlabel_idle_strays(namespace)
            if self._targets.in_namespace(namespace):
                return not has_labels
            return await remove_budgets_if_unused(self._client, namespace) and not has_labels
        except ApiError as error:
            if error.status != 403:  # Its platform was never switched on, so nothing was made.
                raise
            return True

    async def _reopen_strays(self, namespace: str) -> None:
        """Takes the label for an ops-state off the pods of workloads that we have stopped scaling."""
        selector = f"{DRAINING_LABEL} in ({','.join(OPS_STATES)})"
        labelled = await self._reader.list_servers(WORKLOAD_PODS, namespace, selector)
        for server in labelled.everyone():
            if server.owner not in self._targets.ids:
                await write_draining_label(self._client, namespace, server, None)

    async def _unlabel_idle_strays(self, namespace: str) -> bool:
        """Takes our label off idle pods of workloads that we have stopped scaling. Returns whether others keep it."""
        labelled = await self._reader.list_servers(WORKLOAD_PODS, namespace, IN_USE_LABEL)
        any_kept = False
        for owner in filter(None, labelled.by_owner.keys() - self._targets.ids):
            live = await self._reader.target(owner)
            if live is None:
                continue
            for server in live.snapshot.members.live():
                if IN_USE_LABEL not in server.labels:
                    continue
                if needs_in_use_label(server, live.snapshot.target, EVERY_KEY):
                    any_kept = True
                else:
                    await write_in_use_label(self._client, namespace, server, wanted=False)
        return any_kept
