"""Keeps the disruption budgets in each namespace that has a target of pods, and until its last match has ended.

It also takes our labels off the strays: the pods of a workload that we have stopped scaling.
"""

from autoscaler.context import Context
from autoscaler.controllers.pods.budgets import ensure_budgets, namespaces_with_budgets, remove_budgets_if_unused
from autoscaler.controllers.pods.targets import PodTargets
from autoscaler.kube.clock import monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from autoscaler.platforms.registry import WORKLOAD_PODS
from autoscaler.state.server_writer import Place, ServerWriter, label_patch
from crds.labels import DRAINING_LABEL, IN_USE_LABEL
from policies.model.pods_in_use import OPS_STATES, needs_in_use_label
from policies.servers import EVERY_KEY

_MIN_WAIT_SECONDS = 1.0
# Budgets are not watched, so one that somebody deletes is back within this.
_MAX_WAIT_SECONDS = 30.0


class BudgetKeeper:
    def __init__(self, context: Context, targets: PodTargets, writer: ServerWriter) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._reader = context.reader
        self._ownership = context.sets.ownership
        self._targets = targets
        self._writer = writer
        self._queue = WorkQueue(self._reconcile, workers=8, first_backoff=0.2, max_backoff=_MAX_WAIT_SECONDS)
        # Until the caches have synced once, a namespace only seems to have no target.
        self._has_synced = False
        # The namespaces in which a target that has gone may have left something, and since when.
        self._leftovers: dict[str, float] = {}

    async def run(self) -> None:
        await self._queue.run()

    def enqueue(self, namespace: str) -> None:
        self._queue.add(namespace)

    def enqueue_all(self) -> None:
        self._has_synced |= self._cluster.fresh_for(None)
        for namespace in {target.namespace for target in self._targets.ids} | self._leftovers.keys():
            self.enqueue(namespace)

    def target_left(self, namespace: str) -> None:
        self._leftovers[namespace] = monotonic()
        self.enqueue(namespace)

    async def find_budgets(self) -> None:
        """Queues each namespace that has budgets, since its targets may have gone."""
        for namespace in await namespaces_with_budgets(self._client, self._cluster.namespace):
            self.target_left(namespace)

    async def _reconcile(self, namespace: str) -> float | None:
        if not (self._ownership.term and self._has_synced):
            return None
        wait = await self._ensure(namespace)
        if namespace not in self._leftovers:
            return wait
        since = self._leftovers[namespace]
        if not await self._clear_leftovers(namespace):
            age = monotonic() - since
            return min(max(_MIN_WAIT_SECONDS, age / 6), _MAX_WAIT_SECONDS)
        if self._leftovers[namespace] == since:  # No other target has left meanwhile.
            del self._leftovers[namespace]
        return wait

    async def _ensure(self, namespace: str) -> float | None:
        """Makes the budgets if a target of ours needs them. Returns the seconds until they are to be checked again."""
        ours = [target for target in self._targets.in_namespace(namespace) if self._targets.acts_on(target)]
        if not ours:
            self._note_refusal(namespace, "")
            return None
        try:
            await ensure_budgets(self._client, namespace)
        except ApiError as error:
            if self._note_refusal(namespace, str(error)):
                message = f"Its pods in use can be evicted, since their disruption budget can't be made: {error}"
                for target in ours:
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
        place = Place(WORKLOAD_PODS, namespace)
        try:
            await self._reopen_strays(place)
            has_labels = await self._unlabel_idle_strays(place)
            if self._targets.in_namespace(namespace):
                return not has_labels
            are_budgets_gone = await remove_budgets_if_unused(self._client, namespace)
            return are_budgets_gone and not has_labels
        except ApiError as error:
            if error.status != 403:  # Its platform was never switched on, so nothing was made.
                raise
            return True

    async def _reopen_strays(self, place: Place) -> None:
        """Takes off the draining label that stands for an ops-state."""
        selector = f"{DRAINING_LABEL} in ({','.join(OPS_STATES)})"
        labelled = await self._reader.list_servers(*place, selector)
        for server in labelled.everyone():
            if server.owner not in self._targets.ids:
                await self._writer.patch(place, server, label_patch(DRAINING_LABEL, None))

    async def _unlabel_idle_strays(self, place: Place) -> bool:
        """Takes the in-use label off those that are idle. Returns whether others keep it."""
        labelled = await self._reader.list_servers(*place, IN_USE_LABEL)
        is_any_kept = False
        for owner in filter(None, labelled.by_owner.keys() - self._targets.ids):
            live = await self._reader.target(owner)
            if live is None:
                continue
            for server in live.snapshot.members.live():
                if IN_USE_LABEL not in server.labels:
                    continue
                if needs_in_use_label(server, live.snapshot.target, EVERY_KEY):
                    is_any_kept = True
                else:
                    await self._writer.patch(place, server, label_patch(IN_USE_LABEL, None))
        return is_any_kept
