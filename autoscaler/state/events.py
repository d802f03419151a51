"""Defines the events of the cluster state, the base of every controller, and the dispatch between the two."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import isfunction
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.demand_records import DemandRecord
from autoscaler.state.pool_records import Placeholder, PoolRecord
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from crds.fleetdemand import FleetDemand
from policies.model.changes import Change
from policies.servers import Server

if TYPE_CHECKING:
    from autoscaler.state.autoscalers import AutoscalerState

log = logging.getLogger(__name__)
P = ParamSpec("P")


class EventHandler:
    """Has one method for each event. A subclass is sent only the events whose methods it overrides.

    When a handler is called, the caches, the indexes and each autoscaler's state already show the change. It may take
    notes and enqueue work. It makes no request, and does not rely on another controller's having seen the event.
    """

    def term_changed(self) -> None:
        """This process has started, or has begun or ceased to lead."""

    def cache_synced(self) -> None:
        """One of the caches can be trusted again."""

    def shard_changed(self, key: ObjectKey) -> None:
        """An autoscaler, a set or a pool has joined or left this process's shard."""

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        """An autoscaler was created, changed or deleted. A change to status alone is no event."""

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        """A target was created, changed or deleted."""

    def enqueue_target(self, target: TargetId) -> None:
        """Something that a decision about this target depends on has changed, other than its servers."""

    def events_missed(self, target: TargetId) -> None:
        """The next change to one of this target's servers comes late, so what was seen over time is incomplete."""

    def server_observed(self, old: Server, new: Server | None, late: bool) -> None:
        """The watch shows that a known server has changed or gone, not by our write. `server_changed` follows."""

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        """A server has changed, perhaps by our write. `old` is None if it has joined this target, `new` if it left."""

    def leaving_nodes_changed(self) -> None:
        """A node has started or stopped leaving."""

    def drift_changed(self) -> None:
        """A node, the list of drifted nodes or a NodePool's budgets have changed."""

    def pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        """A FleetPool was created, changed or deleted."""

    def placeholder_changed(self, old: Placeholder | None, new: Placeholder | None) -> None:
        """One of a pool's placeholder pods was created, changed or deleted."""

    def demand_written(self, record: DemandRecord) -> None:
        """A FleetDemand was created or changed, whether or not it counts. A change to status alone is no event."""

    def demand_changed(self, state: "AutoscalerState", name: str, demand: FleetDemand | None) -> None:
        """The FleetDemand of this name counts for the autoscaler and is new or changed, or with None counts no more.

        A new state is sent each one that exists already. A change to status alone is no event.
        """

    def shortages_changed(self, record: AutoscalerRecord) -> None:
        """The recorder has news for this autoscaler's status."""

    def handler_failed(self, target: TargetId, error: Exception) -> None:
        """A handler has raised this error over an event about this target."""


class Controller(EventHandler):
    """An entry in the manager's list: it handles events, and does its work in `run`."""

    async def run(self) -> None:
        """Works until cancelled. If it raises, the whole process stops."""

    def close(self) -> None:
        """Frees what it holds, once every controller has stopped."""

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        """The queues to show in the metrics, by name."""
        return {}

    def samples(self) -> Iterable[tuple[str, tuple[str, ...], float]]:
        """Returns its own metrics, each as the series's name, the labels' values and the value."""
        return ()


class Dispatcher:
    """Sends each event to those who handle it. The others cost nothing, since the lists are made in advance."""

    def __init__(self) -> None:
        self._handlers: dict[object, list[Callable[..., None]]] = {}
        self.set_handlers([])

    def set_handlers(self, handlers: Sequence[EventHandler]) -> None:
        for name, event in vars(EventHandler).items():
            if isfunction(event):
                methods = (getattr(handler, name) for handler in handlers)
                self._handlers[event] = [method for method in methods if method.__func__ is not event]

    def send(
        self, event: Callable[Concatenate[EventHandler, P], None], about: TargetId | None, *args: P.args, **_: P.kwargs
    ) -> None:
        """Calls each handler of `event`, a method of EventHandler, with the positional arguments.

        One that raises stops neither the others nor the watch. Its error is reported on the target that it is `about`.
        """
        for handler in self._handlers[event]:
            try:
                handler(*args)
            except Exception as error:
                log.exception("Can't handle a change to %s", about or "the cluster")
                if about:
                    self.send(EventHandler.handler_failed, None, about, error)
