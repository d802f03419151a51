"""`fleetscale dashboard` as an operator runs it, with the real controller, API server and browser."""

import asyncio
import re
import signal
import sys
import time
from functools import partial

import psutil

from autoscaler.kube.background import in_background
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.players_stand_in import PlayersStandIn
from autoscaler.sandbox.process import Process
from crds.conditions import to_timestamp
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet

FULL = autoscaler(buffer(1, maxReplicas=1), "full", sync=every(1))


async def test_a_shortage_appears_and_outlasts_the_controller(page, plane, client, space, tmp_path):
    async with (
        in_background(AgonesStandIn(client, space.name).run()),
        installed_controller(plane, tmp_path / "log", watchNamespace=space.name) as controller,
    ):
        await space.create(fleet(0), FULL, fleet(0, "calm"), autoscaler(buffer(2), "calm", fleetName="calm"))
        options = (
            "--port",
            "0",
            "-n",
            space.name,
            "--controller",
            controller.history_url,
            "--kubeconfig",
            plane.kubeconfig,
        )
        with Process([sys.executable, "-m", "autoscaler", "dashboard", *options], tmp_path / "out") as dashboard:
            await eventually(lambda: "Ctrl-C" in dashboard.log.read_text())
            url = re.search(r"http://\S+", dashboard.log.read_text())[0]
            listening = [each for each in psutil.Process(dashboard.pid).net_connections() if each.status == "LISTEN"]
            assert [each.laddr.ip for each in listening] == ["127.0.0.1"]

            async def soon(selector, words):
                await page.update()
                await eventually(partial(page.says, selector, words))

            await eventually(space.states, {"Ready": 3})
            await page.open(url)
            await soon("#counts", "fine")
            await PlayersStandIn(client, space.name, "game").start_match()
            await soon("tbody tr:first-child", "/full 1 0 0 0 1 1 NothingFree AtMaximum")

            await page.open(f"{url}fleets/{space.name}/full?since=5m")
            assert await page.says("#shortages li", "It was at its maximum of 1")
            assert await page.says("#decision", "1 Allocated + a buffer of 1 = 2.")
            assert await page.says("#nodes .legend", "1 Allocated")
            assert len(await page.texts("#spare .shortage, #spare .unobserved")) == 2

            async def is_in_status():
                return bool(await space.status(FULL, "shortages"))

            await eventually(is_in_status)
            controller.send(signal.SIGSTOP)
            await page.open(f"{url}fleets/{space.name}/full?since=6m", waits=False)
            assert await page.says("#outage", "Waiting for the controller's answer")
            controller.send(signal.SIGCONT)
            await eventually(partial(page.says, "#present h2", "Now"))

            controller.stop()
            nine_hours_ago = to_timestamp(time.time() - 9.5 * 3600)
            await space.patch(FULL, {"status": {"observedTime": nine_hours_ago}}, "status")
            await soon("#outage", "This is what status held 9 h ago.")
            assert await page.says("#outage", "are missing")
            assert await page.texts("#cause") == [f"Cause: {controller.history_url}: connection refused."]
            assert await page.says("#next code", "kubectl get pods")
            assert await page.says("#present h2", "From status, as of")
            assert await page.says("#figures", "In use ? Spare ?")
            assert await page.says("#shortages li", "It was at its maximum of 1")
            assert await page.texts(".plot") == []

            await page.open(url)
            assert await page.says("tbody tr:first-child", "Status, 9 h old")

            assert await asyncio.to_thread(dashboard.stop, signal.SIGINT) == 0
            await soon("#stale", "The dashboard does not answer")
            assert len(dashboard.log.read_text().splitlines()) == 1
