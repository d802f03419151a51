"""Gives a set's servers to a Fleet. The stage is the reason of the condition, and any stage can be done again.

1. The Fleet becomes a second owner of the servers. From then on, deleting the set ends no match.
2. It gets the servers in use, and the size to start its own spare ones. The set keeps its spare servers meanwhile.
3. Once the Fleet's are Ready, the set starts no more, and hands over those that were allocated in between.
4. It removes its idle servers last, since each hand-over can cost the Fleet a Ready one.
"""

from autoscaler.controllers.gameserverset.moves.mover import LiveFleet, Move, MoveMemory, Mover, fleet_of
from autoscaler.kube.client import Json
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.owners import agones_reference, hand_back_patch
from autoscaler.reporting.conditions import Status, condition, find_condition
from crds.conditions import Condition
from policies.rollout.moving import fleet_can_take, fleet_is_filled, to_hand_back
from policies.rollout.templates import closest_template, template_digest
from policies.servers import Server
from policies.snapshot import SetTarget
from policies.wording import counted, listed

_ROUND_SECONDS = 1.0


def _handed_back(holds: bool, reason: str, message: str) -> Condition:
    return condition("HandedBack", holds, reason, message)


async def hand_back(mover: Mover, target: SetTarget, status: Status, memory: MoveMemory, now: float) -> Move:
    """Carries out one round."""
    cluster, fleet = mover.cluster, fleet_of(target)
    stage, record = find_condition(status, "HandedBack").get("reason"), cluster.target(fleet)
    done = _handed_back(True, "HandedBack", f"Fleet {fleet.name} has every server, and the set can be deleted.")
    if record and stage == "HandedBack" and not cluster.snapshot(target).members.size:
        return Move(done, spare=0)
    live = await mover.read_fleet(fleet) if record else LiveFleet(None, [])
    owner = _active_set(live)
    if (body := live.body) is None or owner is None:
        message = f"There is no Fleet {fleet.name} with a GameServerSet yet, so the set goes on serving."
        return Move(_handed_back(False, "WaitingForFleet", message), again=_ROUND_SECONDS if record else None)

    async def give(servers: list[Server]) -> None:
        await mover.hand_over(target, servers, lambda _, metadata: hand_back_patch(metadata, owner, fleet.name))

    ours, gave = cluster.snapshot(target).members, list[Server]()
    await mover.protect(target, ours.live(), agones_reference("Fleet", fleet.name, body["metadata"]["uid"]), memory)
    if stage not in ("HandingBack", "HandedBack"):
        spare = status.get("spareWhileMoving", len(ours.deletable))
        if stage != "FillingFleet":
            await give(to_hand_back(ours))
            live = await mover.read_fleet(fleet)
        theirs = cluster.server_index.members(fleet)
        # After the first time, the size is its autoscaler's to set.
        may_size = stage != "FillingFleet" or not cluster.claims_on(fleet)
        if live.body and may_size and live.replicas < len(theirs.pinned) + spare:
            await mover.scale(FLEETS, live.body, len(theirs.pinned) + spare)
        # It is not cleared once the Fleet is filled: the pass may be put off before it has stored the next stage.
        if memory.filling_since is None or stage != "FillingFleet":
            memory.filling_since = now
        # Just after the hand-over, Agones has yet to remove the Ready servers that it no longer has room for.
        waited = now - memory.filling_since
        if waited < _ROUND_SECONDS or not fleet_is_filled(theirs, live.replicas, spare, waited):
            message = f"The set keeps {counted(spare, 'spare server')} until Fleet {fleet.name} has its own."
            return Move(_handed_back(False, "FillingFleet", message), spare, again=_ROUND_SECONDS)
    elif gave := to_hand_back(ours)[: fleet_can_take(cluster.server_index.members(fleet), live.replicas)]:
        await mover.scale(FLEETS, body, live.replicas + len(gave))
        await give(gave)
    ours, theirs = cluster.snapshot(target).members, cluster.server_index.members(fleet)
    if names := sorted(each.name for each in ours.live()):
        is_settled = not (gave or to_hand_back(ours)) and fleet_can_take(theirs, live.replicas)
        spare = 0 if is_settled else len(ours.deletable)
        message = f"Fleet {fleet.name} serves. The set still has {listed(names)}."
        return Move(_handed_back(False, "HandingBack", message), spare, again=_ROUND_SECONDS)
    return Move(done, spare=0)


def _active_set(live: LiveFleet) -> Json | None:
    """Returns a reference to the Fleet's set that has its current template."""
    if live.body is None:
        return None
    uid = live.body["metadata"]["uid"]
    owned = {
        each["metadata"]["name"]: each
        for each in live.sets
        if any(owner["uid"] == uid for owner in each["metadata"].get("ownerReferences", ()))
    }
    if not owned:
        return None
    digests = {name: template_digest(each["spec"].get("template")) for name, each in owned.items()}
    name = closest_template(live.body["spec"].get("template"), digests)
    return agones_reference("GameServerSet", name, owned[name]["metadata"]["uid"])
