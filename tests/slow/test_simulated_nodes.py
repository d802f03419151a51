"""Long runs with nodes and pools, against reference figures."""

from dataclasses import replace

import pytest

from autoscaler import load_objects
from autoscaler.simulation.simulate import simulate
from autoscaler.traces.csv_trace import read_csv
from tests.support.manifests import AGONES_KIND, adaptive, autoscaler, buffer, counter, pool, set_autoscaler
from tests.support.shared import SHARED
from tests.unit.simulation.test_nodes import HOUR, SLOW_NODES, WAVE, run


def test_a_row_does_not_depend_on_its_neighbours():
    matches, lobbies = autoscaler(buffer(3), "matches"), autoscaler(counter(30), "lobbies")
    for objects in ([matches, lobbies], [lobbies, matches]):
        runs = {each.name: each for each in simulate(load_objects(objects), WAVE).runs}
        assert (runs["matches"].missed, runs["lobbies"].missed) == (
            run(WAVE, matches).missed,
            run(WAVE, lobbies).missed,
        )


@pytest.mark.parametrize(("fleets", "boot", "size", "over"), [(1, 180, 30, [33.1, 15.0]), (12, 600, 15, [34.7, 56.7])])
def test_the_reference_figures_for_agones_with_nodes_and_a_pool_that_meets_its_target(fleets, boot, size, over):
    if not (path := SHARED / "traces/runescape.csv").exists():
        pytest.skip("needs ../shared/traces")
    trace, config = read_csv(str(path)), replace(SLOW_NODES, node_startup_seconds=boot)
    scenario = {"last_seconds": 72 * HOUR, "peak_servers": 500, "match_cv": 0.3, "fleets": fleets, "config": config}
    policies = buffer("20%", minReplicas=5), buffer(size)
    theirs = [run(trace, autoscaler(each, api_version=AGONES_KIND), **scenario) for each in policies]
    assert [100 * each.node_hours / each.floor_node_hours - 100 for each in theirs] == pytest.approx(over, abs=3)
    ours = run(trace, set_autoscaler(adaptive()), pool(headroom={"servers": "Auto"}), **scenario)
    assert ours.missed <= ours.requests / 1000
    assert ours.node_hours <= 0.89 * max(each.node_hours for each in theirs)
