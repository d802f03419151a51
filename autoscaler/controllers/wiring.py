"""Builds the controllers that take servers out of service, for the manager."""

from typing import NamedTuple

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.confirm import Confirmer
from autoscaler.controllers.fleetautoscaler.scale_down import ScaleDowns
from autoscaler.controllers.gameserverset.controller import SetController
from autoscaler.controllers.gameserverset.deleted_sets import DeletedSetController
from autoscaler.controllers.handoff.cleanup import HandOffCleanup
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.controllers.leftovers import LeftoverSearch
from autoscaler.controllers.pods.controller import PodController
from autoscaler.controllers.retire.controller import RetireController
from autoscaler.controllers.retire.drift import DriftController
from autoscaler.state.events import Controller


class Parts(NamedTuple):
    controllers: list[Controller]
    hand_offs: HandOffs
    scale_downs: ScaleDowns
    retirer: RetireController
    confirmer: Confirmer
    sets: SetController


def build(context: Context) -> Parts:
    cleanup = HandOffCleanup(context)
    hand_offs = HandOffs(context, cleanup)
    scale_downs = ScaleDowns(context, hand_offs)
    sets = SetController(context)
    retirer = RetireController(context)
    deleted_sets = DeletedSetController(context)
    pods = PodController(context)
    controllers = [
        context.replicas,
        scale_downs,
        cleanup,
        sets,
        retirer,
        deleted_sets,
        pods,
        DriftController(context),
        LeftoverSearch(context, [cleanup, retirer, deleted_sets, pods]),
    ]
    return Parts(controllers, hand_offs, scale_downs, retirer, Confirmer(context), sets)
