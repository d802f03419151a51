"""Lists the functions that the cluster state calls when something changes. `autoscaler.manager` registers them."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from autoscaler.kube.resources import ObjectKey
from autoscaler.state.pool_records import Placeholder, PoolRecord
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from policies.model.changes import Change
from policies.servers import Server

log = logging.getLogger(__name__)


@dataclass
class Handlers:
    """Holds the handlers of each kind of change.

    A handler only records what it sees and enqueues work. The indexes are up to date when it is called.
    """

    # One of the caches can be trusted again.
    fresh: list[Callable[[], object]] = field(default_factory=list)
    autoscaler: list[Callable[[AutoscalerRecord | None, AutoscalerRecord | None], object]] = field(default_factory=list)
    target: list[Callable[[TargetRecord | None, TargetRecord | None], object]] = field(default_factory=list)
    # Something that a decision about this target depends on has changed, other than its servers.
    enqueue_target: list[Callable[[TargetId], object]] = field(default_factory=list)
    # One of its servers has changed, in this way.
    servers_of: list[Callable[[TargetId, Change], object]] = field(default_factory=list)
    # A server has changed, and not by our own write. The flag says that the change comes late.
    server: list[Callable[[Server, Server | None, bool], object]] = field(default_factory=list)
    # Any change to one of its servers, our own writes too. The old or the new is None if it has come or gone.
    member: list[Callable[[TargetId, Server | None, Server | None], object]] = field(default_factory=list)
    # A change to one of its servers comes late, so what was seen of it over time is incomplete.
    gap: list[Callable[[TargetId], object]] = field(default_factory=list)
    # An autoscaler, a set or a pool has joined or left this process's shard.
    shard: list[Callable[[ObjectKey], object]] = field(default_factory=list)
    # A node has started or stopped leaving.
    nodes: list[Callable[[], object]] = field(default_factory=list)
    # Any change to a node, or to which of them have drifted, or to a NodePool's budgets.
    drift: list[Callable[[], object]] = field(default_factory=list)
    pool: list[Callable[[PoolRecord | None, PoolRecord | None], object]] = field(default_factory=list)
    placeholder: list[Callable[[Placeholder | None, Placeholder | None], object]] = field(default_factory=list)
    # One of the handlers above has raised this error over a change to this target.
    error: list[Callable[[TargetId, Exception], object]] = field(default_factory=list)

    def notify(self, handlers: Iterable[Callable[..., object]], about: TargetId | None, *arguments: object) -> None:
        """Calls each handler. One that raises stops neither the others nor the watch."""
        for handler in handlers:
            try:
                handler(*arguments)
            except Exception as error:
                log.exception("Can't handle a change to %s", about or "the cluster")
                if about:
                    self.notify(self.error, None, about, error)
