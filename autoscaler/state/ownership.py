"""Tracks which objects this process acts on: those of its shard, while it leads."""

from autoscaler.kube.lease import Leadership
from autoscaler.kube.resources import ObjectKey, Resource
from autoscaler.state.cluster import ClusterState


class Ownership:
    """Tracks the objects of one kind. Without a `leadership`, the process always leads."""

    def __init__(self, cluster: ClusterState, resource: Resource, leadership: Leadership | None) -> None:
        self._cluster = cluster
        self._resource = resource
        self._leadership = leadership
        self._acquired_in_term: dict[ObjectKey, int] = {}

    @property
    def term(self) -> int:
        """The number of the current leadership term, or 0 on a standby."""
        return self._leadership.term if self._leadership else 1

    def covers(self, key: ObjectKey) -> bool:
        """Whether the object is in this process's shard, even on a standby."""
        return self._cluster.in_shard(self._resource, key)

    def acts_on(self, key: ObjectKey) -> bool:
        return bool(self.term) and self.covers(key)

    def acquire(self, key: ObjectKey) -> bool:
        """Takes an object over. Returns whether it has just become ours, so that what we remember of it may be old."""
        is_new = self._acquired_in_term.get(key) != self.term
        self._acquired_in_term[key] = self.term
        return is_new

    def release(self, key: ObjectKey) -> None:
        self._acquired_in_term.pop(key, None)
