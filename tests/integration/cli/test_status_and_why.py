"""`status` and `why` as an operator runs them, against the real controller."""

import asyncio
import json
import os
import signal
import sys
import time
from datetime import UTC, datetime
from functools import partial

import pytest

from autoscaler.kube.background import in_background
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from crds.conditions import to_timestamp
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet

NOBODY = "http://127.0.0.1:1"
FULL = autoscaler(buffer(1, maxReplicas=1), "full", sync=every(1))


@pytest.fixture(scope="module")
async def night(plane, client, tmp_path_factory):
    """One fleet is calm, and the other has had nothing free for some seconds."""
    async with (
        new_space(client) as space,
        in_background(AgonesStandIn(client, space.name).run()),
        installed_controller(plane, tmp_path_factory.mktemp("night") / "log", watchNamespace=space.name) as controller,
    ):
        await space.create(fleet(0), FULL, fleet(0, "calm"), autoscaler(buffer(2), "calm", fleetName="calm"))
        await eventually(space.states, {"Ready": 3})
        await space.set_status(next(each for each in await space.names() if each.startswith("game")), state="Allocated")

        async def is_in_status():
            return bool(await space.status(FULL, "shortages"))

        await eventually(is_in_status)
        yield space, controller.history_url


@pytest.fixture
def run(cli, plane, night):
    def run(*arguments, url=night[1], kubeconfig=plane.kubeconfig):
        return asyncio.to_thread(cli, *arguments, "--kubeconfig", kubeconfig, *(["--controller", url] if url else []))

    return run


async def test_status_puts_trouble_first(run, night):
    header, full, calm, *rest = (await run("status")).stdout.splitlines()
    assert header.split()[:5] == ["AUTOSCALER", "IN", "USE", "SPARE", "STARTING"]
    assert full.split() == [
        f"{night[0].name}/full",
        "1",
        "0",
        "0",
        "0",
        "1",
        "Maximum",
        "-",
        "NothingFree,",
        "AtMaximum",
    ]
    assert calm.split()[1:] == ["0", "2", "0", "0", "2", "-", "-", "-"]
    assert "It was at its maximum of 1" in rest[2]
    rows = (await run("status", "-o", "json")).json["autoscalers"]
    assert [(each["name"], each["spare"], each["live"]) for each in rows] == [("full", 0, True), ("calm", 2, True)]


@pytest.mark.parametrize(("url", "cause"), [(NOBODY, "127.0.0.1:1"), (None, "no Service of fleetscale's")])
async def test_without_a_controller_status_shows_what_is_stored_and_says_what_is_not(run, night, url, cause):
    result = await run("status", "-n", night[0].name, url=url)
    first, stale, missing, _, full, *_ = result.stdout.splitlines()
    assert (result.exit_code, cause in first, "stale" in stale, "are missing" in missing) == (0, True, True, True)
    assert full.split()[1:7] == ["?", "?", "?", "0", "1", "Maximum"]


async def test_a_url_needs_no_cluster_but_one_of_the_two_must_answer(run, tmp_path):
    assert "maximum of 1" in (await run("why", "full", kubeconfig=tmp_path / "none")).stdout
    result = await run("status", url=NOBODY, kubeconfig=tmp_path / "none")
    assert (result.exit_code, "nor can status be read" in result.stderr) == (2, True)


async def test_why_tells_of_one_that_goes_on_and_does_not_call_unseen_time_calm(run):
    assert "Since " in (text := (await run("why", "full")).stdout)
    assert "0 to 1. 0 Allocated + a buffer of 1 = 1." in text
    assert "but not all of that time was observed" in (await run("why", "calm", "--since", "1d")).stdout
    assert "always had room in the last 2s" in (await run("why", "calm", "--since", "2s")).stdout


async def test_why_at_a_time_gives_what_happened_then(run):
    async def at(text):
        story = (await run("why", "full", "--at", text, "-o", "json")).json
        return len(story["shortages"]), len(story["nearby"])

    assert await at(to_timestamp(time.time())) == (1, 0)
    assert await at(datetime.now(UTC).astimezone().strftime("%H:%M:%S")) == (1, 0)
    assert await at(to_timestamp(time.time() - 600)) == (0, 1)
    assert await at(to_timestamp(time.time() - 7200)) == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["nobody"], 1, "knows an autoscaler default/nobody"),
        (["a/b/c"], 2, "not the name of an object"),
        (["full", "--since", "15d"], 2, "from 1s to 14d"),
        (["full", "--since", "soon"], 2, "not a duration"),
        (["full", "--at", "25:00"], 2, "not a time"),
        (["full", "--at", "2999-01-01T00:00:00Z"], 2, "has passed"),
        (["full", "--at", "02:10", "--since", "1h"], 2, "not both"),
    ],
)
async def test_why_refuses_what_it_cannot_answer(run, arguments, code, words):
    result = await run("why", *arguments)
    assert (result.exit_code, words in result.stderr) == (code, True), result.stderr


async def test_something_else_at_that_address_is_no_controller(run, night, responder):
    result = await run("status", "-n", night[0].name, url=responder.url)
    assert (result.exit_code, "Can't reach the controller" in result.stdout) == (0, True)


async def test_watch_prints_each_change_and_ends_on_ctrl_c(plane, night):
    space, url = night
    arguments = "status", "--watch", "-o", "json", "--controller", url, "--kubeconfig", os.fspath(plane.kubeconfig)
    start = partial(asyncio.create_subprocess_exec, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE)
    watch = await start(sys.executable, "-m", "autoscaler", *arguments)

    async def names():
        return {each["name"] for each in json.loads(await watch.stdout.readline())["autoscalers"]}

    try:
        assert await names() == {"full", "calm"}
        await space.create(lost := autoscaler(buffer(1), "lost", fleetName="nowhere"))
        await eventually(names, {"full", "calm", "lost"})
        await space.delete(lost)
    finally:
        watch.send_signal(signal.SIGINT)
        _, complaints = await watch.communicate()
    assert (watch.returncode, complaints) == (0, b"")
