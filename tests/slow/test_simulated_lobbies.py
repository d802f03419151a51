"""Adaptive meets its target on simulated lobbies and batches, and costs little more than it must."""

from array import array
from dataclasses import replace

import pytest

from autoscaler import load_objects
from autoscaler.simulation.replay import Replay, SimulationConfig
from autoscaler.simulation.workload import make_workload
from autoscaler.traces.trace import Trace
from tests.support.manifests import adaptive, counter, game_set, set_autoscaler

HOUR = 3600
ON_PLAYERS = adaptive(key="players", targetSuccess="99%")


def players(slots, servers, *, party=1, every=0):
    """Draws a rise and a fall of players who come in parties, or are seated in rounds `every` so many seconds."""
    trace = Trace([0, 2 * HOUR, 3 * HOUR], [share * servers / party for share in (0.5, 1, 0.8)])
    drawn = make_workload(trace, slots=slots, match_seconds=600, seed=1)
    arrivals = [(at // every + 1) * every for at in drawn.arrivals] if every else drawn.arrivals
    running, arrivals, stays = (
        [each for each in values for _ in range(party)] for values in (drawn.running, arrivals, drawn.stays)
    )
    return replace(drawn, running=running, arrivals=array("d", arrivals), stays=array("d", stays))


def play(policy, workload):
    inventory = load_objects([set_autoscaler(policy), game_set(capacity=workload.slots)])
    scaler = inventory.autoscalers[0].model
    return Replay(scaler, inventory.target(scaler.target), workload, SimulationConfig(startup_seconds=61)).run()


@pytest.mark.parametrize("batching", [{}, {"party": 5}, {"every": 20}], ids=["singly", "parties", "rounds"])
def test_a_lobby_fleet_meets_its_target_on_less_than_the_joins_of_one_start_up(batching):
    workload = players(20, 50, **batching)
    ours, fixed = play(ON_PLAYERS, workload), play(counter(80, maxCapacity=10**5), workload)  # 80 join in a minute.
    assert ours.missed <= ours.requests / 100
    assert ours.server_hours < fixed.server_hours


@pytest.mark.parametrize(("batching", "most"), [({"party": 10}, 8), ({"every": 30}, 4)], ids=["parties", "rounds"])
def test_batches_of_matches_meet_the_target_without_the_buffer_of_a_surge(batching, most):
    policy = adaptive(targetSuccess="99%")
    singly, batched = play(policy, players(1, 400)), play(policy, players(1, 400, **batching))
    assert batched.missed <= batched.requests / 100
    assert singly.idle_server_hours < batched.idle_server_hours < most * singly.idle_server_hours
