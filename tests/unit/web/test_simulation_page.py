"""The figures and axes of the simulation's page."""

import pytest

from autoscaler.simulation.figures import run_labels, success
from autoscaler.web.charts.axes import time_ticks, value_ticks
from autoscaler.web.simulation.page import render_page
from tests.support.simulation_reports import START, YEAR, report, run


def test_cost_is_shown_only_with_a_price():
    assert "<th>Cost</th>" not in render_page(report([run("free")]))
    assert ">1,234.50</td>" in render_page(report([run("priced", cost=1234.5)]))


def test_one_miss_is_not_full_success():
    assert success(run("a", requests=10**7, missed=1)) == "99.99%"


def test_runs_of_one_name_are_told_apart():
    assert run_labels([run("a"), run("a"), run("a", namespace="eu")]) == ["default/a #1", "default/a #2", "eu/a"]


@pytest.mark.parametrize(
    ("highest", "ticks"), [(0, [0, 1]), (7, [0, 2, 4, 6, 8]), (1234, [0, 500, 1000, 1500]), (2.5, [0, 1, 2, 3])]
)
def test_value_ticks_are_round(highest, ticks):
    assert value_ticks(highest) == ticks


@pytest.mark.parametrize(
    ("span", "first"),
    [(120, ["00:00:15", "00:00:30"]), (7 * 86_400, ["Mar 03", "Mar 04"]), (3 * YEAR, ["Jul 2026", "Jan 2027"])],
)
def test_time_ticks_are_round(span, first):
    assert [text for _, text in time_ticks(START + 7, START + span)][:2] == first
