"""Ends a move that no set asks for any more. Servers stay on the side where they are, unless that side is going."""

from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi, namespace_reference
from autoscaler.controllers.gameserverset.moves.fleet_sets import FleetSetsRound, MovingSet
from autoscaler.controllers.gameserverset.moves.memory import FleetSetsMemory
from autoscaler.controllers.gameserverset.revisions import list_revisions
from autoscaler.kube.client import Json
from autoscaler.kube.resources import ApiError, ObjectKey
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL
from policies.rollout.fleet_sets import Purpose
from policies.targets import SetTarget


async def withdraw(
    api: FleetApi, key: ObjectKey, target: SetTarget | None, memory: FleetSetsMemory, now: float
) -> bool:
    """Does one round on each Fleet that the set has marked, and no longer names. Returns whether all are clean.

    `target` is None if the set has gone.
    """
    try:
        marked = await api.marked_sets(*key)
    except ApiError as error:
        if error.status != 403:  # The chart gives no rights on a platform that is off.
            raise
        return True
    fleets = {body["metadata"]["labels"].get(FLEET_LABEL, "") for body in marked} - {""}
    if target:
        fleets.discard(target.spec.fleet)
    templates = await _templates(api, key, target) if fleets and target else {}
    are_clean = True
    for name in sorted(fleets):
        ours = MovingSet(key.name, target, await namespace_reference(api.client, key.namespace), templates)
        live = await api.read(TargetId.fleet(key.namespace, name))
        synced = await FleetSetsRound(api, live, ours, memory, now).sync(Purpose.NONE)
        are_clean &= synced.is_done
    return are_clean


async def _templates(api: FleetApi, key: ObjectKey, target: SetTarget) -> dict[str, Json]:
    """Returns the set's templates by revision, the present one last."""
    stored = await list_revisions(api.client, *key)
    earlier = {revision.hash: revision.template for revision in stored if revision.hash != target.revision}
    return earlier | {target.revision: target.spec.template.content}
