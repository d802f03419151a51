"""Ends a move that no set asks for any more. Servers stay on the side where they are, unless that side is going."""

from autoscaler.controllers.gameserverset.moves.fleet_sets import FleetSetsRound
from autoscaler.controllers.gameserverset.moves.live_fleet import list_fleet_sets, read_fleet
from autoscaler.controllers.gameserverset.moves.move import MoveMemory
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, ObjectKey
from autoscaler.platforms.fleet_sets import MOVING
from autoscaler.state.live_read import LiveReader
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL
from policies.rollout.fleet_sets import Purpose
from policies.snapshot import SetTarget


async def marked_sets(
    client: Client, namespace: str | None, set_name: str = "", *, may_be_refused: bool = True
) -> list[Json]:
    """Lists Agones's sets that a move has marked: that of one of our sets, or of any."""
    try:
        return await list_fleet_sets(client, namespace, f"{MOVING}={set_name}" if set_name else MOVING)
    except ApiError as error:
        if not (may_be_refused and error.status == 403):  # The chart gives no rights on a platform that is off.
            raise
        return []


async def withdraw(
    client: Client,
    reader: LiveReader,
    owners: OwnerWriter,
    key: ObjectKey,
    target: SetTarget | None,
    memory: MoveMemory,
    now: float,
) -> bool:
    """Does one round on each Fleet that the set has marked, and no longer names. Returns whether all are clean.

    `target` is None if the set has gone. Servers that have to be taken then get its label, and no controller.
    """
    marked = await marked_sets(client, *key)
    fleets = {body["metadata"]["labels"].get(FLEET_LABEL, "") for body in marked} - {""}
    if target:
        fleets.discard(target.spec.fleet)
    are_done = []
    for name in sorted(fleets):
        namespace = await owners.namespace_reference(key.namespace)
        live = await read_fleet(client, reader, TargetId.fleet(key.namespace, name))
        synced = await FleetSetsRound(client, owners, live, key.name, target, namespace, memory, now).sync(Purpose.NONE)
        are_done.append(synced.is_done)
    return all(are_done)
