"""Ready servers that hold players, on the real Agones."""

from tests.support.cluster import eventually, steadily
from tests.support.manifests import autoscaler, buffer, every, fleet, game_set, set_autoscaler, slots, template


async def test_a_fleet_under_a_buffer_shrinks_no_further_than_its_players(space):
    await space.create(fleet(4, capacity=10))
    await eventually(space.states, {"Ready": 4})
    everyone = await space.names()
    for name in everyone:
        await space.set_status(name, **slots(1, 10))
    await space.create(scaler := autoscaler(buffer(1), sync=every(1)))
    await eventually(lambda: space.reason(scaler), "Ready")
    await steadily(space.names, everyone)
    for name in everyone:
        await space.set_status(name, **slots(0, 10))
    await eventually(space.states, {"Ready": 1})


async def test_a_release_judges_old_servers_by_the_count_that_they_started_with(space):
    def starting_at(count):
        spec = template(f"game:{count}")["spec"] | slots(count, 10)
        return {"spec": {"template": {"spec": spec}}}

    target = game_set(strategy={"type": "Recreate"})
    target["spec"] |= starting_at(1)["spec"]
    await space.create(target, set_autoscaler(buffer(4), sync=every(1)))
    await eventually(space.states, {"Ready": 4})
    old = sorted(await space.names())
    await space.set_status(old[0], **slots(2, 10))
    await space.set_status(old[1], **slots(3, 10))

    async def old_servers():
        return await space.names() & set(old)

    await space.patch(target, starting_at(3))
    await eventually(old_servers, set(old[:2]))
    await steadily(old_servers, set(old[:2]))
