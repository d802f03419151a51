"""How the controller shares its time and its errors among autoscalers, in virtual time."""

import asyncio

import pytest

from policies.scaler.scaler import Scaler
from tests.support.manifests import adaptive, autoscaler, buffer, every, fleet, game_set
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle


def fleets(number, prefix, replicas, namespace="ns"):
    """Returns Fleets with autoscalers that want one server of each."""
    for name in (f"{prefix}-{index}" for index in range(number)):
        yield fleet(replicas, name, namespace=namespace)
        yield autoscaler(buffer(1), name, namespace=namespace, fleetName=name, sync=every(3600))


@in_virtual_time
async def test_fleets_that_shrink_together_share_their_lists_and_delay_no_growth():
    async with virtual_cluster(*fleets(1, "busy", 1)) as cluster:
        cluster.api.delays["ns"] = 0.1
        cluster.api.lists.clear()
        cluster.add(*fleets(200, "large", 2))
        await cluster.clock.until(1)
        cluster.join("busy-0")
        await cluster.clock.until(60)
    assert (1.1, "busy-0", 2) in cluster.resizes
    assert {name for at, name, size in cluster.resizes if size == 1} == {f"large-{index}" for index in range(200)}
    assert cluster.api.lists["gameservers"] <= 200 / 5


@in_virtual_time
async def test_a_slow_namespace_delays_neither_growth_nor_shrinking_nor_status_elsewhere():
    async with virtual_cluster() as cluster:
        cluster.api.delays["slow"] = 30
        sets = (game_set(0, f"set-{index}", namespace="slow") for index in range(100))
        cluster.add(*fleets(100, "small", 0, "slow"), *fleets(100, "large", 2, "slow"), *sets)
        await cluster.clock.until(45)
        cluster.add(*fleets(1, "grows", 0), *fleets(1, "shrinks", 2), game_set(0))
        cluster.api.edit("gameserversets", "game", {"spec": {"replicas": 3}})
        await asyncio.sleep(0.5)
        assert (cluster.replicas("grows-0"), cluster.replicas("shrinks-0"), len(cluster.servers())) == (1, 1, 3)
        assert cluster.status("shrinks-0")["desiredReplicas"] == 1


@pytest.mark.parametrize(("broken", "condition"), [("observe", "Degraded"), ("step", "AbleToScale")])
@in_virtual_time
async def test_an_error_over_one_autoscaler_is_its_condition_and_no_more(broken, condition, monkeypatch):
    async with virtual_cluster(fleet(1), autoscaler(adaptive(), sync=every(10)), *fleets(1, "other", 1)) as cluster:
        working = getattr(Scaler, broken)

        def failing(self, *arguments, **options):
            is_ours = self._setup.autoscaler.metadata.name == "scaler"
            if is_ours and (broken == "step" or type(arguments[0]).__name__ == "ServerUpdated"):
                raise KeyError("players")
            return working(self, *arguments, **options)

        with monkeypatch.context() as patched:
            patched.setattr(Scaler, broken, failing)
            cluster.join()
            cluster.join("other-0")
            await settle()
            assert cluster.replicas("other-0") == 2
            await asyncio.sleep(1)
            assert cluster.condition(condition)["reason"] == "InternalError"
        await asyncio.sleep(400)
        assert cluster.condition(condition)["reason"] in ("Ready", "AsExpected")
