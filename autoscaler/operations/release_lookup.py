"""Finds the set or the Fleet that an operator means by a name, which may also be that of its autoscaler."""

from autoscaler.kube.client import Client
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import AUTOSCALERS, SETS, ObjectKey
from autoscaler.operations.fleet_release import StoredFleet, autoscalers_of
from autoscaler.operations.refusal import Refused
from autoscaler.operations.set_release import StoredSet
from autoscaler.platforms.agones import FLEETS
from autoscaler.reporting.conditions import find_condition
from autoscaler.state.records import autoscaler_record
from crds.fleetautoscaler import TargetId

StoredRelease = StoredSet | StoredFleet


async def find_release(client: Client, key: ObjectKey, *, fleet_only: bool = False) -> StoredRelease:
    """Tries a set, a Fleet and an autoscaler of that name, in this order. Raises ClusterError and Refused.

    A set comes first since it has the servers during a move, so only rights to sets are needed for one.
    """
    set_body = None if fleet_only else await get_if_there(client, SETS.path(*key))
    if set_body:
        found = await StoredSet.of(client, set_body)
        return await _successor(client, found) or found
    fleet_body = await get_if_there(client, FLEETS.path(*key))
    if fleet_body is None:
        return await _by_autoscaler(client, key, fleet_only=fleet_only)
    autoscalers = await autoscalers_of(client, TargetId.fleet(*key))
    if not autoscalers:
        raise Refused(
            f"the Fleet {key} has no autoscaler of fleetscale's, so nothing judges its releases. One that only advises "
            f"will do, and `fleetscale migrate --advise -n {key.namespace}` prints one for each of Agones's"
        )
    return StoredFleet(fleet_body, autoscalers[0])


async def _successor(client: Client, found: StoredSet) -> StoredFleet | None:
    """Returns the Fleet of the same name to which a set has handed everything back, if its releases are judged."""
    fleet = found.target.handing_back_to
    is_done = find_condition(found.status, "HandedBack").get("status") == "True"
    if not (fleet and is_done and fleet.name == found.target.id.name):
        return None
    body = await get_if_there(client, FLEETS.path(fleet.namespace, fleet.name))
    autoscalers = await autoscalers_of(client, fleet)
    return StoredFleet(body, autoscalers[0]) if body and autoscalers else None


async def _by_autoscaler(client: Client, key: ObjectKey, *, fleet_only: bool) -> StoredRelease:
    body = await get_if_there(client, AUTOSCALERS.path(*key))
    if body is None:
        kinds = "Fleet or autoscaler" if fleet_only else "GameServerSet, Fleet or autoscaler"
        raise Refused(f"{key} was not found: there is no {kinds} of that name")
    autoscaler = autoscaler_record(body)
    target = autoscaler.target
    if target is None:
        raise Refused(f"the autoscaler {key} is not valid: {autoscaler.error}")
    place = ObjectKey(target.namespace, target.name)
    if target == TargetId.fleet(*place):
        return StoredFleet(await client.get(FLEETS.path(*place)), autoscaler)
    if target == TargetId.our_set(*place) and not fleet_only:
        return await StoredSet.of(client, await client.get(SETS.path(*place)))
    wanted = "is no Fleet" if fleet_only else "is neither a set nor a Fleet, so fleetscale does not follow its releases"
    raise Refused(f"the autoscaler {key} sizes the {target}, which {wanted}")
