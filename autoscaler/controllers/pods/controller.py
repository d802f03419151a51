"""Labels each pod that holds players or has an ops-state, and deletes each whose game has exited in a match."""

import asyncio
from typing import NamedTuple

from autoscaler.controllers.pods.budget_keeper import BudgetKeeper
from autoscaler.controllers.pods.labels import write_draining_label, write_in_use_label
from autoscaler.controllers.pods.targets import PodTargets, Rules
from autoscaler.kube.client import Client
from autoscaler.kube.conditional import delete_version
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import PODS, ObjectKey
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL, IN_USE_LABEL
from policies.model.pods_in_use import draining_label, exited_in_use, has_ended, is_in_use, needs_in_use_label
from policies.servers import Server
from policies.snapshot import Workload


class _PodKey(NamedTuple):
    namespace: str
    name: str
    owner: TargetId

    def __str__(self) -> str:
        return f"Pod {self.namespace}/{self.name}"


class PodController:
    def __init__(self, client: Client, cluster: ClusterState, reader: LiveReader, targets: PodTargets) -> None:
        self._client = client
        self._cluster = cluster
        self._targets = targets
        self._budgets = BudgetKeeper(client, cluster, reader, targets)
        self._queue = WorkQueue(self._reconcile, first_backoff=0.05, max_backoff=5)
        # What the pods of each target were last judged by.
        self._judged_by: dict[TargetId, object] = {}
        # Pods in use whose game this process saw exit, which is surer than times that are given in whole seconds.
        self._seen_to_exit: set[_PodKey] = set()
        self._next_change_is_late = False

    async def run(self) -> None:
        await asyncio.gather(self._queue.run(), self._budgets.run())

    def term_changed(self) -> None:
        self.enqueue_all()
        if self._targets.is_leading:
            self._budgets.look_for_leftovers()

    def enqueue_all(self, changed_shard: ObjectKey | None = None) -> None:
        """Looks at every target again, or only at those that an object's change of shard may have made ours."""
        if changed_shard:
            for target in self._targets.in_namespace(changed_shard.namespace):
                self.target_changed(target)
            return
        self._budgets.enqueue_all()
        for target in self._targets.ids:
            self._check_pods_of(target)

    def target_changed(self, target: TargetId) -> None:
        has_joined_or_left = self._targets.update(target)
        if target not in self._targets.ids:
            if has_joined_or_left:
                self._judged_by.pop(target, None)
                self._seen_to_exit = {key for key in self._seen_to_exit if key.owner != target}
                self._budgets.target_left(target.namespace)
            return
        # Each write of a target's status comes here too, and must not cost a look at every pod.
        rules = self._targets.rules(target)
        basis = (self._targets.acts_on(target), rules and (rules.keys, rules.target.template))
        if self._judged_by.get(target) != basis:
            self._judged_by[target] = basis
            self._budgets.enqueue(target.namespace)
            self._check_pods_of(target)

    def events_missed(self, target: TargetId) -> None:
        self._next_change_is_late = target in self._targets.ids

    def server_changed(self, owner: TargetId, old: Server | None, new: Server | None) -> None:
        if owner not in self._targets.ids:
            return
        is_late = self._next_change_is_late
        self._next_change_is_late = False
        server, rules = new or old, self._targets.rules(owner)
        if server is None:
            return
        if server.child.game_exit:
            key = _PodKey(owner.namespace, server.name, owner)
            # In a gap, the match may have ended, and another begun after the restart.
            if is_late or not (old and new and rules and is_in_use(new, *rules)):
                self._seen_to_exit.discard(key)
            elif exited_in_use(old, new, *rules):
                self._seen_to_exit.add(key)
        if new and rules:
            self._check(owner, new, rules)

    def _check_pods_of(self, target: TargetId) -> None:
        if rules := self._targets.rules(target):
            for server in self._cluster.server_index.members(target).live():
                self._check(target, server, rules)

    def _check(self, owner: TargetId, server: Server, rules: Rules) -> None:
        if self._has_ended(owner, server, rules) or _has_wrong_label(server, rules) or _misleads_claims(server, rules):
            self._queue.add(_PodKey(owner.namespace, server.name, owner))

    def _has_ended(self, owner: TargetId, server: Server, rules: Rules) -> bool:
        if server.child.game_exit is None:
            return False
        seen = _PodKey(owner.namespace, server.name, owner) in self._seen_to_exit
        return has_ended(server, *rules, seen_to_exit=seen)

    async def _reconcile(self, key: _PodKey) -> None:
        server = self._cluster.server_index.members(key.owner).named(key.name)
        rules = self._targets.rules(key.owner)
        if server is None or not server.version or rules is None or not self._targets.acts_on(key.owner):
            return
        if self._has_ended(key.owner, server, rules):
            await delete_version(self._client, PODS.path(key.namespace, key.name), str(server.version))
            self._targets.event(key.owner, "Removed", f"Removed {key.name}, its game has exited.")
        elif _has_wrong_label(server, rules):
            await write_in_use_label(self._client, key.namespace, server, wanted=IN_USE_LABEL not in server.labels)
        elif _misleads_claims(server, rules):
            await write_draining_label(self._client, key.namespace, server, draining_label(server))


def _has_wrong_label(server: Server, rules: Rules) -> bool:
    return not server.dying and needs_in_use_label(server, *rules) != (IN_USE_LABEL in server.labels)


def _misleads_claims(server: Server, rules: Rules) -> bool:
    """Only a workload's pod can, since our set cordons its own."""
    return isinstance(rules.target, Workload) and draining_label(server) != server.labels.get(DRAINING_LABEL)
