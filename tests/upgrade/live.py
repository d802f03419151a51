"""Runs the released controller from git, stops it in the middle of every scene, and upgrades to today's.

Each scene has a namespace of its own, and all play at once. So there is one upgrade: of the CRDs, the chart and the
process, with the record's file kept.
"""

import asyncio
import subprocess
from contextlib import AsyncExitStack

import aiohttp
import pytest

from autoscaler.kube.background import in_background
from autoscaler.sandbox.process import Process
from tests.support.ci import IN_CI
from tests.support.cluster import eventually, new_space
from tests.support.installed import install_chart
from tests.support.proxy import proxy_to, refusal
from tests.support.shared import ROOT
from tests.support.source import TODAY, Source

RELEASED = "024d518"
_HOME = "upgraded"


def unpack_released(folder):
    """Returns the released source. A clone that lacks the commit skips the test, but not in CI."""
    parts = "autoscaler", "crds", "deploy", "policies", "webhooks"
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASED, *parts], capture_output=True)
    if archive.returncode:
        (pytest.fail if IN_CI else pytest.skip)(f"needs commit {RELEASED}: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Source(folder)


class Stage:
    """What one scene works with."""

    def __init__(self, space, upgrade):
        self.space = space
        self._upgrade = upgrade
        self.is_waiting = False
        # Once this is set, the released controller writes nothing more here, as if it had been killed.
        self.is_cut_off = False
        self._fragment = None
        self._writes_left = 0

    def cut_off_at(self, fragment, after):
        """Cuts the released controller off at a write whose path has this fragment, once so many have passed."""
        self._fragment = fragment
        self._writes_left = after

    def lets_pass(self, path):
        if self._fragment and self._fragment in path:
            self.is_cut_off |= not self._writes_left
            self._writes_left -= 1
        return not self.is_cut_off

    async def upgrade(self):
        """Returns once today's controller leads."""
        self.is_waiting = True
        await self._upgrade.done.wait()

    async def command(self, *arguments):
        """Runs the command line of the version that is installed."""
        upgrade = self._upgrade
        where = "--namespace", self.space.name, "--kubeconfig", upgrade.plane.kubeconfig
        log = upgrade.folder / f"{self.space.name}.log"
        with Process([*upgrade.source.program, *arguments, *where], log) as command:
            await eventually(command.has_exited, seconds=60)
            assert command.stop() == 0, log.read_text()

    async def story(self, autoscaler):
        """What the running controller's record has on an autoscaler."""
        root = self._upgrade.controller.history_url
        url = f"{root}/history/v1/autoscalers/{self.space.name}/{autoscaler}/story?seconds=3600"
        async with aiohttp.ClientSession(raise_for_status=True) as session, session.get(url) as response:
            return await response.json()


class Upgrade:
    def __init__(self, plane, client, folder):
        self.plane = plane
        self.folder = folder
        self.source = unpack_released(folder)
        self.controller = None
        self.done = asyncio.Event()
        self._client = client
        self._stages = {}

    async def play(self, scenes, stand_in=None):
        """Plays the scenes, and returns the finished task of each by its name. `stand_in` plays Agones's part."""
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            proxy = await enter(proxy_to(self.plane, self.folder / "proxied"))
            proxy.interfere = self._refusal
            for name in scenes:
                space = await enter(new_space(self._client))
                self._stages[name] = Stage(space, self)
                if stand_in:
                    await enter(in_background(stand_in(self._client, space.name).run()))

            async with await self._install("released.log", proxy) as self.controller:
                tasks = {name: asyncio.create_task(scene(self._stages[name])) for name, scene in scenes.items()}
                while not all(task.done() or self._stages[name].is_waiting for name, task in tasks.items()):
                    await asyncio.sleep(0.1)
                await asyncio.to_thread(self.controller.stop)

            self.source = TODAY
            async with await self._install("today.log") as self.controller:
                self.done.set()
                await asyncio.wait(tasks.values())
        assert "Traceback" not in self.controller.log.read_text()
        return tasks

    async def _install(self, log_name, proxy=None):
        await self.source.install_crds(self._client)
        # `helm template` can't see the pools, so this is the step that the changelog asks of its users.
        headroom = {"placeholders": True}
        installation = await install_chart(self.plane, namespace=_HOME, chart=self.source.chart, headroom=headroom)
        record = f"--history={self.folder / 'record.db'}"
        return installation.running(self.folder / log_name, record, proxy=proxy, program=self.source.program)

    def _refusal(self, request):
        for stage in self._stages.values():
            is_write = request.method != "GET" and f"/{stage.space.name}/" in request.path
            if is_write and not stage.lets_pass(request.path):
                return refusal(503)
        return None
