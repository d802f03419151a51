"""Gives each test a namespace, games and players, and fails it if a bot has lost a match."""

import asyncio
import secrets

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from tests.cluster.harness.layout import KUBECONFIG, LOGS
from tests.cluster.harness.nodes import NODES
from tests.cluster.harness.shell import kubectl
from tests.cluster.support import agones as real_agones
from tests.cluster.support import chart
from tests.cluster.support.games import AgonesGame, FleetGame, PodGame
from tests.cluster.support.players import Players
from tests.support.cluster import Space

__all__ = ["agones", "client", "games", "installed", "not_installed", "players", "space"]
# Only what the games need is added to the chart's defaults.
VALUES = {"platforms": {"pods": True}}


@pytest.fixture(scope="session")
async def client():
    async with connect(Credentials(KUBECONFIG)) as client:
        yield client


@pytest.fixture(scope="session")
async def agones(client):
    """The real Agones, or None if its binaries were not given."""
    if not real_agones.IS_GIVEN:
        yield None
        return
    async with real_agones.running_agones(client) as agones:
        yield agones


@pytest.fixture
async def installed(agones, request):
    """Today's chart. It is left running for the next test."""
    await chart.TODAY.install(**VALUES)
    yield
    assert "Traceback" not in await chart.save_logs(request.node.name)


@pytest.fixture
async def not_installed(agones, request):
    """For a test that installs fleetscale itself."""
    await chart.uninstall()
    yield
    logs = await chart.save_logs(request.node.name)
    await chart.uninstall()
    assert "Traceback" not in logs


@pytest.fixture
async def space(client, agones, request):
    name = f"games-{secrets.token_hex(3)}"
    await kubectl("create", "namespace", name)
    if agones:
        await real_agones.set_up_namespace(name)
    yield Space(client, name)
    state = await kubectl("get", "-n", name, "fss,fsa,fleetpools,pods,events", "-o", "wide")
    (LOGS / f"namespace-{request.node.name}.log").write_text(state)
    for node in NODES:
        if not node.is_running:
            node.start()
        await node.until_ready()
        await kubectl("uncordon", node.name)
    await kubectl("delete", "namespace", name, "--wait=false")
    await kubectl("wait", "-n", name, "--for=delete", "pods", "--all", "--timeout=90s")
    assert not (agones and agones.controller.has_exited())


@pytest.fixture
def games(space, agones):
    """One game of each kind that can run. A scenario plays on all of them at once."""
    on_agones = [AgonesGame(space, "arena", agones), FleetGame(space, "duel", agones)] if agones else []
    return [PodGame(space, "rooms"), *on_agones]


@pytest.fixture
async def players(space, record_property):
    players = Players()
    yield players
    await asyncio.gather(*(match.end() for match in players.matches))
    record_property("matches", (len(players.matches), len(players.lost), len(players.unexcused_losses)))
    assert players.unexcused_losses == []
