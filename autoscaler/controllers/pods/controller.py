"""Labels each pod that holds players or has an ops-state, and deletes each whose game has exited in a match."""

import asyncio
from typing import NamedTuple

from autoscaler.context import Context
from autoscaler.controllers.leftovers import SearchJob
from autoscaler.controllers.pods.budget_keeper import BudgetKeeper
from autoscaler.controllers.pods.targets import PodTargets, UseRules
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import servers_of
from autoscaler.state.events import Controller
from autoscaler.state.server_writer import ServerWriter, label_patch, place_of
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL, IN_USE_LABEL
from policies.model.changes import Change
from policies.model.pods_in_use import draining_label, exited_in_use, has_ended, needs_in_use_label
from policies.model.use import is_in_use
from policies.servers import Server


class _PodKey(NamedTuple):
    namespace: str
    name: str
    owner: TargetId

    def __str__(self) -> str:
        return f"Pod {self.namespace}/{self.name}"


def _key_of(owner: TargetId, server: Server) -> _PodKey:
    return _PodKey(owner.namespace, server.name, owner)


class PodController(Controller):
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._writer = ServerWriter(context.client, context.clock.now)
        self._targets = PodTargets(context)
        self._budgets = BudgetKeeper(context, self._targets, self._writer)
        self._queue = WorkQueue(self._reconcile, first_backoff=0.05, max_backoff=5)
        # What the pods of each target were last judged by.
        self._judged_by: dict[TargetId, object] = {}
        # Pods in use whose game this process saw exit, which is surer than times that are given in whole seconds.
        self._seen_to_exit: set[_PodKey] = set()
        self._next_change_is_late = False

    async def run(self) -> None:
        await asyncio.gather(self._queue.run(), self._budgets.run())

    def searches(self) -> list[SearchJob]:
        return [SearchJob("disruption budgets", [self._budgets.find_budgets])]

    def term_changed(self) -> None:
        self._check_all()

    def cache_synced(self) -> None:
        self._check_all()

    def shard_changed(self, key: ObjectKey) -> None:
        for target in self._targets.in_namespace(key.namespace):
            self.enqueue_target(target)

    def enqueue_target(self, target: TargetId) -> None:
        had_pods = target in self._targets.ids
        self._targets.update(target)
        if target in self._targets.ids:
            self._check_if_rules_changed(target)
        elif had_pods:
            self._judged_by.pop(target, None)
            self._seen_to_exit = {key for key in self._seen_to_exit if key.owner != target}
            self._budgets.target_left(target.namespace)

    def events_missed(self, target: TargetId) -> None:
        self._next_change_is_late = target in self._targets.ids

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        if target not in self._targets.ids:
            return
        is_late = self._next_change_is_late
        self._next_change_is_late = False
        rules = self._targets.rules(target)
        server = new or old
        if server and server.game.exit:
            key = _key_of(target, server)
            # In a gap, the match may have ended, and another begun after the restart.
            if is_late or not (old and new and rules and is_in_use(new, *rules)):
                self._seen_to_exit.discard(key)
            elif exited_in_use(old, new, *rules):
                self._seen_to_exit.add(key)
        if new and rules:
            self._check_pod(new, rules)

    def _check_all(self) -> None:
        self._budgets.enqueue_all()
        for target in self._targets.ids:
            self._check_pods_of(target)

    def _check_if_rules_changed(self, target: TargetId) -> None:
        """Each write of a target's status comes here too, and must not cost a check of every pod."""
        rules = self._targets.rules(target)
        basis = (self._targets.acts_on(target), rules and (rules.keys, rules.target.template))
        if self._judged_by.get(target) != basis:
            self._judged_by[target] = basis
            self._budgets.enqueue(target.namespace)
            self._check_pods_of(target)

    def _check_pods_of(self, target: TargetId) -> None:
        if rules := self._targets.rules(target):
            for server in self._cluster.server_index.members(target).live():
                self._check_pod(server, rules)

    def _check_pod(self, server: Server, rules: UseRules) -> None:
        """Queues a pod if it needs a write."""
        if self._has_ended(server, rules) or _has_wrong_use_label(server, rules) or _misleads_claims(server, rules):
            self._queue.add(_key_of(rules.target.id, server))

    def _has_ended(self, server: Server, rules: UseRules) -> bool:
        if server.game.exit is None:
            return False
        return has_ended(server, *rules, seen_to_exit=_key_of(rules.target.id, server) in self._seen_to_exit)

    async def _reconcile(self, key: _PodKey) -> None:
        server = self._cluster.server_index.members(key.owner).named(key.name)
        rules = self._targets.rules(key.owner)
        if server is None or not server.version or rules is None or not self._targets.acts_on(key.owner):
            return
        place = place_of(rules.target)
        if self._has_ended(server, rules):
            await self._writer.remove(place, server)
            self._targets.event(key.owner, "Removed", f"Removed {key.name}, its game has exited.")
        elif _has_wrong_use_label(server, rules):
            # The label goes on however busy the pod is, but comes off only if the pod is unchanged.
            if IN_USE_LABEL in server.labels:
                await self._writer.patch(place, server, label_patch(IN_USE_LABEL, None))
            else:
                await self._writer.set_label(place, server, IN_USE_LABEL, "true")
        elif _misleads_claims(server, rules):
            # This is conditional too, since a hand-off may have written the same label.
            await self._writer.patch(place, server, label_patch(DRAINING_LABEL, draining_label(server)))


def _has_wrong_use_label(server: Server, rules: UseRules) -> bool:
    return not server.dying and needs_in_use_label(server, *rules) != (IN_USE_LABEL in server.labels)


def _misleads_claims(server: Server, rules: UseRules) -> bool:
    """Whether a pod's draining label differs from its ops-state. Where we cordon, the cordon sees to that."""
    return not servers_of(rules.target).can_cordon and draining_label(server) != server.labels.get(DRAINING_LABEL)
