"""`cordon`, `uncordon` and `drain` on a real API server. No controller runs, since the commands need none."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.resources import NODES, PODS
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, GAMESERVERS
from autoscaler.sandbox.process import LOOPBACK, free_ports
from tests.support.cluster import eventually, new_space, steadily
from tests.support.cordons import CORDONED, cordon_of, traces_on
from tests.support.lobbies import cordoned
from tests.support.manifests import autoscaler, buffer, counter, fleet, node, server
from tests.support.proxy import proxy_to, refusal
from tests.support.workloads import DRAINING, PLAYERS, STATE, pod, pod_set


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("autoscaler.cli.cordon._POLL_SECONDS", 0.05)


@pytest.fixture
def run(cli, plane):
    def run(*arguments, kubeconfig=plane.kubeconfig):
        return asyncio.to_thread(cli, *arguments, "--kubeconfig", kubeconfig)

    return run


@pytest.fixture
async def host(space):
    """The name of a node that no other test uses."""
    await space.client.create(NODES.path(), node(name := f"{space.name}-host"))
    yield name
    await space.client.delete(NODES.path(None, name))


@asynccontextmanager
async def draining(run, host, *arguments, **settings):
    """Yields the task of a drain, and waits for it afterwards. Its timeout ends it if the test has failed."""
    task = asyncio.create_task(run("drain", "--node", host, "--timeout=60s", *arguments, **settings))
    try:
        yield task
    finally:
        await task


def set_pod(name, host, state=None, players=0):
    return pod(name, state, host, of="GameServerSet", annotations={PLAYERS: f"{players}/10"})


async def create(space, *manifests):
    await space.create(*manifests)
    for each in manifests:
        if each["kind"] == "Pod":
            await space.patch(each, {"status": each["status"]}, "status")


async def everyone(space):
    found = [each for resource in (GAMESERVERS, PODS) for each in await space.client.items(resource.path(space.name))]
    return {each["metadata"]["name"]: each for each in found}


async def cordons(space):
    return {name: cordon_of(each) for name, each in (await everyone(space)).items() if traces_on(each)}


async def marks(space):
    found = (await everyone(space)).items()
    return {name: (each["metadata"].get("labels"), each["metadata"].get("annotations")) for name, each in found}


async def live(space):
    found = (await everyone(space)).items()
    return {
        name
        for name, body in found
        if body["status"].get("state") != "Shutdown" and "deletionTimestamp" not in body["metadata"]
    }


async def is_unschedulable(space, host):
    return (await space.client.get(NODES.path(None, host)))["spec"].get("unschedulable", False)


async def test_named_servers_are_hidden_from_matchmakers_and_come_back_as_they_were(space, run, host):
    await create(space, server("a", "Allocated"), server("b"), set_pod("p", host), autoscaler(buffer(1)))
    before = await marks(space)
    for _ in range(2):  # The second time must not forget what the first took off.
        result = await run("cordon", "a", f"{space.name}/p", "-n", space.name)
        assert result.exit_code == 0
        assert result.stdout.splitlines() == [
            f"{space.name}/a cordoned, without {FLEET_LABEL}",
            f"{space.name}/p cordoned",
        ]
    during = await marks(space)
    assert during["a"][0] == {CORDONED: "Manual"}
    assert during["p"][0] == before["p"][0] | {CORDONED: "Manual", DRAINING: "true"}
    assert during["b"] == before["b"]

    result = await run("uncordon", "a", "b", "p", "-n", space.name)
    said = [line.removeprefix(f"{space.name}/") for line in result.stdout.splitlines()]
    assert (result.exit_code, said) == (0, ["a uncordoned", "b is not cordoned", "p uncordoned"])
    assert await marks(space) == before


async def test_the_autoscaler_names_the_labels_that_come_off(space, run):
    await create(space, server("a", labels={"mode": "ctf"}), autoscaler(buffer(1), retire={"removeLabels": ["mode"]}))
    result = await run("cordon", "a", "-n", space.name)
    assert (result.stdout, result.stderr) == (f"{space.name}/a cordoned, without mode\n", "")
    assert (await marks(space))["a"][0] == {FLEET_LABEL: "game", CORDONED: "Manual"}


async def test_a_cordon_warns_if_nothing_replaces_the_server_or_keeps_players_away(space, run):
    await create(space, server("a"), server("b"), server("alone", owner=None))
    result = await run("cordon", "a", "b", "alone", "-n", space.name)
    assert result.exit_code == 0
    no_replacement, no_label = result.stderr.splitlines()
    assert f"acts on {space.name}/game, so its cordoned servers still count as spare" in no_replacement
    assert f"no label came off {space.name}/alone" in no_label


async def test_a_node_selects_its_servers_in_every_namespace_or_in_one(space, run, host):
    async with new_space(space.client) as other:
        await create(space, server("a", node=host), set_pod("p", host), server("elsewhere"))
        await create(other, server("b", node=host), pod("not-ours", node=host))
        assert (await run("cordon", "--node", host)).exit_code == 0
        assert (await cordons(space), await cordons(other)) == ({"a": "Manual", "p": "Manual"}, {"b": "Manual"})
        await run("cordon", "elsewhere", "-n", space.name)

        await run("uncordon", "--node", host, "-n", space.name)
        assert (await cordons(space), await cordons(other)) == ({"elsewhere": "Manual"}, {"b": "Manual"})
        await run("uncordon", "--all", "-n", other.name)
        assert (await cordons(space), await cordons(other)) == ({"elsewhere": "Manual"}, {})
        await run("uncordon", "--all")
        assert await cordons(space) == {}
        assert (await run("uncordon", "--all", "-n", space.name)).stdout == "No server is cordoned.\n"


async def test_a_cordon_gets_through_while_the_count_of_players_changes(plane, space, run, tmp_path):
    await create(space, server("a", "Allocated", capacity=10))
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy:
        has_changed = asyncio.Event()
        proxy.hold = lambda request: has_changed.wait() if request.method == "PATCH" else None
        cordoning = asyncio.create_task(run("cordon", "a", "-n", space.name, kubeconfig=proxy.kubeconfig))
        await eventually(lambda: len(proxy.writes), 1, longest_pause=0.02)
        await space.set_status("a", counters={"players": {"count": 4}})
        has_changed.set()
        assert (await cordoning).exit_code == 0
    assert (await cordons(space), len(proxy.writes)) == ({"a": "Manual"}, 2)


async def test_a_drain_shows_what_holds_the_node_and_ends_when_nothing_does(plane, space, run, host, tmp_path):
    lobby, match = server("lobby", "Allocated", host, count=3, capacity=10), set_pod("match", host, "Allocated")
    await create(space, lobby, match, server("idle", node=host), server("elsewhere"), set_pod("walk-in", host, None, 2))

    def rounds():
        return sum(method == "GET" and path.endswith("/pods/walk-in") for method, path in proxy.requests)

    async def has_shown_it():
        """A whole round has begun and ended since."""
        proxy.requests.clear()
        await eventually(lambda: rounds() > 2)

    async with (
        proxy_to(plane, tmp_path / "kubeconfig") as proxy,
        draining(run, host, kubeconfig=proxy.kubeconfig) as drain,
    ):
        await eventually(lambda: cordons(space), dict.fromkeys(["lobby", "match", "idle", "walk-in"], "LeavingNode"))
        assert await is_unschedulable(space, host)
        await has_shown_it()
        await space.set_status("lobby", state="Shutdown")
        await space.patch(match, {"metadata": {"labels": {STATE: None}}})
        await has_shown_it()
        assert not drain.done()
        await space.patch(set_pod("walk-in", host), {"metadata": {"annotations": {PLAYERS: "0/10"}}})
    lines = [" ".join(line.replace(f"{space.name}/", "").split()) for line in drain.result().stdout.splitlines()]
    assert (drain.result().exit_code, lines[0]) == (0, f"{host} is unschedulable now")
    assert lines[1].startswith(f"3 servers on {host}")
    assert lines[2:5] == ["lobby Allocated players 3", "match Allocated in use", "walk-in Ready players 2"]
    assert lines[-2:] == ["walk-in Ready players 2", f"{host} has no server in use, and takes no new players."]

    await run("uncordon", "--node", host)
    assert not await is_unschedulable(space, host)
    assert await live(space) == {"elsewhere"}


async def test_a_drain_that_times_out_fails_and_keeps_its_cordons(space, run, host):
    await create(space, server("a", "Allocated", host))
    result = await run("drain", "--node", host, "--timeout", "0.2s")
    assert result.exit_code == 1
    assert "still in use after 0.2s" in result.stderr
    assert (await cordons(space), await is_unschedulable(space, host)) == ({"a": "LeavingNode"}, True)
    assert await space.states() == {"Allocated": 1}


async def test_uncordon_says_that_it_leaves_a_node_that_somebody_else_closed(space, run, host):
    await space.client.patch(NODES.path(None, host), {"spec": {"unschedulable": True}})
    assert (await run("drain", "--node", host)).exit_code == 0
    result = await run("uncordon", "--node", host)
    assert (result.exit_code, await is_unschedulable(space, host)) == (0, True)
    assert f"{host} stays unschedulable" in result.stderr
    assert f"kubectl uncordon {host}" in result.stderr


@pytest.mark.parametrize("spec", [{}, {"retire": {"leavingNodes": True}}], ids=["no rule", "leavingNodes"])
async def test_a_drain_leaves_the_cordons_to_the_autoscaler_unless_it_is_to_be_now(space, run, host, spec):
    await create(space, server("a", node=host), autoscaler(buffer(1), **spec))
    before = await marks(space)
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await cordons(space)) == (1, {})
    assert "not cordoned until its replacement is Ready" in result.stdout
    assert await marks(space) != before
    await run("uncordon", "--node", host)
    assert await marks(space) == before
    result = await run("drain", "--node", host, "--timeout=0s", "--now")
    assert (result.exit_code, await cordons(space)) == (0, {"a": "LeavingNode"})


@pytest.mark.parametrize(
    "change",
    [{"spec": {"mode": "Advise"}}, {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}}],
    ids=["advises", "paused"],
)
async def test_a_drain_does_not_wait_for_an_autoscaler_that_has_stopped(space, run, host, change):
    await create(space, server("a", node=host), scaler := autoscaler(buffer(1), retire={"leavingNodes": True}))
    async with draining(run, host) as drain:
        await eventually(lambda: is_unschedulable(space, host))
        await steadily(lambda: cordons(space), {}, seconds=0.3)
        await space.patch(scaler, change)
    assert (drain.result().exit_code, await cordons(space)) == (0, {"a": "LeavingNode"})


async def test_a_drain_after_a_cordon_waits_only_for_the_players(space, run, host):
    lobby = server("lobby", "Allocated", host, count=3, capacity=10)
    by_hand = server("by-hand", node=host, labels={CORDONED: "Manual"})
    await create(space, lobby, server("idle", node=host), autoscaler(counter(5)))
    await run("cordon", "--node", host)
    await create(space, by_hand)
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, result.stdout.split()[-4:]) == (1, [f"{space.name}/lobby", "Allocated", "players", "3"])

    await space.set_status("lobby", state="Shutdown")
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await live(space)) == (0, set())


async def test_a_drain_removes_the_idle_servers_that_nothing_else_would(space, run, host):
    alone = [server(state.lower(), state, host, owner=None) for state in ("Ready", "Unhealthy", "Allocated")]
    await create(space, *alone, server("orphan", node=host), server("elsewhere"))
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await live(space)) == (1, {"allocated", "elsewhere"})
    await space.set_status("allocated", state="Ready")
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await live(space)) == (0, {"elsewhere"})


async def test_a_drain_leaves_a_server_with_drain_gates_to_its_set_and_waits(space, run, host):
    await create(space, pod_set(1, drain={"gates": ["saved"], "timeoutSeconds": 60}), set_pod("p", host))
    await run("cordon", "p", "-n", space.name)
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await live(space), await cordons(space)) == (1, {"p"}, {"p": "LeavingNode"})
    assert "drain gates" in result.stdout


async def test_a_drain_waits_until_the_controller_has_removed_what_it_cordoned(space, run, host):
    await create(space, cordoned(server("a", node=host), "LeavingNode"), autoscaler(buffer(1)))
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await live(space)) == (1, {"a"})
    assert "being removed" in result.stdout


async def test_a_drain_takes_the_spares_of_a_fleet_with_no_autoscaler_of_ours_one_by_one(space, run, host):
    await create(space, fleet(3), *(server(name, node=host) for name in "abc"))

    async def look():
        result = await run("drain", "--node", host, "--timeout=0s")
        assert await cordons(space) == {}
        return result, set(await space.names("Ready"))

    assert (await look())[1] == {"b", "c"}
    await create(space, server("new", "Scheduled", "elsewhere"))
    assert (await look())[1] == {"b", "c"}
    await space.set_status("new", state="Ready")
    assert (await look())[1] == {"c", "new"}
    await space.set_status("new", state="Allocated")
    await create(space, server("newer", "Allocated", "elsewhere"))
    assert (await look())[1] == set()
    assert (await look())[0].exit_code == 0


@pytest.mark.parametrize(
    ("scalers", "flags", "way", "effect"),
    [
        ([autoscaler(buffer(3))], [], "replaced first", "would keep as many"),
        ([autoscaler(buffer(3))], ["--now"], "cordoned at once", "would be left with 1 until"),
        ([], [], "removed in its turn", "would be left with 2 until"),
    ],
    ids=["our autoscaler", "now", "none of ours"],
)
async def test_a_dry_run_of_a_drain_shows_the_effect_and_writes_nothing(space, run, host, scalers, flags, way, effect):
    lobby = server("lobby", "Allocated", host, count=3, capacity=10)
    await create(space, fleet(4), server("a", node=host), server("b", node=host), server("c"), lobby, *scalers)
    before = await everyone(space)
    result = await run("drain", "--node", host, "--dry-run", *flags)
    assert (result.exit_code, await everyone(space), await is_unschedulable(space, host)) == (0, before, False)
    lines = [" ".join(line.replace(f"{space.name}/", "").split()) for line in result.stdout.splitlines()]
    assert lines[0] == f"{host} would be unschedulable. It has 3 servers."
    assert lines[1].startswith(f"a Ready idle {way}")
    assert lines[3].startswith("lobby Allocated players 3")
    assert lines[4].startswith(f"game has 3 Ready servers, 2 on this node, and {effect}")


async def test_a_drain_gives_up_when_replacements_land_on_its_node(space, run, host):
    await create(space, server("s0", node=host), autoscaler(buffer(1)))

    async def is_taken_up(name):
        return (await marks(space))[name][0] != {FLEET_LABEL: "game"}

    async with draining(run, host) as drain:
        for old, new in (("s0", "s1"), ("s1", "s2")):
            await eventually(lambda old=old: is_taken_up(old))
            await create(space, server(new, node=host))
            await space.set_status(old, state="Shutdown")
    assert (drain.result().exit_code, await is_taken_up("s2")) == (1, False)
    assert f"new servers keep landing on {host}" in drain.result().stderr


async def test_a_drain_never_removes_a_server_that_is_marked_maintaining_or_has_players(space, run, host):
    marked = server("marked", node=host, annotations={"agones.dev/sdk-ops-state": "Maintaining"})
    await create(space, fleet(4), marked, server("walk-in", node=host, count=1, capacity=10), server("a"), server("b"))
    await run("drain", "--node", host, "--timeout=0s")
    assert (await space.states(), (await cordons(space)).keys()) == ({"Ready": 4}, {"marked", "walk-in"})


async def test_a_server_under_maintenance_holds_the_node(space, run, host):
    await create(space, server("a", node=host, labels={CORDONED: "Maintaining"}))
    result = await run("drain", "--node", host, "--timeout=0s")
    assert (result.exit_code, await cordons(space)) == (1, {"a": "Maintaining"})
    assert "cordoned (Maintaining), and so kept" in result.stdout


async def test_a_drain_outlasts_an_outage_of_the_api_server(plane, space, run, host, tmp_path):
    await create(space, server("a", "Allocated", host))
    async with (
        proxy_to(plane, tmp_path / "kubeconfig") as proxy,
        draining(run, host, kubeconfig=proxy.kubeconfig) as drain,
    ):
        await eventually(lambda: cordons(space), {"a": "LeavingNode"})
        proxy.interfere, asked = lambda request: refusal(503), len(proxy.requests)
        await eventually(lambda: drain.done() or len(proxy.requests) > asked + 3)
        proxy.interfere = lambda request: None
        await space.set_status("a", state="Shutdown")
    assert drain.result().exit_code == 0
    assert drain.result().stderr.count("trying again") == 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["cordon"], 2, "give either"),
        (["cordon", "a", "--node", "n1"], 2, "give either"),
        (["cordon", "a", "typo"], 1, "named typo"),
        (["cordon", "a", ""], 1, "is not the name of a server"),
        (["cordon", "a", ".."], 1, "is not the name of a server"),
        (["cordon", "x/y/a"], 1, "is not the name of a server"),
        (["cordon", "--node", "typo"], 1, "no node named typo"),
        (["cordon", "--node", ""], 1, "is not the name of a node"),
        (["uncordon"], 2, "give one of"),
        (["uncordon", "a", "--all"], 2, "give one of"),
        (["uncordon", "typo"], 1, "named typo"),
        (["uncordon", "--node", "typo"], 1, "no node named typo"),
        (["drain"], 2, "--node"),
        (["drain", "--node", "typo"], 1, "no node named typo"),
        (["drain", "--node", ""], 1, "is not the name of a node"),
        (["drain", "--node", "n1", "--timeout", "1d"], 2, "is not a duration"),
        (["drain", "--node", "n1", "--timeout=-1s"], 2, "is negative"),
    ],
    ids=lambda each: " ".join(each) if isinstance(each, list) else "",
)
async def test_bad_input_is_refused_before_anything_is_written(space, run, arguments, status, message):
    await create(space, server("a"), server("unscheduled", "Starting", node=""))
    result = await run(*arguments, "-n", space.name)
    assert (result.exit_code, await cordons(space)) == (status, {})
    assert message in result.stderr


async def test_a_drain_of_a_mistyped_namespace_is_no_success(space, run, host):
    await create(space, server("a", "Allocated", host))
    result = await run("drain", "--node", host, "-n", "typo")
    assert (result.exit_code, await is_unschedulable(space, host)) == (1, False)
    assert "no namespace named typo" in result.stderr


async def test_a_cluster_that_does_not_answer_is_one_line(plane, run, tmp_path):
    nowhere = plane.write_kubeconfig(tmp_path / "config", {"token": "t"}, url=f"https://{LOOPBACK}:{free_ports(1)[0]}")
    result = await run("drain", "--node", "n1", kubeconfig=nowhere)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
