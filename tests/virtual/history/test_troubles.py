"""Mistakes that leave a target unsized or its servers wrong are said, and all places give the same figures."""

import asyncio
from datetime import datetime

import pytest

from autoscaler import load_objects, validate, what_if
from tests.support.manifests import (
    AGONES_KIND,
    autoscaler,
    buffer,
    child,
    counter,
    fleet,
    game_set,
    server,
    set_autoscaler,
    webhook,
)
from tests.support.record import controllers_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

NOON = datetime.fromisoformat("2026-01-05T12:00:00Z")


async def row_of(cluster):
    await asyncio.sleep(5)
    return (await controllers_of(cluster).overview(None)).autoscalers[0]


async def troubles(cluster):
    return {trouble.reason: trouble.message for trouble in (await row_of(cluster)).troubles}


@in_virtual_time
async def test_advice_on_a_fleet_that_nothing_scales_is_trouble():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2), mode="Advise")) as cluster:
        cluster.api.put("rivals", autoscaler(buffer(2), "theirs", api_version=AGONES_KIND))
        assert await troubles(cluster) == {}

        cluster.api.remove("rivals", "theirs")
        assert "Set mode: Apply" in (await troubles(cluster))["NothingScales"]
        assert cluster.condition("Degraded")["reason"] == "NothingScales"

        cluster.add(autoscaler(buffer(2), "ours"))
        await asyncio.sleep(5)
        assert cluster.condition("Degraded")["status"] == "False"


@pytest.mark.parametrize("spec", [{}, {"scaleToZero": {"idleSeconds": 1}}])
@in_virtual_time
async def test_a_maximum_of_zero_is_said_everywhere(spec):
    manifests = [fleet(2), autoscaler(buffer(2), maxReplicas=0, **spec)]
    advice = "for no limit, leave the field out"

    assert advice in str(validate(load_objects(manifests)).results[0].warnings)
    assert advice in str(what_if(load_objects(manifests)).decisions[0].warnings)
    async with virtual_cluster(*manifests) as cluster:
        assert advice in (await troubles(cluster))["MaximumIsZero"]


@in_virtual_time
async def test_a_misspelt_field_in_a_sets_template_is_trouble_until_it_is_corrected():
    misspelt = game_set(2)
    misspelt["spec"]["template"]["spec"]["prots"] = [{"containerPort": 7777}]
    async with virtual_cluster(misspelt, set_autoscaler(buffer(2))) as cluster:
        assert list(await troubles(cluster)) == ["BadTemplate"]
        (event,) = [event for event in cluster.api.objects["events"].values() if event["reason"] == "BadTemplate"]
        assert "spec.template.spec.prots: unknown field" in event["message"]
        assert "did you mean ports?" in event["message"]

        cluster.api.edit("gameserversets", "game", {"spec": {"template": {"spec": {"prots": None}}}})
        assert await troubles(cluster) == {}


@pytest.mark.parametrize(
    ("scaler", "spare"),
    [
        (autoscaler(webhook()), 3),
        (autoscaler(buffer(2)), 2),
        (autoscaler(counter(20)), 29),
        (autoscaler(buffer(2), mode="Advise", allocatable={"matchLabels": {"region": "eu"}}), 0),
    ],
)
@in_virtual_time
async def test_the_metric_and_status_give_the_same_spare_room(scaler, spare):
    async def answer(*_):
        await asyncio.Event().wait()

    async with virtual_cluster(fleet(3, capacity=10), answer=answer) as cluster:
        cluster.join()
        cluster.add(scaler)

        assert (await row_of(cluster)).spare == spare
        samples = cluster.manager.exporter._objects()
        assert [value for name, _, value in samples if name == "fleetscale_spare_room"] == [spare]


@pytest.mark.parametrize(
    ("manifests", "make"),
    [
        ([fleet(2), autoscaler(buffer(2))], server),
        ([game_set(2), set_autoscaler(buffer(2))], child),
        ([game_set(2)], child),
    ],
)
def test_what_if_warns_of_servers_that_have_long_had_no_node(manifests, make):
    stuck = make("stuck", "Starting", node="", creationTimestamp="2026-01-05T09:00:00Z")
    new = make("new", "Starting", node="", creationTimestamp="2026-01-05T11:59:00Z")

    report = what_if(load_objects([*manifests, stuck, new]), at=NOON)

    (warning,) = [text for text in [*report.decisions, *report.sets][0].warnings if "no node" in text]
    assert warning.startswith("1 server that can take no player had no node after up to 3 h: stuck.")
