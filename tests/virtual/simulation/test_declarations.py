"""A stage or a rule that declares nothing is slow, but right: no shortcut and no kept answer passes it over."""

from dataclasses import replace
from typing import get_args

import pytest

from autoscaler import load_objects
from autoscaler.simulation.simulate import Scenario, simulate
from autoscaler.traces.trace import Trace
from crds.fields.policy import LeafType
from policies.rules import buffer as buffer_rule
from policies.rules.registry import RULES
from policies.rules.rule import PolicyRule
from policies.scaler import stages
from policies.scaler.stages.stage import Stage
from tests.support.manifests import autoscaler, buffer, every, fleet
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time, settle


@pytest.fixture(params=["stage", "rule"])
def ten_more_from(request, monkeypatch):
    """Installs something that adds ten servers from a given time on. It looks at the idle servers."""

    def install(moment):
        def stage(draft):
            if draft.now >= moment and draft.recommendation.strategy.view.order:
                draft.size += 10

        def answer(node, inputs):
            plain = buffer_rule.answer(node, inputs)
            has_more = inputs.now >= moment and inputs.view.order
            return replace(plain, replicas=plain.replicas + 10) if has_more else plain

        if request.param == "stage":
            monkeypatch.setattr(stages, "STAGES", (Stage(stage), *stages.STAGES))
        else:
            monkeypatch.setitem(RULES, "Buffer", PolicyRule(answer))

    return install


def test_every_type_of_leaf_has_a_rule():
    assert set(RULES) == set(get_args(LeafType))


@in_virtual_time
async def test_the_controller_grows_on_a_change_that_only_eases(ten_more_from):
    ten_more_from(START + 20)
    async with virtual_cluster(fleet(3, capacity=4), autoscaler(buffer(2), sync=every(3600))) as cluster:
        lobby, _ = cluster.join(), cluster.join()
        await cluster.clock.until(30)
        assert cluster.replicas() == 3
        cluster.leave(lobby)
        await cluster.clock.until(30.1)
        await settle()
        assert cluster.replicas() == 13


def test_the_simulator_reuses_no_answer(ten_more_from):
    ten_more_from(300)
    (run,) = simulate(load_objects([autoscaler(buffer(2))]), Trace([0, 600], [0, 0]), Scenario()).runs
    assert (run.series.size[290], run.series.size[-1]) == (2, 12)
