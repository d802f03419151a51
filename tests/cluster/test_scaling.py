from tests.cluster.support.steps import in_play, on_each, settles


async def test_a_fleet_grows_with_its_matches_and_shrinks_around_those_that_go_on(installed, games, players):
    await in_play(games, players, matches=1)

    async def wave(game):
        short = await players.start_many(game, 3)
        await players.start(game)
        await settles(game, 5)
        await players.end(short)
        await settles(game, 2)
        await game.autoscale(buffer=1)
        await settles(game, 2, buffer=1)

    await on_each(games, wave)
