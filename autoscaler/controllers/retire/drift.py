"""Puts our taint on Karpenter's drifted nodes as `policies.retire.drift` plans it, and says when it can't."""

import logging
from collections.abc import Iterator, Mapping

import msgspec

from autoscaler.context import Context
from autoscaler.kube.conditional import patch_version
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import NODES, ApiError, ObjectKey, Outdated
from autoscaler.state.events import Controller
from autoscaler.state.expectations import cache_reaches
from crds.external.node import NO_SCHEDULE, Taint
from crds.fleetautoscaler import TargetId
from policies.model.leaving import NodeTrouble
from policies.retire.drift import follows_drift, plan_drift
from policies.servers import Server

log = logging.getLogger(__name__)
_KEY = "drifted nodes"
# Changes to nodes come in bursts, and share one pass.
_GATHER_SECONDS = 1.0
# Changes to servers bring no pass, so while there is anything to do there is one this often.
_POLL_SECONDS = 10.0

_CANNOT_SEE_NODES = NodeTrouble(
    "CannotSeeNodes", "leaveNodesWith does nothing, since nodes may not be read. Set the chart's readNodes to true."
)
_CANNOT_SEE_DRIFT = NodeTrouble(
    "CannotSeeDrift",
    "Servers stay on nodes that Karpenter calls drifted, since its NodeClaims and NodePools may not be read. "
    "The chart's readNodes grants that.",
)
_CANNOT_TAINT = NodeTrouble(
    "CannotTaintNodes",
    "Servers keep Karpenter from replacing drifted nodes, and can't be moved, since nodes may not be tainted. "
    "Set the chart's taintDriftedNodes to true.",
)
_NO_ROOM = NodeTrouble(
    "NoRoomToMove",
    "Drifted nodes were opened again, since new servers found no other node for 10 minutes. The next attempt comes "
    "an hour later. Check the NodePool's limits, and that its new nodes get Ready.",
)


class DriftController(Controller):
    """Makes one plan for all nodes, since a NodePool's budget spans targets."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._clock = context.clock
        self._autoscalers = context.autoscalers.ownership
        self._sets = context.sets.ownership
        self._queue = WorkQueue(self._reconcile)
        # The resourceVersion of our last write. A plan on an older cache could close more nodes than the budget allows.
        self._written = 0
        self._is_refused = False

    async def run(self) -> None:
        await self._queue.run()

    def term_changed(self) -> None:
        self.drift_changed()

    def cache_synced(self) -> None:
        self.drift_changed()

    def enqueue_target(self, target: TargetId) -> None:
        self.drift_changed()

    def drift_changed(self) -> None:
        self._queue.add_within(_KEY, _GATHER_SECONDS)

    async def _reconcile(self, _: str) -> float | None:
        cluster = self._cluster
        sees_our_taints = await self._wait_for_own_writes()
        if not (self._sets.term and cluster.fresh_for(None)):
            return None
        nodes = cluster.server_index.nodes
        if cluster.nodes.refusal:
            self._report(dict.fromkeys(nodes.named, _CANNOT_SEE_NODES))
            return None
        karpenter = (cluster.node_claims, cluster.node_pools)
        if nodes.has_karpenter and not all(cache.fresh for cache in karpenter):
            return None
        if not sees_our_taints:
            return _GATHER_SECONDS
        if any(cache.refusal and cache.refusal.status == 403 for cache in karpenter):
            pooled = {name for name, node in nodes.by_name.items() if node.pool}
            owners = {server.owner for server in self._servers() if server.owner and server.node in pooled}
            self._report(dict.fromkeys(owners, _CANNOT_SEE_DRIFT))
            return _POLL_SECONDS

        drifts = list(cluster.node_claims.records.values())
        budgets = {key.name: found for key, found in cluster.node_pools.records.items()}
        plan = plan_drift(nodes.by_name, drifts, budgets, self._servers() if drifts else (), self._clock.now())
        await self._write(plan.taints)
        troubles = dict.fromkeys(plan.without_room, _NO_ROOM)
        if self._is_refused:
            troubles |= dict.fromkeys(plan.affected, _CANNOT_TAINT)
        self._report(troubles)
        return _POLL_SECONDS if drifts or plan.taints else None

    async def _wait_for_own_writes(self) -> bool:
        if not self._written:
            return True
        return await cache_reaches(self._cluster.nodes.has_reached, self._written, timeout=_GATHER_SECONDS)

    def _servers(self) -> Iterator[Server]:
        index = self._cluster.server_index
        for target in filter(self._follows_drift, index.owners()):
            yield from index.members(target).live()

    def _follows_drift(self, target: TargetId) -> bool:
        record = self._cluster.target(target)
        acting = self._cluster.acting_on(target)
        if record is None or record.target is None or not self._cluster.fresh_for(target):
            return False
        if acting is None:
            return self._sets.covers(ObjectKey(target.namespace, target.name)) and follows_drift(record.target, None)
        return self._autoscalers.covers(acting.key) and follows_drift(record.target, acting.model)

    async def _write(self, taints: Mapping[str, Taint | None]) -> None:
        """Closes nodes last, so that the servers that this moves already avoid the nodes that wait."""
        closing = {name for name, taint in taints.items() if taint and taint.effect == NO_SCHEDULE}
        try:
            for name in sorted(taints, key=closing.__contains__):
                await self._set_taint(name, taints[name])
        except ApiError as error:
            if error.status != 403:
                raise
            if not self._is_refused:
                log.warning("Can't taint drifted nodes: %s", error)
            self._is_refused = True
        else:
            self._is_refused = False

    async def _set_taint(self, name: str, taint: Taint | None) -> None:
        node = self._cluster.nodes.records.get(ObjectKey("", name))
        if node is None:
            return
        # A patch replaces the whole list, so it is conditional: nobody else's taint may be lost or brought back.
        taints = list(node.with_drift_taint(taint).taints)
        patch = {"spec": {"taints": msgspec.to_builtins(taints) or None}}
        try:
            stored = await patch_version(self._client, NODES.path(None, name), node.version, patch)
        except Outdated:  # The next pass sees the node as it is now.
            return
        self._written = int(stored["metadata"]["resourceVersion"])
        log.info("Node %s %s", name, f"has drifted: tainted {taint.effect}" if taint else "is no longer to be emptied")

    def _report(self, troubles: Mapping[TargetId, NodeTrouble]) -> None:
        """Has status show these troubles, and no longer show any others."""
        nodes = self._cluster.server_index.nodes
        changed = nodes.troubles.items() ^ troubles.items()
        nodes.troubles = dict(troubles)
        self._cluster.enqueue_target({target for target, _ in changed})
