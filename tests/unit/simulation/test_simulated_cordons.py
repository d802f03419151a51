"""The rules of `retire` on simulated lobbies."""

import pytest

from autoscaler import load_objects
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.replay import SimulationConfig
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.traces.trace import Trace
from tests.support.manifests import counter, game_set, set_autoscaler

HOUR = 3600
STEADY = Trace([0, 3 * HOUR], [1, 1])


def play(trace, matchmaker, retire, buffer_size=60):
    scenario = Scenario(peak_servers=30, match_seconds=900, config=SimulationConfig(matchmaker=matchmaker))
    objects = set_autoscaler(counter(buffer_size, maxCapacity=10**5), retire=retire), game_set(capacity=20)
    (run,) = simulate(load_objects(objects), trace, scenario).runs
    return run


def test_under_steady_demand_a_server_is_seldom_reopened():
    run = play(STEADY, Matchmaker.spread, {"surplus": True})
    assert run.cordons > 0
    assert (run.missed, run.uncordons <= 3 * 60 / 5) == (0, True)


@pytest.mark.parametrize("matchmaker", Matchmaker)
def test_a_fleet_that_comes_of_age_all_at_once_is_renewed_within_its_buffer(matchmaker):
    # 40 players join during one start-up, which the buffer covers only while some leave open servers.
    run = play(STEADY, matchmaker, {"maxAge": "1h"}, buffer_size=40)
    assert run.missed <= run.requests / 2000
    assert (run.dropped, run.cordons >= 50) == (0, True)


def test_the_players_that_a_deadline_drops_are_reported():
    run = play(STEADY, Matchmaker.pack, {"maxAge": "1h", "deadline": "10m"})
    assert run.dropped > 0
    assert f"retire.deadline dropped {run.dropped:,} players" in run.warnings[-1]
