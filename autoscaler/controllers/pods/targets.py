"""Tracks the targets whose servers are plain pods: our sets of pods, and the Deployments and CloneSets we scale."""

from collections.abc import Collection
from typing import NamedTuple

from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.pod_children import CHILD_PODS
from autoscaler.platforms.registry import OUR_SET, WORKLOAD_PODS, platform_of, servers_of, unsupported
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from crds.fleetautoscaler import TargetId
from policies.servers import EVERY_KEY, Key
from policies.snapshot import Target


class Rules(NamedTuple):
    """Holds what it takes to tell whether one of a target's pods is occupied."""

    target: Target
    keys: Collection[Key]


class PodTargets:
    """Knows those of every shard. `sets` and `autoscalers` say which of them this process acts on, and report there."""

    def __init__(
        self, cluster: ClusterState, *, sets: tuple[Ownership, Reporter], autoscalers: tuple[Ownership, Reporter]
    ) -> None:
        self._cluster = cluster
        self._sets = sets
        self._autoscalers = autoscalers
        self.ids: set[TargetId] = set()

    @property
    def is_leading(self) -> bool:
        return bool(self._sets[0].term)

    def update(self, target: TargetId) -> bool:
        """Takes note of a change to a target or its autoscaler. Returns whether it has joined or left."""
        was_known = target in self.ids
        if self._has_pods(target):
            self.ids.add(target)
        else:
            self.ids.discard(target)
        return was_known != (target in self.ids)

    def _has_pods(self, target: TargetId) -> bool:
        if unsupported(target):
            return False
        if platform_of(target) is not OUR_SET:
            return platform_of(target).servers is WORKLOAD_PODS and self._cluster.acting_on(target) is not None
        record = self._cluster.target(target)
        if record is None:
            return False
        # A set's kind of server can't change, not even while its spec is invalid.
        return servers_of(record.target) is CHILD_PODS if record.target else target in self.ids

    def in_namespace(self, namespace: str) -> list[TargetId]:
        return [target for target in self.ids if target.namespace == namespace]

    def rules(self, target: TargetId) -> Rules | None:
        record = self._cluster.target(target)
        if record is None or record.target is None:
            return None
        autoscaler = self._cluster.acting_on(target)
        return Rules(record.target, autoscaler.protected if autoscaler else EVERY_KEY)

    def acts_on(self, target: TargetId) -> bool:
        """Whether this process is the one to write for a target, and knows enough to."""
        subject = self._subject(target)
        if subject is None or not self._cluster.fresh_for(target) or self._cluster.unavailable(target):
            return False
        key, ownership, _ = subject
        return ownership.acts_on(key)

    def event(self, target: TargetId, reason: str, message: str, *, warning: bool = False) -> None:
        if subject := self._subject(target):
            key, _, reporter = subject
            reporter.event(key, reason, message, warning=warning)

    def _subject(self, target: TargetId) -> tuple[ObjectKey, Ownership, Reporter] | None:
        """Returns the object of ours that answers for a target: the set itself, or a workload's autoscaler."""
        if target not in self.ids:
            return None
        if platform_of(target) is OUR_SET:
            return ObjectKey(target.namespace, target.name), *self._sets
        autoscaler = self._cluster.acting_on(target)
        return (autoscaler.key, *self._autoscalers) if autoscaler else None
