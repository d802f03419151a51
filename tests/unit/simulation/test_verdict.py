"""How `compare` judges a run, given what really ran and how far off the replay of that was."""

import pytest

from autoscaler.simulation.recorded.verdict import Yardstick
from autoscaler.simulation.results import Run


def run(hours, missed=0, dropped=0):
    return Run("v1", "FleetAutoscaler", "ns", "it", server_hours=hours, missed=missed, dropped=dropped)


@pytest.mark.parametrize(
    ("actual", "check", "other", "outcome"),
    [
        pytest.param(run(100), run(100), run(98), "Better", id="a small saving, with an exact replay"),
        pytest.param(run(100), run(97), run(97), "NoClearDifference", id="a saving that is the replay's error"),
        pytest.param(run(100), run(104), run(101), "NoClearDifference", id="cheaper only than the check"),
        pytest.param(run(100), None, run(96), "NoClearDifference", id="a small saving, with no check"),
        pytest.param(run(100), None, run(94), "Better", id="a large saving, with no check"),
        pytest.param(run(100, 40), run(100, 35), run(100, 5), "Better", id="far fewer misses"),
        pytest.param(run(100, 40), run(100, 4), run(100, 5), "NoClearDifference", id="misses that the replay lacks"),
        pytest.param(run(100, 2), run(100, 2), run(100), "NoClearDifference", id="two estimated misses"),
        pytest.param(run(100), run(100), run(80, 1), "TradeOff", id="a saving that costs one request"),
        pytest.param(run(100), run(100), run(80, dropped=3), "TradeOff", id="a saving that drops players"),
        pytest.param(run(100, 40), run(100, 40), run(100, 90), "Worse", id="more misses"),
        pytest.param(run(0), run(0), run(1), "Worse", id="servers where there were none"),
    ],
)
def test_only_a_difference_beyond_the_error_counts(actual, check, other, outcome):
    assert Yardstick(actual, check).judge(other).outcome == outcome
