"""Tracks the targets whose servers are plain pods: our sets of pods, and the Deployments and CloneSets we scale."""

from collections.abc import Collection
from typing import NamedTuple

from autoscaler.context import Context, OwnKind
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import find_platform, is_managed_by_us, servers_of
from crds.fleetautoscaler import TargetId
from policies.servers import EVERY_KEY, Key
from policies.targets import Target


class UseRules(NamedTuple):
    """Holds what it takes to tell whether one of a target's pods is occupied."""

    target: Target
    keys: Collection[Key]


class PodTargets:
    """Knows the targets of every shard, and which of them this process acts on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._cluster = context.cluster
        self.ids: set[TargetId] = set()

    def update(self, target: TargetId) -> None:
        """Takes note of a change to a target or its autoscaler."""
        if self._has_pods(target):
            self.ids.add(target)
        else:
            self.ids.discard(target)

    def _has_pods(self, target: TargetId) -> bool:
        platform = find_platform(target)
        if platform is None:
            return False
        if not platform.is_managed_by_us:
            return platform.servers.are_plain_pods and self._cluster.acting_on(target) is not None
        record = self._cluster.target(target)
        if record is None:
            return False
        # A set's kind of server can't change, not even while its spec is invalid.
        return servers_of(record.target).are_plain_pods if record.target else target in self.ids

    def in_namespace(self, namespace: str) -> list[TargetId]:
        return [target for target in self.ids if target.namespace == namespace]

    def rules(self, target: TargetId) -> UseRules | None:
        record = self._cluster.target(target)
        if record is None or record.target is None:
            return None
        autoscaler = self._cluster.acting_on(target)
        return UseRules(record.target, autoscaler.protected if autoscaler else EVERY_KEY)

    def acts_on(self, target: TargetId) -> bool:
        """Whether this process is the one to write for a target, and knows enough to."""
        subject = self._subject(target)
        if subject is None or not self._cluster.fresh_for(target) or self._cluster.unavailable(target):
            return False
        kind, key = subject
        return kind.ownership.acts_on(key)

    def event(self, target: TargetId, reason: str, message: str, *, warning: bool = False) -> None:
        if subject := self._subject(target):
            kind, key = subject
            kind.reporter.event(key, reason, message, warning=warning)

    def _subject(self, target: TargetId) -> tuple[OwnKind, ObjectKey] | None:
        """Returns the object of ours that answers for a target: the set itself, or a workload's autoscaler."""
        if target not in self.ids:
            return None
        if is_managed_by_us(target):
            return self._context.sets, ObjectKey(target.namespace, target.name)
        autoscaler = self._cluster.acting_on(target)
        return (self._context.autoscalers, autoscaler.key) if autoscaler else None
