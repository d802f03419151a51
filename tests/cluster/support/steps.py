"""Steps that the scenarios share."""

import asyncio
from collections import Counter
from functools import partial

from tests.cluster.harness.nodes import NODES
from tests.cluster.harness.shell import kubectl
from tests.cluster.support.games import game_image
from tests.support import cluster

# Real containers take seconds to start, and longer on a busy machine.
eventually = partial(cluster.eventually, seconds=90, longest_pause=0.7)


async def on_each(games, step):
    """Runs a step on all the games at once, and returns its results."""

    async def named(game):
        try:
            return await step(game)
        except Exception as error:
            error.add_note(f"The game is {game}, a {type(game).__name__}.")
            raise

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(named(game)) for game in games]
    return [task.result() for task in tasks]


async def in_play(games, players, *, matches=2, buffer=2, **spec):
    """Starts each game, and returns the matches that go on in them. `spec` is for the sets and Fleets."""
    image = await game_image()

    async def start(game):
        await game.release(image, **spec)
        await game.autoscale(buffer)
        started = await players.start_many(game, matches)
        await settles(game, matches, buffer)
        return started

    return [match for started in await on_each(games, start) for match in started]


async def settles(game, matches, buffer=2):
    wanted = {"Allocated": matches, "Ready": buffer}
    await eventually(game.states, {state: count for state, count in wanted.items() if count})


async def spares_are_on(node, game, buffer=2):
    async def ready_by_node():
        return Counter(server.node for server in await game.servers() if server.state == "Ready")

    await eventually(ready_by_node, {node.name: buffer})


async def drain_under(games, players):
    """Starts the games on one node, and drains that. It ends with one match of each going on, on the other node."""
    drained, other = NODES
    await kubectl("cordon", other.name)
    matches = await in_play(games, players)
    await kubectl("uncordon", other.name)
    drain = asyncio.create_task(kubectl("drain", drained.name, "--delete-emptydir-data", "--timeout=4m"))
    try:
        await on_each(games, partial(spares_are_on, other))
        later = await on_each(games, players.start)
        assert {match.server.node for match in later} == {other.name}
        await asyncio.sleep(6)  # kubectl tries every 5 s.
        assert not drain.done()
        await players.end(matches)
        await drain
    finally:
        drain.cancel()
    await on_each(games, partial(settles, matches=1))
