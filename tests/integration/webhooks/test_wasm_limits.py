"""Plugins that take too long or too much, in real processes."""

import asyncio
import sys
from contextlib import suppress

import psutil
import pytest
from aiohttp import web

from crds.fields.policy import Policy
from tests.support.cluster import eventually
from tests.support.manifests import buffer, wasm
from tests.support.shared import ROOT
from tests.support.wasm import SEVEN, SLEEPER, SPIN, holding, seven
from webhooks import ScaleRequest
from webhooks.client.callouts import Caller, no_secrets
from webhooks.client.errors import CalloutError
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a plugin's process")
MIB = 2**20


class Autoscaler:
    """Asks for one module, as the controller would for one autoscaler."""

    def __init__(self, http, namespace, policy):
        self.caller = Caller(http, no_secrets)
        self._node, self._request = Policy.model_validate(policy).nodes[0], ScaleRequest("uid", "game", namespace)

    async def ask(self):
        """Return the answer, or the message of the error."""
        try:
            return await asyncio.wait_for(self.caller.ask(self._node, self._request), 20)
        except CalloutError as error:
            return str(error)


@pytest.fixture
async def http():
    async with Http(HostRules()) as http:
        yield http


@pytest.fixture
def using(http, responder):
    """Makes an autoscaler for a module, which is bytes or a function that replies to the fetch."""
    modules = []

    def serve(request):
        module = modules[int(request.query["module"])]
        return module(request) if callable(module) else module

    def using(module, namespace="ns", http=http, **settings):
        modules.append(module)
        return Autoscaler(http, namespace, wasm(f"{responder.url}?module={len(modules) - 1}", **settings))

    responder.reply = serve
    return using


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            found += [child] if any(word.endswith("worker.py") for word in child.cmdline()) else []
    return found


async def spinning(count=1, parent=None):
    """Wait until that many processes have used more CPU than starting takes, and return them."""

    async def busy():
        return sum(each.cpu_times().user > 0.25 for each in workers(parent))

    await eventually(busy, count)
    return workers(parent)


@pytest.mark.parametrize(
    "module",
    [
        pytest.param(seven(fields=f"(func $start {SPIN}) (start $start)"), id="loop in start"),
        pytest.param(seven(fields=f'(func (export "_initialize") {SPIN})'), id="loop in _initialize"),
        pytest.param(SLEEPER, id="sleep"),
    ],
)
async def test_the_timeout_holds_wherever_a_plugin_spends_its_time(using, module):
    autoscaler = using(module, timeoutSeconds=1)
    assert await autoscaler.ask() == "the plugin failed: it ran for longer than 1 s"
    assert workers() == []


async def test_a_table_cannot_grow_past_the_memory_limit(using):
    grow = "(if (i32.lt_s (table.grow (ref.func $f) (i32.const 100000000)) (i32.const 0)) (then unreachable))"
    module = seven(grow, fields="(table 1 funcref) (func $f) (elem declare func $f)")
    assert await using(module).ask() == "the plugin failed: it needs more than 160 MiB of memory"


async def test_a_module_over_the_size_limit_is_refused(using):
    assert await using(SEVEN + b" " * 16 * MIB).ask() == "the reply is larger than the limit of 16 MiB"


async def test_eight_large_plugins_stay_within_the_total_and_evict_no_other_namespace(using, responder):
    others = [using(SEVEN, "other") for _ in range(3)]
    assert [await each.ask() for each in others] == [7, 7, 7]
    large = [using(holding(100)) for _ in range(8)]

    def held():
        total = 0
        for each in [psutil.Process(), *workers()]:
            with suppress(psutil.NoSuchProcess):
                total += (memory := each.memory_info()).rss - memory.shared
        return total

    before, peak, asking = held(), 0, asyncio.gather(*(each.ask() for each in large))
    while not asking.done():
        await asyncio.wait([asking], timeout=0.02)
        peak = max(peak, held())
    assert 100 * MIB < peak - before < 352 * MIB
    no_room = (
        "there is no room for the plugin: all Wasm plugins share 352 MiB of memory, and namespace ns has used its share"
    )
    # Each may get its first answer by evicting the one before it, but they can't all stay.
    assert {*asking.result(), *[await each.ask() for each in large]} == {7, no_room}

    fetches = len(responder.reviews)
    assert [await each.ask() for each in others] == [7, 7, 7]
    assert len(responder.reviews) == fetches


