"""Builds the controllers that take servers out of service, for the manager."""

from collections.abc import Callable
from typing import Any, NamedTuple

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.gameserverset.controller import SetController
from autoscaler.controllers.gameserverset.leftovers import LeftoverController
from autoscaler.controllers.handoff.cleanup import Cleanup
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.controllers.handoff.fences import Fences
from autoscaler.controllers.pods.controller import PodController
from autoscaler.controllers.pods.targets import PodTargets
from autoscaler.controllers.retire.controller import RetireController
from autoscaler.controllers.retire.drift import DriftController
from autoscaler.controllers.retire.writer import CordonWriter
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.cluster import ClusterState
from autoscaler.state.events import Controller
from autoscaler.state.records import AutoscalerRecord


def _adapter(**methods: Callable[..., object]) -> Controller:
    """Makes a Controller of a part that is not one yet."""
    bound = {name: lambda _, *arguments, call=method: call(*arguments) for name, method in methods.items()}
    if "queues" in methods:
        bound["queues"] = property(bound["queues"])  # type: ignore[assignment]
    controller: Controller = type("Adapter", (Controller,), bound)()
    return controller


class _PendingByKey:
    """Lets ScaleDowns keep its pending work in the autoscalers' states."""

    def __init__(self, cluster: ClusterState) -> None:
        self._states = cluster.states

    def get(self, key: ObjectKey) -> object:
        state = self._states.get(key)
        return state.scale_down if state else None

    def setdefault(self, key: ObjectKey, pending: Any) -> None:
        self._states[key].scale_down = self._states[key].scale_down or pending

    def pop(self, key: ObjectKey, _: None = None) -> None:
        if state := self._states.get(key):
            state.scale_down = None

    __delitem__ = pop


class Parts(NamedTuple):
    controllers: list[Controller]
    hand_offs: HandOffs
    scale_downs: ScaleDowns
    retirer: RetireController
    confirmer: Confirmer
    sets: SetController


def build(context: Context) -> Parts:
    client, cluster, clock, reader = context.client, context.cluster, context.clock, context.reader
    ownership, set_ownership = context.autoscalers.ownership, context.sets.ownership
    recommender = Recommender(context)
    confirmer = Confirmer(cluster, reader, recommender, clock)
    fences = Fences(client)
    cleanup = Cleanup(client, cluster, reader, fences, ownership)
    hand_offs = HandOffs(reader, context.replicas, fences, cleanup)
    retirer = RetireController(
        cluster, clock, recommender, confirmer, reader, CordonWriter(client), context.autoscalers, context.sets
    )
    reports = AutoscalerReports(context)
    scale_downs: Any = ScaleDowns(cluster, ownership, recommender, context.callouts, confirmer, hand_offs, reports)
    scale_downs._pending = _PendingByKey(cluster)
    scale_downs.start = lambda state: ScaleDowns.start(scale_downs, state.record)
    sets = SetController(
        client, cluster, set_ownership, clock, recommender, reader, context.sets.reporter, context.caller_for
    )
    leftovers = LeftoverController(client, cluster, reader, set_ownership, clock)
    pod_targets = PodTargets(cluster, sets=context.sets, autoscalers=context.autoscalers)
    pods = PodController(client, cluster, reader, pod_targets)
    drift = DriftController(client, cluster, clock, autoscalers=ownership, sets=set_ownership)

    def autoscaler_changed(old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and old.target and old.claim and not (new and new.claim and new.target == old.target):
            hand_offs.autoscaler_left(old.target)

    def term_changed() -> None:
        if ownership.term:
            hand_offs.look_for_leftovers()
            retirer.sweep()
            leftovers.search()

    controllers = [
        _adapter(target_changed=context.replicas.target_changed),
        _adapter(run=scale_downs.queue.run, queues=lambda: {"scale-downs": scale_downs.queue}),
        _adapter(run=cleanup.run, autoscaler_changed=autoscaler_changed, term_changed=term_changed),
        _adapter(
            run=sets.queue.run,
            close=sets.close,
            queues=lambda: {"sets": sets.queue},
            term_changed=sets.enqueue_all,
            cache_synced=sets.enqueue_all,
            leaving_nodes_changed=sets.enqueue_all,
            target_changed=sets.target_changed,
            enqueue_target=sets.enqueue_target,
            server_observed=sets.server_changed,
            server_changed=lambda target, _old, _new, change: sets.servers_changed(target, change),
            shard_changed=sets.queue.add,
            handler_failed=sets.handler_failed,
        ),
        _adapter(
            run=retirer.run,
            queues=lambda: {"cordons": retirer.queue},
            samples=lambda: [
                ("fleetscale_cordon_writes_total", (action.lower(),), retirer.writes[action])
                for action in ("Cordoned", "Uncordoned", "Removed")
            ],
            autoscaler_changed=retirer.autoscaler_changed,
            enqueue_target=retirer.enqueue_target,
            server_changed=lambda target, _old, _new, change: retirer.servers_changed(target, change),
        ),
        _adapter(run=leftovers.run, target_changed=leftovers.target_changed),
        _adapter(
            run=pods.run,
            term_changed=pods.term_changed,
            cache_synced=pods.enqueue_all,
            shard_changed=pods.enqueue_all,
            enqueue_target=pods.target_changed,
            server_changed=lambda target, old, new, _: pods.server_changed(target, old, new),
            events_missed=pods.events_missed,
        ),
        _adapter(
            run=drift.run,
            term_changed=drift.enqueue,
            cache_synced=drift.enqueue,
            drift_changed=drift.enqueue,
            enqueue_target=drift.enqueue,
        ),
    ]
    return Parts(controllers, hand_offs, scale_downs, retirer, confirmer, sets)
