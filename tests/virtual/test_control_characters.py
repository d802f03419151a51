"""What others have written reaches no page, status or Event as a control character."""

import asyncio
import json

from autoscaler.simulation.results import Run, SimulationReport
from autoscaler.web.simulation.page import render_page
from policies.rules.replies import Failure
from tests.support.manifests import autoscaler, fleet, webhook
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time

CLEAR = "\x1b[2J"


def test_the_page_can_be_printed_on_a_terminal():
    runs = [Run("v1", "A", "ns", CLEAR, warnings=[CLEAR]), Run("v1", "A", "ns", "b", error=CLEAR)]
    page = render_page(SimulationReport(runs, notes=[CLEAR], baseline=CLEAR))
    assert ("\x1b" in page, "\\x1b[2J" in page) == (False, True)


@in_virtual_time
async def test_a_callouts_error_is_escaped_in_status_and_events():
    async def refuse(*_):
        return Failure(CLEAR)

    async with virtual_cluster(fleet(2), autoscaler(webhook()), answer=refuse) as cluster:
        await asyncio.sleep(40)
        stored = json.dumps(cluster.api.objects)
        assert "\\x1b[2J" in cluster.condition("AbleToScale")["message"]
    assert "\\u001b" not in stored
