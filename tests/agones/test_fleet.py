import pytest

from autoscaler import load_cluster, what_if
from tests.support.cluster import eventually, steadily
from tests.support.manifests import autoscaler, buffer, counter, every, fleet, list_policy

JOIN_EIGHT = {
    counter: {"counters": {"players": {"action": "Increment", "amount": 8}}},
    list_policy: {"lists": {"players": {"addValues": list("abcdefgh")}}},
}


async def test_buffer(agones, space):
    await space.create(fleet(), autoscaler(buffer(3), sync=every(1)))
    await eventually(space.states, {"Ready": 3})
    matches = [await agones.allocate(space.name, "game") for _ in range(3)]
    await eventually(space.states, {"Ready": 3, "Allocated": 3})
    for name in matches[1:]:
        await space.set_status(name, state="Shutdown")
    await eventually(space.replicas, 4)
    await eventually(space.states, {"Ready": 3, "Allocated": 1})
    assert await space.names("Allocated") == {matches[0]}


@pytest.mark.parametrize("policy", JOIN_EIGHT)
async def test_counter_and_list(agones, space, policy):
    await space.create(fleet(capacity=10), autoscaler(policy(25), sync=every(1)))
    await eventually(space.states, {"Ready": 3})
    matches = [await agones.allocate(space.name, "game", **JOIN_EIGHT[policy]) for _ in range(2)]
    await eventually(space.states, {"Ready": 3, "Allocated": 2})  # 2 + 2 + 30 free; one fewer leaves 24.
    for name in matches:
        await space.set_status(name, counters={"players": {"count": 0}}, lists={"players": {"values": []}})
    await eventually(space.states, {"Ready": 1, "Allocated": 2})
    assert await space.names("Allocated") == set(matches)


async def test_agones_removes_the_servers_that_what_if_named(agones, space):
    priorities = [{"type": "Counter", "key": "players", "order": "Ascending"}]
    await space.create(
        fleet(capacity=10, priorities=priorities),
        scaler := autoscaler(buffer(11), scaleDown={"protectOccupied": False}),
    )
    await eventually(space.states, {"Ready": 11})
    for count, name in enumerate(sorted(await space.names())):
        await space.set_status(name, counters={"players": {"count": count % 4}})
    await agones.allocate(space.name, "game")
    await eventually(space.states, {"Ready": 11, "Allocated": 1})
    before = await space.names()
    inventory = load_cluster(kubeconfig=agones.plane.kubeconfig, namespace=space.name)
    (row,) = what_if(inventory, changes={"policy.buffer.bufferSize": 4}).decisions
    await space.patch(scaler, {"spec": {"policy": buffer(4)}})
    await eventually(space.states, {"Ready": 4, "Allocated": 1})
    assert before - await space.names() == set(row.remove)


async def test_an_occupied_server_survives(agones, space):
    await space.create(fleet(capacity=10), scaler := autoscaler(counter(30), sync=every(1)))
    await eventually(space.states, {"Ready": 3})
    await space.patch(scaler, {"spec": {"minReplicas": 3, "policy": counter(5)}})
    inventory = load_cluster(kubeconfig=agones.plane.kubeconfig, namespace=space.name)
    first, second = what_if(inventory, changes={"minReplicas": None}).decisions[0].remove
    await space.set_status(second, counters={"players": {"count": 5}})
    survivors = await space.names() - {first}
    await space.patch(scaler, {"spec": {"minReplicas": None}})
    await eventually(space.names, survivors)
    await steadily(space.names, survivors, seconds=3)
