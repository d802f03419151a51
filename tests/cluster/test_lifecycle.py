"""The controller is killed, upgraded, rolled back and uninstalled, while matches go on."""

from functools import partial

import psutil

from tests.cluster.harness.shell import run
from tests.cluster.support import chart
from tests.cluster.support.fixtures import VALUES
from tests.cluster.support.steps import eventually, in_play, on_each, settles


async def uids(game):
    return {server.uid for server in await game.servers()}


async def still_scales(games, players, matches):
    """Starts one more match on each game, and sees the buffer come back with no server replaced."""
    before = await on_each(games, uids)
    await on_each(games, players.start)
    await on_each(games, partial(settles, matches=matches))
    after = await on_each(games, uids)
    assert all(map(set.issubset, before, after))


async def test_a_killed_leader_is_restarted_and_the_fleets_scale_on(installed, games, players):
    await in_play(games, players)
    name = (await chart.leader())["metadata"]["name"]
    (process,) = (
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "--leader-elect" in (process.info["cmdline"] or ()) and process.info["environ"].get("HOSTNAME") == name
    )

    async def restarts_and_readiness():
        (pod,) = (pod for pod in await chart.replicas() if pod["metadata"]["name"] == name)
        (status,) = pod["status"]["containerStatuses"]
        return status["restartCount"], status["ready"]

    process.kill()
    await still_scales(games, players, matches=3)
    await eventually(restarts_and_readiness, (1, True))
    assert games[0].name in await run("fleetscale", "status", "-n", games[0].space.name)


async def test_an_upgrade_a_rollback_and_an_uninstall_replace_no_server(not_installed, games, players):
    await chart.released().install(**VALUES)
    await in_play(games, players, matches=1)
    first = await on_each(games, uids)

    await chart.TODAY.install("--reset-then-reuse-values")
    await still_scales(games, players, matches=2)
    await chart.roll_back()
    await still_scales(games, players, matches=3)
    await chart.TODAY.install("--reset-then-reuse-values")
    await chart.uninstall()
    await on_each(games, players.start)

    await chart.TODAY.install(**VALUES)
    await on_each(games, partial(settles, matches=4))
    assert all(map(set.issubset, first, await on_each(games, uids)))
