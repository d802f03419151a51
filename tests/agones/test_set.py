import asyncio
import itertools

import yaml

from autoscaler import load_cluster, what_if
from tests.support.cluster import eventually, new_servers, steadily
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every, fleet, game_set, set_autoscaler, template


async def start_matches(agones, space, number):
    matches = set()
    while len(matches) < number:
        matches |= {await agones.allocate(space.name, "game")} - {None}
    return matches


async def test_a_scale_down_removes_exactly_what_what_if_named(agones, space):
    await space.create(game_set(), scaler := set_autoscaler(buffer(13)))
    await eventually(space.states, {"Ready": 13})
    await start_matches(agones, space, 2)
    await eventually(space.states, {"Ready": 13, "Allocated": 2})
    before = await space.names()
    await space.annotate(max(await space.names("Ready")), {"agones.dev/sdk-deletion-cost": "-1"})
    inventory = load_cluster(kubeconfig=agones.plane.kubeconfig, namespace=space.name)
    (named,) = what_if(inventory, changes={"policy.buffer.bufferSize": 5}).sets
    await space.patch(scaler, {"spec": {"policy": buffer(5)}})
    await eventually(space.names, before - set(named.remove))
    await steadily(space.names, before - set(named.remove))
    assert len(named.remove) == 8


async def servers_started_when_all_end(space, matches):
    await eventually(space.states, {"Ready": 5, "Allocated": 20})
    async with new_servers(space) as created:
        await asyncio.gather(*(space.set_status(name, state="Shutdown") for name in matches))
        await asyncio.sleep(5)
    return len(created)


async def test_twenty_matches_that_end_together_start_no_server(agones, space):
    await space.create(game_set(), set_autoscaler(buffer(5), sync=every(2)))
    assert await servers_started_when_all_end(space, await start_matches(agones, space, 20)) == 0


async def test_where_agones_starts_twenty_before_its_next_tick(agones, space):
    await space.create(fleet(25))
    matches = await start_matches(agones, space, 20)
    await space.create(autoscaler(buffer(5), api_version=AGONES_KIND))
    assert await servers_started_when_all_end(space, matches) == 20


async def test_allocations_that_race_scale_downs_are_never_lost(agones, space, controller):
    await space.create(game_set(0))
    matches = set()

    async def allocate_three():
        return set(await asyncio.gather(*(agones.allocate(space.name, "game") for _ in range(3)))) - {None}

    # The allocator works in batches, so the scale-down is tried at many distances from the request.
    for delay in itertools.islice(itertools.cycle([0, 0.01, 0.03, 0.1, 0.25, 0.4]), 12):
        await space.patch(game_set(), {"spec": {"replicas": len(matches) + 6}})
        await eventually(space.states, {"Ready": 6} | ({"Allocated": len(matches)} if matches else {}))
        allocating = asyncio.create_task(allocate_three())
        await asyncio.sleep(delay)
        await space.patch(game_set(), {"spec": {"replicas": 0}})
        matches |= await allocating
        await eventually(space.names, matches)
    assert await space.names("Allocated") == matches
    assert 0 < len(matches) < 36, "one side always won, so nothing raced"


async def test_a_template_that_agones_refuses_is_a_condition_and_costs_no_server(space):
    await space.create(game_set(2))
    await eventually(lambda: space.status(game_set(), "readyReplicas"), 2)
    warm = await space.names()
    await space.patch(
        game_set(),
        {"spec": {"template": {"spec": {"ports": [{"portPolicy": "Dynamic", "containerPort": 7, "hostPort": 7}]}}}},
    )
    await eventually(lambda: space.reason(game_set(), "AbleToCreate"), "CreationRefused")
    assert "hostPort" in (await space.condition(game_set(), "AbleToCreate"))["message"]
    assert await space.names() == warm


async def test_a_release_keeps_matches(agones, space):
    await space.create(game_set(), set_autoscaler(buffer(4)))
    await start_matches(agones, space, 2)
    await space.patch(game_set(), {"spec": {"template": template("game:2")}})
    await eventually(space.images, {"Allocated game:1": 2, "Ready game:2": 4})


async def test_cut_over_and_back_with_matches_running(agones, space, cli, write, kubectl):
    """The route without adoptFrom, which scripts may still take."""

    async def run(*arguments):
        result = await kubectl(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    async def owners():
        servers = (await space.servers()).values()
        return sorted(f"{s['status']['state']} {s['metadata']['ownerReferences'][0]['apiVersion']}" for s in servers)

    originals = [fleet(), autoscaler(buffer(2), api_version=AGONES_KIND, sync=every(1))]
    await space.create(*originals)
    matches = await start_matches(agones, space, 2)
    await eventually(space.states, {"Ready": 2, "Allocated": 2})

    ours = cli("migrate", "game", "--fleets", "-n", space.name, "--kubeconfig", agones.plane.kubeconfig).stdout
    ours = list(yaml.safe_load_all(ours))
    for each in ours:
        each["spec"].pop("adoptFrom", None)
    await run("delete", "fleetautoscalers.autoscaling.agones.dev", "scaler")
    await run("delete", "fleet", "game", "--cascade=orphan")
    await run("apply", "-f", write(ours))
    await run("wait", "fss/game", "--for=jsonpath={.status.readyReplicas}=2")
    await run("scale", "gameserversets.agones.dev", "-l", "agones.dev/fleet=game", "--replicas=0")
    await eventually(owners, ["Allocated agones.dev/v1"] * 2 + ["Ready fleetscale.dev/v1"] * 2)
    matches |= await start_matches(agones, space, 1)
    await eventually(space.states, {"Ready": 2, "Allocated": 3})

    await run("delete", "fsa", "scaler")
    await run("apply", "-f", write(originals))
    await run("wait", "fleet/game", "--for=jsonpath={.status.readyReplicas}=2")
    await run("scale", "fss/game", "--replicas=0")
    await eventually(
        owners, ["Allocated agones.dev/v1"] * 2 + ["Allocated fleetscale.dev/v1"] + ["Ready agones.dev/v1"] * 2
    )
    assert await space.names("Allocated") == matches
    for name in matches:
        await space.set_status(name, state="Shutdown")
    await run("wait", "fss/game", "--for=jsonpath={.status.replicas}=0")
    await run("delete", "fss/game")
    await eventually(owners, ["Ready agones.dev/v1"] * 2)
