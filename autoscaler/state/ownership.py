"""Which objects this process acts on just now: those of its shard, while it leads."""

from collections.abc import Callable

from autoscaler.kube.lease import Leadership
from autoscaler.kube.resources import ObjectKey, Resource
from autoscaler.state.cluster import ClusterState


class Ownership:
    """For the objects of one kind. Without a `leadership`, the process always leads."""

    def __init__(self, cluster: ClusterState, resource: Resource, leadership: Leadership | None) -> None:
        self._cluster = cluster
        self._resource = resource
        self._leadership = leadership
        self._taken_in: dict[ObjectKey, int] = {}

    @property
    def term(self) -> int:
        return self._leadership.term if self._leadership else 1

    def on_change(self, wake: Callable[[ObjectKey], object], wake_all: Callable[[], object]) -> None:
        self._cluster.on_shard.append(wake)
        if self._leadership:
            self._leadership.on_change.append(wake_all)

    def covers(self, key: ObjectKey) -> bool:
        return self._cluster.in_shard(self._resource, key)

    def acts_on(self, key: ObjectKey) -> bool:
        return bool(self.term) and self.covers(key)

    def acquire(self, key: ObjectKey) -> bool:
        """True once, each time that an object becomes ours. What we remember of it may be out of date."""
        news = self._taken_in.get(key) != self.term
        self._taken_in[key] = self.term
        return news

    def drop(self, key: ObjectKey) -> None:
        self._taken_in.pop(key, None)