async def test_a_plugin_with_no_room_is_refused_without_a_start_until_room_is_freed(using, responder):
    kept, evicted = using(holding(70)), using(holding(125))
    assert await kept.ask() == 7
    assert "no room" in str(await evicted.ask())
    assert "no room" in str(await evicted.ask())
    assert await kept.ask() == 7
    assert len(responder.reviews) == 2
    kept.caller.close()
    assert await evicted.ask() == 7


async def test_a_namespace_that_has_filled_the_pool_makes_room_for_another(using):
    greedy = [using(holding(38), "greedy") for _ in range(4)]
    assert [await each.ask() for each in greedy] == [7] * 4
    late = using(holding(38), "late")
    assert [await late.ask(), await late.ask()] == [7, 7]
    assert len(workers()) == 4


async def test_a_larger_total_holds_more(using):
    async with Http(HostRules(), wasm_memory_mib=480) as http:
        both = [using(holding(100), http=http) for _ in range(2)]
        assert [await each.ask() for each in both * 2] == [7] * 4
        assert len(workers()) == 2
    assert workers() == []


async def test_modules_that_are_being_fetched_count_towards_the_total(using):
    async def all_but_the_end(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(bytes(15 * MIB))
        await asyncio.Event().wait()

    asks = [asyncio.create_task(using(all_but_the_end, f"ns{number}").ask()) for number in range(14)]
    try:
        assert "no room" in await next(asyncio.as_completed(asks))
    finally:
        for each in asks:
            each.cancel()
        await asyncio.wait(asks)


async def test_spinning_plugins_leave_turns_for_another_namespace(using):
    spinners = [using(seven(SPIN), "greedy", timeoutSeconds=60) for _ in range(2)]
    asks = [asyncio.create_task(each.ask()) for each in spinners]
    await spinning(2)
    other = using(SEVEN, "other")
    assert await other.ask() == 7
    for each in spinners:
        each.caller.close()
    assert await asyncio.gather(*asks) == ["the plugin is no longer in use"] * 2
    assert len(workers()) == 1


async def test_a_cancelled_call_kills_its_process(using):
    asking = asyncio.create_task(using(seven(SPIN), timeoutSeconds=60).ask())
    (process,) = await spinning()
    asking.cancel()
    await asyncio.wait([asking])
    assert not process.is_running()


async def test_a_plugin_that_the_spec_drops_is_killed(using):
    kept = using(SEVEN)
    assert await kept.ask() == 7
    (process,) = workers()
    kept.caller.keep_plugins_of(Policy.model_validate(buffer(1)))
    assert not process.is_running()


async def test_a_caller_that_is_dropped_without_being_closed_leaves_no_process(using):
    async def left():
        return workers()

    autoscaler = using(SEVEN)
    assert await autoscaler.ask() == 7
    assert len(workers()) == 1
    del autoscaler
    await eventually(left, [], seconds=10)


async def test_a_plugin_whose_process_was_killed_starts_again(using):
    autoscaler = using(SEVEN)
    assert await autoscaler.ask() == 7
    (process,) = workers()
    process.kill()
    assert [await autoscaler.ask(), await autoscaler.ask()] == ["the plugin's process ended with status -9", 7]


async def test_a_plugins_process_inherits_no_credentials(using, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "s3cret")
    autoscaler = using(SEVEN)
    assert await autoscaler.ask() == 7
    (process,) = workers()
    assert {"CLOUD_TOKEN", "HOME", "PATH"}.isdisjoint(process.environ())


CONTROLLER = """
import asyncio, sys
from tests.integration.webhooks.test_wasm_limits import Autoscaler, HostRules, Http, wasm

async def main():
    async with Http(HostRules()) as http:
        await asyncio.gather(*(Autoscaler(http, "ns", wasm(sys.argv[1], timeoutSeconds=60)).ask() for _ in range(2)))

asyncio.run(main())
"""


async def test_running_and_paused_plugins_die_with_a_controller_that_is_killed(responder):
    async def alive():
        found = []
        for each in processes:
            with suppress(psutil.NoSuchProcess):
                found += [each] if each.status() != psutil.STATUS_ZOMBIE else []
        return found

    responder.reply = seven(SPIN)
    controller = await asyncio.create_subprocess_exec(sys.executable, "-c", CONTROLLER, responder.url, cwd=ROOT)
    try:
        processes = await spinning(2, controller.pid)
    finally:
        controller.kill()
        await controller.wait()
    await eventually(alive, [], seconds=10)
