"""A real controller on a real API server, whose disk fails. It must go on scaling, and say what is wrong."""

import asyncio
import fcntl
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import pytest

from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet
from tests.support.usage import metric

SCALER = autoscaler(buffer(1), sync=every(1))
# A disk is taken to hang after 2 s and not 20, and a reader waits 1 s and not 8.
HASTY = """
import runpy
from autoscaler.history import journal, store
journal.BATCH_SECONDS, journal._MAX_WAIT_SECONDS, journal._TIMEOUT_SECONDS, store.READ_SECONDS = 0.3, 2, 0.5, 1
runpy.run_module("autoscaler", run_name="__main__")
"""


class Operator:
    def __init__(self, space, controller, cli, sizes):
        self.space, self.controller, self._cli, self._sizes = space, controller, cli, sizes

    async def run(self, *arguments):
        place = "-n", self.space.name, "--controller", self.controller.history_url, "--kubeconfig", os.devnull
        result = await asyncio.to_thread(self._cli, *arguments, *place)
        assert result.exit_code == 0, result.stderr
        return " ".join(result.stdout.split())

    async def scales(self):
        """Returns how `why` words the decision."""
        await self.space.patch(SCALER, {"spec": {"policy": buffer(size := next(self._sizes))}})
        await eventually(self.space.replicas, size)
        return f"a buffer of {size} = {size}."

    async def records(self):
        await eventually(lambda: metric(self.controller, "fleetscale_history_healthy"), 1)
        decision = await self.scales()

        async def is_told():
            return decision in await self.run("why", "scaler")

        await eventually(is_told)
        assert "not being recorded" not in await self.run("status")
        return decision

    async def is_told(self, words):
        for text in (await self.run("status"), await self.run("why", "scaler"), self.controller.log.read_text()):
            assert words in text

    async def loses_history_alone(self, cause):
        await eventually(lambda: metric(self.controller, "fleetscale_history_healthy"), 0)
        await self.scales()
        await self.is_told(f"History is not being recorded: {cause}")
        assert await metric(self.controller, "fleetscale_history_lost_batches_total") > 0
        assert await self.controller.ready()


@pytest.fixture
async def start(plane, space, cli, tmp_path):
    await space.create(fleet(0), SCALER)
    sizes, logs = count(2), count()

    @asynccontextmanager
    async def start(file, *arguments, prefix=(), hasty=True):
        log, program = tmp_path / f"{next(logs)}.log", ("-c", HASTY) if hasty else ("-m", "autoscaler")
        program = (*prefix, sys.executable, *program)
        arguments = ("--history", file, *arguments)
        async with installed_controller(
            plane, log, *arguments, program=program, watchNamespace=space.name
        ) as controller:
            yield Operator(space, controller, cli, sizes)
        assert "Traceback" not in log.read_text()

    return start


def mounted(folder, options):
    """Returns the start of a command that has a small disk of its own at this folder. It needs user namespaces."""
    folder.mkdir()
    script = f'mount -t tmpfs -o {options} disk "$0" && exec "$@"'
    return "unshare", "--map-root-user", "--mount", "sh", "-c", script, folder


async def test_a_full_disk_costs_history_until_there_is_room(start, tmp_path):
    async with start((disk := tmp_path / "disk") / "history", prefix=mounted(disk, "size=1m")) as operator:
        before = await operator.records()
        filler = Path(f"/proc/{operator.controller.pid}/root{disk}/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(1 << 20))

        words, told_by = "History is not being recorded: its disk is full", set()

        async def overflows():
            """The file's last pages have room for a small batch, so the fault comes and goes."""
            for _ in range(20):
                await operator.scales()
            if not await metric(operator.controller, "fleetscale_history_healthy"):
                for command in {("status",), ("why", "scaler")} - told_by:
                    if words in await operator.run(*command):
                        told_by.add(command)
            return len(told_by)

        await eventually(overflows, 2, seconds=90)
        assert words in operator.controller.log.read_text()
        assert await metric(operator.controller, "fleetscale_history_lost_batches_total") > 0
        await operator.scales()
        assert before in await operator.run("why", "scaler", "-o", "json")
        filler.unlink()
        await operator.records()
        assert before in await operator.run("why", "scaler", "-o", "json")


async def test_a_read_only_disk_costs_history_alone(start, tmp_path):
    async with start((disk := tmp_path / "disk") / "history", prefix=mounted(disk, "ro"), hasty=False) as operator:
        await operator.loses_history_alone("its file can't be opened")
        assert operator.controller.stop() == 0


async def test_a_disk_that_hangs_costs_history_alone_and_does_not_delay_a_stop(start, tmp_path):
    """While we hold a lease on the file, the kernel blocks whoever opens it, as a dead network disk would."""
    (file := tmp_path / "history").touch()
    usual = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with file.open("r+") as leased:
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            async with start(file) as operator, start(file) as stopped:
                assert await asyncio.to_thread(stopped.controller.stop) == 0
                await operator.loses_history_alone("its disk does not answer")
                assert "can't be read: its disk does not answer" in await operator.run("why", "scaler")
                leased.close()
                await operator.records()
    finally:
        signal.signal(signal.SIGIO, usual)


async def test_of_two_replicas_on_one_file_the_second_takes_it_over_when_the_first_is_killed(start, tmp_path):
    async with start(tmp_path / "history", "--lease-seconds=4") as first:
        before = await first.records()
        async with start(tmp_path / "history") as second:
            await second.loses_history_alone("another process has its file open")
            first.controller.stop(signal.SIGKILL)
            await second.records()
            assert before in await second.run("why", "scaler")


async def test_a_corrupt_file_and_then_a_newer_one_are_set_aside_and_it_says_so(start, tmp_path):
    (file := tmp_path / "history").write_text("junk" * 100)
    for kind in ("corrupt", "newer"):
        async with start(file, hasty=False) as operator:
            await operator.records()
            await operator.is_told(f"set aside as history.{kind}-1")
            assert await metric(operator.controller, "fleetscale_history_set_aside_total") == 1
            assert operator.controller.stop() == 0
        upgrade = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA user_version = 99')"
        subprocess.run([sys.executable, "-c", upgrade, file], check=True)


async def test_a_standby_keeps_its_own_record_and_says_whose_it_is(start, tmp_path):
    async with start(tmp_path / "first") as leader:
        await leader.scales()
        async with start(tmp_path / "second") as standby:
            before = await standby.records()
            assert "This is a standby's record" in await standby.run("why", "scaler")
            assert leader.controller.stop() == 0
            await standby.records()
            told = await standby.run("why", "scaler")
            assert (before in told, "standby" in told) == (True, False)
