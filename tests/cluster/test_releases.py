import asyncio
import time
from contextlib import asynccontextmanager
from functools import partial

import pytest

from crds.labels import WAKE
from tests.cluster.harness.layout import REGISTRY
from tests.cluster.harness.shell import CommandFailed, run
from tests.cluster.support import chart
from tests.cluster.support.agones import IS_GIVEN
from tests.cluster.support.fixtures import VALUES
from tests.cluster.support.games import AgonesGame, FleetGame, PodGame, game_image
from tests.cluster.support.shapes import (
    InPlaceGame,
    ReadinessOnlyGame,
    RestartedGame,
    SidecarFleet,
    SidecarGame,
    WrappedGame,
)
from tests.cluster.support.steps import eventually, in_play, on_each, settles

IN_PLACE = {"strategy": {"type": "InPlace"}}
MATCH_SECONDS = 40
FAULT_SECONDS = 13


def sets_among(games):
    return [game for game in games if game.kind == "GameServerSet"]


async def phase(game):
    return (await game.space.status(game.target, "release"))["phase"]


async def test_a_rolling_release_reaches_new_matches_and_leaves_the_old_ones(installed, games, players):
    await in_play(games, players)
    image = await game_image(2)

    async def release(game):
        await game.release(image)
        await eventually(partial(game.idle, "image"), {image})
        return (await players.start(game)).version

    async with players.coming_and_going(*games):
        assert set(await on_each(games, release)) == {"2"}
    await on_each(games, partial(settles, matches=3))


async def test_a_release_in_place_keeps_the_pods(installed, space, players):
    game = PodGame(space, "rooms")
    await in_play([game], players, buffer=3, **IN_PLACE)
    pods = await game.idle("uid")
    await game.release(await game_image(2), **IN_PLACE)
    await run("fleetscale", "release", "status", game.name, "-n", space.name, "--wait")
    await settles(game, 2, buffer=3)
    assert await game.idle("uid") == pods
    # Each has been restarted once, which must not pass for the end of the match that follows.
    matches = await players.start_many(game, 3)
    assert {match.version for match in matches} == {"2"}
    await settles(game, 5, buffer=3)


@asynccontextmanager
async def bad_release(game, players, fault, *, old_matches=5, **autoscaler):
    """Releases a faulty image once so many old matches have been played to the end. Yields the game's matches."""
    game.container = {"env": [{"name": "FAULT_SECONDS", "value": str(FAULT_SECONDS)}]}
    good, bad = await game_image(), await game_image(2, fault)
    await game.release(good)
    await game.autoscale(2, maximum=40, **autoscaler)
    await settles(game, 0)
    try:
        async with players.steadily(game, at_once=5, seconds=MATCH_SECONDS) as played:
            await eventually(lambda: sum(match.task.done() for match in played) >= old_matches, seconds=240)
            await game.release(bad)
            yield played
            await eventually(partial(game.idle, "image"), {good})
    finally:
        players.excuse(match for match in players.matches if match.version == "2")
    assert (await players.start(game)).version == "1"


def on_the_new_version(matches):
    return [match for match in matches if match.version == "2"]


async def all_are_aborted(games, players, fault, *, reason, at_most=12, old_matches=5):
    await game_image()
    await game_image(2, fault)

    async def release(game):
        async with bad_release(game, players, fault, old_matches=old_matches) as played:
            await eventually(partial(phase, game), "Aborted", seconds=300)
            status = await game.space.status(game.target, "release")
        print(f"{game} began {len(on_the_new_version(played))} bad matches. {status['message']}")
        return status["abortReason"], len(on_the_new_version(played))

    results = dict(zip(games, await on_each(games, release), strict=True))
    assert all(why == reason and 3 <= matches <= at_most for why, matches in results.values()), results


def on_agones(space, agones, **kinds):
    return [kind(space, name, agones) for name, kind in kinds.items()] if agones else []


async def test_an_image_that_crashes_in_mid_match_is_aborted(installed, space, agones, players):
    games = [PodGame(space, "rooms"), InPlaceGame(space, "halls")]
    games += on_agones(space, agones, arena=AgonesGame, sidecar=SidecarGame, restarted=RestartedGame)
    await all_are_aborted(games, players, "crash", reason="ServersBroke")


async def test_an_image_that_hangs_in_mid_match_is_aborted(installed, space, agones, players):
    games = [PodGame(space, "rooms"), InPlaceGame(space, "halls")]
    games += [ReadinessOnlyGame(space, "unready"), WrappedGame(space, "wrapped")]
    games += on_agones(space, agones, arena=AgonesGame)
    await all_are_aborted(games, players, "hang", reason="ServersBroke")


