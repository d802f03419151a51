"""What Agones does with a Fleet's sets. The real one and its stand-in must both pass."""

from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.stand_in import name_of
from tests.support.cluster import eventually, steadily
from tests.support.manifests import fleet, template
from tests.support.stand_ins.fleet_stand_in import FLEET_SETS, SET_LABEL


async def check_a_rolling_update_and_a_stale_count(space):
    async def sizes():
        sets = await space.client.items(FLEET_SETS.path(space.name))
        return sorted((body["spec"]["replicas"], body.get("status", {}).get("allocatedReplicas")) for body in sets)

    async def marked():
        return {name for name, server in (await space.servers()).items() if "old" in server["metadata"]["labels"]}

    await space.create(fleet(4, allocationOverflow={"labels": {"old": "true"}}))
    await eventually(space.images, {"Ready game:1": 4})
    await space.set_status(match := min(await space.names()), state="Allocated")
    await space.patch(fleet(), {"spec": {"template": template("game:2")}})
    await eventually(space.images, {"Allocated game:1": 1, "Ready game:2": 3})
    await eventually(sizes, [(0, 1), (3, 0)])
    await eventually(marked, {match})
    await eventually(lambda: space.status(fleet(), "replicas"), 4)

    await space.set_status(match, state="Shutdown")
    await eventually(sizes, [(4, 0)])
    await eventually(lambda: space.status(fleet(), "readyReplicas"), 4)

    taken = min((await space.servers()).values(), key=name_of)
    disowned = {"metadata": {"ownerReferences": None, "labels": {SET_LABEL: None}}}
    await space.client.patch(GAMESERVERS.path(space.name, name_of(taken)), disowned)
    await steadily(space.states, {"Ready": 4})
    await space.patch(fleet(), {"spec": {"replicas": 5}})
    await eventually(space.states, {"Ready": 6})
