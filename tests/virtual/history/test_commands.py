"""What `status` and `why` wait for and print, in virtual time, on a STAND-IN for the API server."""

import asyncio
import time

from autoscaler.cli.output.status import show_status
from autoscaler.history.answers import AutoscalerNow, Overview
from autoscaler.history.client import Controllers, Shard, When
from autoscaler.history.reader import Reader
from autoscaler.history.releases.past import present_release
from autoscaler.history.why import history_at
from autoscaler.kube.clock import monotonic
from crds.conditions import to_timestamp
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.record import KEY, controllers_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time


def delayed_reader(cluster, seconds_for):
    async def get(path):
        await asyncio.sleep(seconds_for(path))
        (shard,) = await controllers_of(cluster)._find()
        return await shard.get(path)

    async def find():
        return [Shard("the stand-in", get)]

    return Reader(Controllers(find), cluster.api, "ns")


@in_virtual_time
async def test_why_waits_for_a_hanging_controller_only_once_and_a_watch_asks_again():
    async with virtual_cluster(fleet(1), autoscaler(buffer(1))) as cluster:
        await asyncio.sleep(5)
        delay = 3600
        reader = delayed_reader(cluster, lambda _: delay)
        began = monotonic()
        key = await reader.locate(KEY.name, None)
        history, _ = await history_at(reader, key, cluster.clock.now())
        await present_release(reader, key)
        assert monotonic() - began < 4.5
        assert history.notes[0] == "Can't reach the controller: no answer in 4 s."
        _, ahead = await reader.stored_fleet(key, When(600, time.time() + 300))
        assert ahead.unobserved[0].end <= to_timestamp(time.time())

        assert not (await reader.overview(None)).autoscalers[0].live
        assert monotonic() - began < 9
        delay = 0
        assert (await reader.overview(None)).autoscalers[0].live


@in_virtual_time
async def test_a_long_read_of_the_record_is_not_taken_for_a_hang():
    async with virtual_cluster(fleet(0), autoscaler(buffer(1))) as cluster:
        await asyncio.sleep(5)
        reader = delayed_reader(cluster, lambda path: 10 if "/story" in path else 0)
        assert (await reader.history(KEY, When(60))).decisions


def test_status_names_the_leaving_nodes(capsys):
    show_status(
        Overview(0, [AutoscalerNow("ns", "game", live=True, leaving_nodes=7, leaving_node_names=list("abcdefg"))])
    )
    assert "It has servers on 7 nodes that are leaving: a, b, c, d, e and 2 more." in capsys.readouterr().out
