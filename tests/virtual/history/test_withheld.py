"""A message that the record withholds is read from status, on a STAND-IN for the API server."""

import asyncio

from autoscaler.history.answers import ROOT
from autoscaler.history.reader import Reader
from autoscaler.kube.clock import monotonic
from tests.support.dashboard import without_cluster
from tests.support.manifests import autoscaler, buffer, game_set, set_autoscaler
from tests.support.record import controllers_of, routes_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

PLACE = "The message is in the condition AbleToScale of the FleetAutoscaler scaler."


def messages(rows):
    return [trouble.message for row in rows for trouble in row.troubles]


@in_virtual_time
async def test_a_sets_message_is_in_the_readers_answer_and_never_in_the_records():
    misspelt = game_set(2)
    misspelt["spec"]["template"]["spec"]["prots"] = []
    async with virtual_cluster(misspelt, set_autoscaler(buffer(2))) as cluster:
        await asyncio.sleep(5)
        (message,) = messages((await Reader(controllers_of(cluster), cluster.api, "ns").overview(None)).autoscalers)
        assert "spec.template.spec.prots: unknown field" in message
        assert b"prots" not in await routes_of(cluster)(ROOT)
        (message,) = messages((await without_cluster(controllers_of(cluster)).overview(None)).autoscalers)
        assert message.endswith("of the GameServerSet game. Reading it takes a kubeconfig.")


@in_virtual_time
async def test_many_take_one_list_and_a_user_who_may_not_list_gets_them_by_name():
    lost = [autoscaler(buffer(1), f"lost-{number:02}", fleetName=f"nowhere-{number:02}") for number in range(12)]
    async with virtual_cluster(*lost) as cluster:
        await asyncio.sleep(5)
        wanted = [cluster.condition("AbleToScale", f"lost-{number:02}")["message"] for number in range(12)]
        lists = cluster.api.lists["fleetautoscalers"]
        reader = Reader(controllers_of(cluster), cluster.api, "ns")
        for _ in range(2):
            assert messages((await reader.overview(None)).autoscalers) == wanted
        assert cluster.api.lists["fleetautoscalers"] == lists + 1
        cluster.api.forbidden = {"fleetautoscalers"}
        reader = Reader(controllers_of(cluster), cluster.api, "ns")
        assert messages((await reader.overview(None)).autoscalers) == wanted


@in_virtual_time
async def test_an_api_server_that_hangs_holds_nothing_up_and_no_other_reasons_message_is_shown():
    async with virtual_cluster(autoscaler(buffer(1))) as cluster:
        await asyncio.sleep(5)
        rows = (await controllers_of(cluster).overview(None)).autoscalers
        withheld = Reader(controllers_of(cluster), cluster.api, "ns").messages
        cluster.api.delays["ns"] = 3600
        began = monotonic()
        assert messages(await withheld.fill_in(rows, 0.2)) == [f"{PLACE} The API server has not given it yet."]
        assert monotonic() - began < 0.3
        await asyncio.sleep(11)
        cluster.api.delays.clear()
        assert messages(await withheld.fill_in(rows, 0.2)) == [f"{PLACE} The API server does not answer."]

        cluster.add(game_set(0))
        cluster.api.edit(
            "fleetautoscalers", "scaler", {"spec": set_autoscaler(buffer(1))["spec"] | {"fleetName": None}}
        )
        await asyncio.sleep(61)
        assert messages(await withheld.fill_in(rows, 0.2)) == [f"{PLACE} That has just changed."]
