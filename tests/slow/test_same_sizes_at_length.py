"""Plays many more of the stories on which the controller, the simulator and what-if must agree."""

import pytest

from tests.slow.test_same_sizes import as_in_the_simulator, check_the_simulator, check_what_if, draw_story


@pytest.mark.parametrize(
    ("theme", "count"), [("any", 55), ("retire", 15), ("pool", 15), ("hold", 15), ("restart", 15), ("demand", 8)]
)
def test_all_three_give_the_same_sizes(theme, count, monkeypatch):
    as_in_the_simulator(monkeypatch)
    for seed in range(100, 100 + count):
        check_the_simulator(draw_story(theme, seed))
    for seed in range(100, 100 + 2 * count):
        check_what_if(draw_story(theme, seed), seed)
