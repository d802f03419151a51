"""The manifests of examples/game, whose servers report their players and are used again."""

from functools import partial

from autoscaler.kube.resources import SETS
from autoscaler.platforms.agones import FLEETS
from tests.cluster.harness.shell import kubectl
from tests.cluster.support.games import FleetGame, PodGame, game_image
from tests.cluster.support.steps import eventually, on_each, settles
from tests.support.shared import ROOT


async def test_a_server_counts_its_players_and_hosts_a_second_match(installed, space, agones, players):
    image = await game_image()
    files = {PodGame(space, "lobbies"): "lobbies.yaml"}
    if agones:
        files[FleetGame(space, "example", agones)] = "fleet.yaml"

    async def counted(game):
        body = await space.client.get((FLEETS if game.kind == "Fleet" else SETS).path(space.name, game.name))
        return body["status"].get("counters", {}).get("players", {}).get("count")

    async def state_of(game, name):
        return next(server.state for server in await game.servers() if server.name == name)

    async def play(game):
        manifest = (ROOT / "examples/game" / files[game]).read_text().replace("registry.example/game:1", image)
        await kubectl("apply", "-n", space.name, "-f", "-", stdin=manifest)
        first = await players.start(game)
        await eventually(partial(counted, game), 1)
        await settles(game, 1)
        await game.space.patch(game.autoscaler, {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}})
        await first.end()
        await eventually(partial(state_of, game, first.server.name), "Ready")
        await eventually(partial(counted, game), 0)
        assert first.server.uid in {match.server.uid for match in await players.start_many(game, 3)}

    await on_each(list(files), play)