async def test_an_image_that_exits_with_0_in_mid_match_is_aborted(installed, space, agones, players):
    games = [PodGame(space, "rooms"), InPlaceGame(space, "halls")]
    games += on_agones(space, agones, arena=AgonesGame, sidecar=SidecarGame)
    # Only the length of the old matches tells such an exit from a match's proper end, so more of them are needed.
    await all_are_aborted(games, players, "exit", reason="MatchesCutShort", at_most=16, old_matches=10)


async def test_an_image_that_cannot_boot_is_aborted_on_a_sleeping_set(installed, space, agones, players):
    games = [PodGame(space, "rooms"), InPlaceGame(space, "halls"), *on_agones(space, agones, arena=AgonesGame)]
    # The game refuses to start with a fault that it does not know.
    good, bad = await game_image(), await game_image(2, "unknown")

    async def release(game):
        await game.release(good)
        await game.autoscale(1, scaleToZero={"idleSeconds": 20})
        await eventually(partial(space.status, game.autoscaler, "asleep"))
        await eventually(game.states, {})
        await game.release(bad)
        with pytest.raises(CommandFailed, match=r"(?s)exited with 1.*[Aa]borted"):
            await run("fleetscale", "release", "status", game.name, "-n", space.name, "--wait", "--timeout=4m")
        assert (await space.status(game.target, "release"))["abortReason"] == "FailedToStart"
        await eventually(game.states, {})
        await space.patch(game.autoscaler, {"metadata": {"annotations": {WAKE: "now"}}})
        assert (await players.start(game)).version == "1"

    await on_each(games, release)


@pytest.mark.skipif(not IS_GIVEN, reason="needs Agones's binaries: make test-cluster AGONES=...")
async def test_a_fleet_whose_image_crashes_in_mid_match_gets_its_last_good_one_back(installed, space, agones, players):
    await chart.TODAY.install(**VALUES, rollBackFleets=True)
    await game_image()
    await game_image(2, "crash")

    async def release(game):
        async with bad_release(game, players, "crash", release={"rollBack": True}) as played:
            await eventually(partial(space.reason, game.autoscaler, "ReleaseHealthy"), "RolledBack", seconds=180)
            # A bot takes a while to give up, so this goes by when the game crashes.
            crashed = [match for match in on_the_new_version(played) if match.began + FAULT_SECONDS < time.monotonic()]
            assert 3 <= len(crashed) <= 5
        print(f"{game} was rolled back after {len(crashed)} crashes, of {len(on_the_new_version(played))} in all.")
        # It is not put back a second time, or GitOps and we would take turns.
        bad = await game_image(2, "crash")
        await game.release(bad)
        await eventually(partial(game.idle, "image"), {bad})
        assert (await space.condition(game.autoscaler, "ReleaseHealthy"))["status"] == "False"

    await on_each([FleetGame(space, "duel", agones), SidecarFleet(space, "sidecar", agones)], release)
    assert await space.event_count("RolledBack") == 2


@pytest.mark.parametrize("strategy", ["RollingUpdate", "InPlace"])
async def test_an_image_that_cannot_be_pulled_takes_no_match_and_is_undone(installed, games, players, strategy):
    sets = sets_among(games) if strategy == "RollingUpdate" else games[:1]
    await in_play(sets, players, matches=1, strategy={"type": strategy})
    good = await game_image()

    async def release(game):
        async def blames_the_image():
            messages = await game.space.events("ServersFailing")
            return any(f"pod {game.name}-" in message and "Check the image's name" in message for message in messages)

        await game.release(f"{REGISTRY}/no-such-image:1", strategy={"type": strategy})
        await eventually(blames_the_image)
        assert {match.version for match in await players.start_many(game, 3)} == {"1"}
        await run("fleetscale", "release", "abort", game.name, "-n", game.space.name)
        await eventually(partial(game.idle, "image"), {good})
        await settles(game, 4)

    await on_each(sets, release)


async def test_a_game_that_crashes_hangs_or_exits_loses_its_match_and_gets_a_new_server(installed, games, players):
    async def play(game, fault):
        game = game.namesake(f"{game.name}-{fault}")
        await game.release(await game_image(2, fault), replicas=1)
        match = await players.start(game)
        players.excuse([match])
        await asyncio.wait_for(match.task, 60)
        assert match.loss
        await settles(game, 0, buffer=1)
        assert await game.idle("uid") != {match.server.uid}

    for fault in ("crash", "hang", "exit"):
        await game_image(2, fault)
    await asyncio.gather(*(on_each(games, partial(play, fault=fault)) for fault in ("crash", "hang", "exit")))
