"""What a fleet's page says of a node that is leaving, from the real controller in virtual time."""

import asyncio
import re
from html import unescape

import pytest

from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import fleet_page
from autoscaler.web.dashboard.ranges import Range
from tests.support.dashboard import without_cluster
from tests.support.manifests import autoscaler, buffer, counter, fleet, game_set, node, server, set_autoscaler
from tests.support.record import KEY, controllers_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


async def leaving_text(cluster):
    view = await FleetReader(without_cluster(controllers_of(cluster))).read(KEY, Range())
    found = re.search(r'<section id="leaving">.*?</section>', fleet_page(view, Range()), re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]*>", "", found[0])).split()) if found else ""


@pytest.mark.parametrize(("target", "scaler"), [(fleet, autoscaler), (game_set, set_autoscaler)])
@in_virtual_time
async def test_lobbies_hold_a_cordoned_node_until_a_drain_closes_them(target, scaler):
    async with virtual_cluster(target(3, capacity=10), scaler(counter(15), retire={"deadline": "1h"})) as cluster:
        fullest, *_, other = [cluster.join() for _ in range(13)]
        await asyncio.sleep(60)
        assert await leaving_text(cluster) == ""

        cluster.place = lambda: "n2"
        cluster.api.put("nodes", node("n1", unschedulable=True))
        await asyncio.sleep(120)
        text = await leaving_text(cluster)
        assert "n1 is cordoned. 2 servers hold it, with 13 players." in text
        assert f"{fullest} 10 players Not cordoned. {other} 3 players Still takes new players." in text
        assert "fleetscale drain --node n1" in text

        for name in (fullest, other):
            cluster.api.edit("gameservers", name, {"metadata": {"labels": {"fleetscale.dev/drain-requested": "true"}}})
        await asyncio.sleep(120)
        text = await leaving_text(cluster)
        assert "n1 is being drained. 2 servers hold it" in text
        assert re.search(rf"{other} 3 players Cordoned since [\d:]+ \(LeavingNode\)\. At [\d:]+, its deadline", text)
        assert "fleetscale drain" not in text


@in_virtual_time
async def test_the_emptiest_of_over_500_nodes_comes_first_if_it_is_leaving():
    async with virtual_cluster(fleet(0), autoscaler(buffer(1), mode="Advise")) as cluster:
        for number in range(501):
            cluster.api.put("gameservers", server(f"match-{number}", "Allocated", f"node-{number:03}"))
        cluster.api.put("gameservers", server("theirs", "Allocated", "node-500", owner="other"))
        cluster.api.put("nodes", node("node-500", taints=[{"key": "karpenter.sh/disrupted"}]))
        await asyncio.sleep(2)
        detail = await controllers_of(cluster).detail(KEY)
        assert (len(detail.nodes), detail.nodes[0].name) == (500, "node-500")
        assert detail.autoscaler.leaving_node_names == ["node-500"]
        text = await leaving_text(cluster)
        assert "node-500 is being removed. 1 server holds it. match-500 Allocated" in text
        assert "Other fleets have 1 server in use on it." in text
        assert "karpenter.sh/disrupted" in text
