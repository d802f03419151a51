import asyncio
from functools import partial

import pytest

from tests.cluster.harness.layout import REGISTRY
from tests.cluster.harness.shell import run
from tests.cluster.support.games import PodGame, game_image
from tests.cluster.support.steps import eventually, in_play, on_each, settles

IN_PLACE = {"strategy": {"type": "InPlace"}}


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


async def test_an_image_that_crashes_in_play_is_aborted(installed, games, players):
    in_place = PodGame(games[0].space, "halls")
    sets = sets_among(games)
    await asyncio.gather(in_play(sets, players, matches=1), in_play([in_place], players, matches=1, **IN_PLACE))
    good, bad = await game_image(), await game_image(2, "crash")

    async def release(game):
        await game.release(bad, **(IN_PLACE if game is in_place else {}))
        async with players.coming_and_going(game, game, seconds=8):
            await eventually(partial(phase, game), "Aborted", seconds=180)
        await eventually(partial(game.idle, "image"), {good})
        assert (await players.start(game)).version == "1"

    try:
        await on_each([*sets, in_place], release)
    finally:
        players.excuse(match for match in players.matches if match.version == "2")
    assert len(players.lost) >= 3 * (len(sets) + 1)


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
