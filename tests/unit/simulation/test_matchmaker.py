"""Where simulated players go, and what that costs."""

import random
from collections import Counter

import pytest

from autoscaler import load_objects
from autoscaler.simulation.fleet import VirtualFleet
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.traces.trace import Trace
from tests.support.manifests import buffer, counter, game_set, set_autoscaler
from tests.support.shared import ROOT

HOUR = 3600
NIGHT = Trace([0, HOUR, 5 * HOUR], [20, 8, 8])


def run_of(matchmaker, *objects):
    (run,) = simulate(load_objects(objects), NIGHT, Scenario(config=SimulationConfig(matchmaker=matchmaker))).runs
    return run


@pytest.mark.parametrize(("matchmaker", "best"), [(Matchmaker.pack, max), (Matchmaker.spread, min)])
def test_a_player_joins_the_fullest_or_the_emptiest_server_with_room(matchmaker, best):
    chance, seated = random.Random(1), []
    fleet = VirtualFleet(slots=5, startup_seconds=0, servers_per_node=4, matchmaker=matchmaker)
    for _ in range(3000):
        if fleet.size < 8 and chance.random() < 0.1:
            fleet.create(0)
            fleet.finish_start()
        elif chance.random() < len(seated) / 60:
            fleet.leave(seated.pop(chance.randrange(len(seated))))
        else:
            players = Counter(seated)
            choices = [each for each in players.values() if each < 5] + [0] * fleet.ready
            server = fleet.join()
            assert (players[server] if server else None) == best(choices, default=None)
            seated += [server] if server else []


def test_spread_players_keep_servers_from_emptying():
    lobby = set_autoscaler(counter(60)), game_set(capacity=20)
    packed, spread = run_of(Matchmaker.pack, *lobby), run_of(Matchmaker.spread, *lobby)
    assert spread.series.size[-1] > 1.5 * packed.series.size[-1]
    assert spread.floor_server_hours == packed.floor_server_hours == pytest.approx(14 + 4 * 8, rel=0.05)


def test_with_whole_matches_the_matchmaker_makes_no_difference():
    run = run_of(Matchmaker.spread, set_autoscaler(buffer(2)))
    assert run == run_of(Matchmaker.pack, set_autoscaler(buffer(2)))
    assert run.missed > 0
    assert run.floor_server_hours == pytest.approx(run.server_hours - 2 * 5, abs=0.01)  # All but the buffer.


@pytest.mark.parametrize("command", ["simulate", "tune"])
def test_the_flag_reaches_the_report(cli, write, command):
    path = write([set_autoscaler(counter(8)), game_set(capacity=4)])
    flags = command, "-f", path, "--trace", ROOT / "examples/players.csv", "--peak-servers", "5", "--last", "2h"
    packed, spread = (cli(*flags, *more, "-o", "json").json for more in ([], ["--matchmaker", "spread"]))
    assert (packed["matchmaker"], spread["matchmaker"]) == ("pack", "spread")
    assert "A player joins the emptiest server." in spread["notes"]
    assert cli(*flags, "--matchmaker", "random").exit_code == 2
