"""How the line is served: its order, its cost in calls, its deadlines and its limits."""

import asyncio
import random
from asyncio import gather, sleep

import pytest

from autoscaler.gateway.demand import NEVER, UNCOUNTED, Route
from autoscaler.gateway.line.line import Line
from autoscaler.gateway.messages import Reply, Result
from tests.support.gateway.virtual import DUEL, REFUSAL, body_for, now, virtual_gateway
from tests.support.virtual_time import in_virtual_time

UNCLEAR = Reply(Result.FAILED, 2, "could not update the selected GameServer", status=500)
UNREACHABLE = Reply(Result.UNREACHABLE, 14, "connection refused", status=503)


def line_up(gateway, count, **options):
    return [gateway.ask(body_for(ticket), **options) for ticket in range(count)]


def in_order(count):
    return [str(ticket) for ticket in range(count)]


@in_virtual_time
async def test_with_servers_free_each_request_is_one_call_at_once_and_never_waits():
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = 50
        await gather(*line_up(gateway, 50))
        assert gateway.allocator.calls == [0] * 50
        assert gateway.figures.served == {0: 50}
        assert gateway.cluster.changes == []


@pytest.mark.parametrize("batch", [0.5, 0.02])
@pytest.mark.parametrize("comes_at", [10.01, 10.3, 10.49])
@in_virtual_time
async def test_a_long_line_costs_few_calls_yet_80_servers_go_to_its_head_in_about_a_second(batch, comes_at):
    async with virtual_gateway(batch=batch) as gateway:
        asked = line_up(gateway, 300)
        await sleep(comes_at)
        assert gateway.figures.waiting == 300
        assert len(gateway.allocator.calls) - 300 <= 8 * comes_at
        gateway.allocator.free["duel"] = 80
        await gather(*asked[:80])
        assert now() - comes_at <= 1.05
        assert gateway.allocator.tickets_served() == in_order(80)
        assert gateway.figures.waiting == 220


@in_virtual_time
async def test_servers_that_trickle_in_go_in_order_at_few_calls_each_and_newcomers_wait_their_turn():
    async with virtual_gateway() as gateway:
        line_up(gateway, 200)
        await sleep(2)
        before = len(gateway.allocator.calls)
        for number in range(80):
            gateway.allocator.free["duel"] += 1
            gateway.ask(body_for(f"late-{number}"))
            await sleep(0.25)
            assert gateway.allocator.free["duel"] <= 4
        await sleep(1)
        assert gateway.allocator.tickets_served() == in_order(80)
        assert len(gateway.allocator.calls) - before < 5 * 80


@in_virtual_time
async def test_a_burst_is_not_passed_on_whole_to_an_allocator_that_has_nothing():
    async with virtual_gateway() as gateway:
        line_up(gateway, 1000)
        await sleep(2)
        assert gateway.figures.waiting == 1000
        assert len(gateway.allocator.calls) < 520


@in_virtual_time
async def test_the_line_ends_though_requests_keep_coming():
    async with virtual_gateway() as gateway:
        line_up(gateway, 300)
        await sleep(2)
        gateway.allocator.free["duel"] = 10_000
        for number in range(500):
            gateway.ask(body_for(f"late-{number}"))
            await sleep(0.01)
        assert gateway.figures.waiting == 0
        assert gateway.figures.served[0] > 100


@in_virtual_time
async def test_a_hint_hands_out_all_the_servers_in_the_next_batch():
    async with virtual_gateway() as gateway:
        asked = line_up(gateway, 100)
        await sleep(5.2)
        for _ in range(40):
            gateway.allocator.free["duel"] += 1
            gateway.driver.servers_came(DUEL)
        await gather(*asked[:40])
        assert now() < 5.6


@in_virtual_time
async def test_a_head_that_cannot_be_served_blocks_nobody():
    async with virtual_gateway() as gateway:
        heads = [gateway.ask(body_for(number, fleet="siege")) for number in range(10)]
        await sleep(1)
        behind = gateway.ask(body_for("behind"))
        await sleep(2)
        gateway.allocator.free["duel"] = 1
        assert (await asyncio.wait_for(behind, 0.6)).result is Result.ALLOCATED
        assert not any(head.done() for head in heads)


@in_virtual_time
async def test_requests_that_each_have_selectors_of_their_own_share_a_budget_and_all_get_a_turn():
    async with virtual_gateway() as gateway:
        asked = [gateway.ask(body_for(number, fleet=f"fleet-{number}")) for number in range(200)]
        await sleep(5)
        assert len(gateway.allocator.calls) - 200 < 5 * 75
        gateway.allocator.free["fleet-199"] = 1
        assert (await asyncio.wait_for(asked[-1], 8)).result is Result.ALLOCATED


@in_virtual_time
async def test_at_the_longest_wait_each_gets_the_allocators_refusal_and_later_counts_as_having_given_up():
    async with virtual_gateway(max_wait=10) as gateway:
        first = gateway.ask(body_for("first"))
        await sleep(1)
        assert await gather(first, *line_up(gateway, 20)) == [REFUSAL] * 21
        assert 11 <= now() <= 11.5
        assert not gateway.figures.gave_up
        await sleep(5.1)
        assert gateway.figures.waiting == 0
        assert sum(gateway.figures.gave_up.values()) == 21
        assert set(gateway.figures.gave_up) <= {10, 11}


@pytest.mark.parametrize("deadline", [2.1, 2.3, 2.5, 2.7])
@in_virtual_time
async def test_the_refusal_comes_just_before_the_deadline_and_leaves_no_call_that_could_allocate(deadline):
    async with virtual_gateway() as gateway:
        assert await gateway.ask(body_for(), deadline=deadline) == REFUSAL
        assert deadline - 0.3 < now() < deadline - 0.1
        gateway.allocator.free["duel"] = 1
        await sleep(3)
        assert gateway.allocator.allocated == []


TIMEOUTS = {
    "1 s": lambda chance: chance.uniform(1, 1.02),
    "9 s": lambda chance: chance.uniform(9, 9.02),
    "10 s": lambda chance: chance.uniform(10, 10.02),
    "jittered": lambda chance: chance.uniform(8, 12),
    "mixed": lambda chance: chance.choice([3, 10, 20]) * chance.uniform(0.8, 1.2),
    "exponential": lambda chance: chance.expovariate(1 / 5),
}


def give_up_after(seconds, task):
    asyncio.get_running_loop().call_later(seconds, task.cancel)
    return task


@pytest.mark.parametrize(
    ("timeout", "hang_up_after", "skips_cancelled"),
    [
        ("1 s", None, True),
        ("10 s", None, True),
        ("9 s", 2, True),
        ("jittered", None, False),
        ("jittered", 2, True),
        ("mixed", None, True),
        ("exponential", None, True),
        ("exponential", 2, True),
    ],
)
@in_virtual_time
async def test_a_lasting_shortage_spends_few_servers_on_clients_about_to_hang_up(
    timeout, hang_up_after, skips_cancelled
):
    """They state no deadline, and half can be served. The first to go are what the gateway learns from."""
    chance = random.Random(1)
    async with virtual_gateway() as gateway:
        gateway.allocator.skips_cancelled = skips_cancelled
        asked = []
        for number in range(600):
            task = asyncio.create_task(gateway.retry(body_for(number), pause=0.001, hang_up_after=hang_up_after))
            asked.append(give_up_after(TIMEOUTS[timeout](chance), task))
            gateway.allocator.free["duel"] += number % 2
            await sleep(chance.expovariate(10))
        await asyncio.wait(asked)
        delivered = sum(not task.cancelled() for task in asked)
        # With no usual timeout, only withdrawing calls helps, and it takes 5 s to see that clients don't come back.
        assert delivered >= (292 if timeout == "exponential" else 295)


@in_virtual_time
async def test_what_one_shortage_has_taught_holds_in_the_next():
    async with virtual_gateway() as gateway:
        await asyncio.wait([give_up_after(1.2, task) for task in line_up(gateway, 3)])
        await sleep(60)
        await asyncio.wait([give_up_after(3, gateway.ask(body_for("a")))])
        gateway.allocator.free["duel"] = 1
        await sleep(1)
        assert not gateway.allocator.allocated


@in_virtual_time
async def test_players_who_leave_at_any_age_change_nobodys_turn():
    chance = random.Random(1)
    async with virtual_gateway() as gateway:
        for number in range(200):
            give_up_after(chance.expovariate(1 / 20), gateway.ask(body_for(number)))
            await sleep(chance.expovariate(20))
        for _ in range(80):
            gateway.allocator.free["duel"] += 1
            await sleep(0.1)
        served = gateway.allocator.tickets_served()
        assert len(served) > 70
        assert served == sorted(served, key=int)


@pytest.mark.parametrize("count", [60, 500])
@in_virtual_time
async def test_those_who_may_hang_up_soon_are_served_if_there_are_servers_for_them(count):
    chance = random.Random(1)
    async with virtual_gateway() as gateway:
        asked = [give_up_after(TIMEOUTS["jittered"](chance), task) for task in line_up(gateway, count)]
        await sleep(8.9)
        left = [task for task in asked if not task.done()]
        gateway.allocator.free["duel"] = count
        await asyncio.wait(left)
        assert sum(not task.cancelled() for task in left) >= 0.65 * len(left)


@pytest.mark.parametrize(
    ("gone", "headers", "has_twin", "is_withdrawn"),
    [(3, (), False, True), (2, (), False, False), (3, (("Idempotency-Key", "a"),), False, True), (3, (), True, False)],
)
@in_virtual_time
async def test_a_call_is_withdrawn_only_if_nobody_is_expected_to_want_its_server(gone, headers, has_twin, is_withdrawn):
    async with virtual_gateway() as gateway:
        first = give_up_after(8.2, gateway.ask(body_for("a"), headers=headers))
        for task in line_up(gateway, gone):
            give_up_after(1.2, task)
        gateway.ask(body_for("b"))
        gateway.ask(body_for("a" if has_twin else "c"))
        await asyncio.wait([first])
        gateway.allocator.free["duel"] = 2
        await sleep(0.4)
        assert gateway.allocator.tickets_served() == (["b", "c"] if is_withdrawn else ["a", "b"])


@in_virtual_time
async def test_a_client_that_stays_longer_than_the_others_keeps_its_place():
    async with virtual_gateway() as gateway:
        hasty = line_up(gateway, 5)
        await sleep(1)
        patient = gateway.ask(body_for("patient"))
        await sleep(1)
        for task in hasty:
            task.cancel()
        await sleep(0.5)
        gateway.ask(body_for("later"))
        await sleep(3)
        gateway.allocator.free["duel"] = 1
        assert (await asyncio.wait_for(patient, 0.6)).result is Result.ALLOCATED


@in_virtual_time
async def test_one_slow_call_does_not_stop_the_calls_for_those_with_a_deadline():
    async with virtual_gateway() as gateway:
        gateway.allocator.free["siege"] = 1
        gateway.allocator.write = 25
        await gateway.ask(body_for(fleet="siege", multiClusterSetting={"enabled": True}))
        gateway.allocator.write = 0.02
        asked = gateway.ask(body_for(), deadline=30)
        await sleep(5)
        gateway.allocator.free["duel"] = 1
        assert (await asyncio.wait_for(asked, 1)).result is Result.ALLOCATED


@in_virtual_time
async def test_requests_that_always_fail_and_ask_again_do_not_block_the_line(monkeypatch):
    async with virtual_gateway() as gateway:
        call = gateway.allocator.call

        async def validate(message, timeout):
            return await (sleep(0.003, UNCLEAR) if b"invalid" in message.body else call(message, timeout))

        monkeypatch.setattr(gateway.allocator, "call", validate)
        first = gateway.ask(body_for("first"))
        await sleep(1)
        invalid = [asyncio.create_task(gateway.retry(body_for(f"invalid-{number}"), pause=0.1)) for number in range(3)]
        await sleep(0.01)
        asked = line_up(gateway, 20)
        first.cancel()
        await sleep(3)
        gateway.allocator.free["duel"] = 20
        await asyncio.wait_for(gather(*asked), 3)
        assert not any(task.done() for task in invalid)


@pytest.mark.parametrize(("asked", "ends_at"), [("0s", 0.5), ("3s", 3), ("1h", 10), ("soon", 0.5)])
@in_virtual_time
async def test_a_request_may_ask_for_a_shorter_wait_and_still_counts(asked, ends_at):
    async with virtual_gateway(max_wait=10) as gateway:
        assert await gateway.ask(body_for(), headers=(("Fleetscale-Max-Wait", asked),)) == REFUSAL
        assert now() == pytest.approx(ends_at, abs=0.1)
        assert gateway.figures.waiting == 1


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"fleet": "unknown"}, "no_new_server"),
        ({"namespace": ""}, "no_new_server"),
        ({"gameServerSelectors": [{"matchLabels": {"fleet": "duel"}, "gameServerState": 1}]}, "no_new_server"),
        ({"multiClusterSetting": {"enabled": True}}, "multi_cluster"),
        ({"counters": "a form that we don't know"}, "unreadable"),
    ],
)
@in_virtual_time
async def test_what_is_not_worth_holding_is_forwarded_once_and_not_counted(fields, reason):
    async with virtual_gateway() as gateway:
        gateway.cluster.routes["unknown"] = NEVER
        assert await gateway.ask(body_for(**fields)) == REFUSAL
        await sleep(10)
        assert len(gateway.allocator.calls) == gateway.count("not_held", reason=reason) == 1
        assert not gateway.driver.autoscalers()


@in_virtual_time
async def test_those_who_wait_follow_a_change_of_route():
    async with virtual_gateway() as gateway:
        gateway.cluster.routes["duel"] = UNCOUNTED
        asked = line_up(gateway, 5)
        await sleep(2.2)
        assert gateway.figures.waiting == 0
        gateway.cluster.routes["duel"] = Route(autoscaler=DUEL, units=4)
        await sleep(1)
        assert (gateway.figures.waiting, gateway.cluster.changes) == (20, [DUEL])
        assert gateway.figures.longest_wait == pytest.approx(3.2)
        assert list(gateway.figures.requests.values()) == [5]
        gateway.cluster.routes["duel"] = NEVER
        assert await asyncio.wait_for(gather(*asked), 1.5) == [REFUSAL] * 5
        await sleep(10)
        assert not gateway.driver.autoscalers()


@pytest.mark.parametrize("limit", [{"max_held": 10}, {"max_bytes": 10 * len(body_for(0))}])
@in_virtual_time
async def test_past_a_limit_it_refuses_at_once_and_holds_again_when_there_is_room(limit):
    async with virtual_gateway(**limit) as gateway:
        asked = line_up(gateway, 10)
        await sleep(1.2)
        assert await gateway.ask(body_for("x")) == REFUSAL
        assert now() == pytest.approx(1.2)
        assert gateway.count("not_held", reason="full") == 1
        asked[-1].cancel()
        await sleep(0.01)
        late = gateway.ask(body_for("y"))
        await sleep(1)
        assert not late.done()


@in_virtual_time
async def test_a_line_that_fills_the_gateway_does_not_hide_those_who_ask_for_another_fleet():
    async with virtual_gateway(max_held=150) as gateway:
        for number in range(400):
            gateway.ask(body_for(number, fleet="siege"))
        await sleep(1.2)
        assert await gather(*line_up(gateway, 6)) == [REFUSAL] * 6
        assert (gateway.figures.waiting, gateway.driver.line.held) == (6, 150)


@in_virtual_time
async def test_an_unclear_failure_goes_to_its_client_and_is_never_repeated():
    async with virtual_gateway() as gateway:
        asked = line_up(gateway, 10)
        await sleep(1.2)
        failures = [UNCLEAR]
        gateway.allocator.trouble = lambda: failures and failures.pop()
        assert await asked[0] == UNCLEAR
        gateway.allocator.free["duel"] = 10
        await gather(*asked)
        assert gateway.allocator.tickets_served() == in_order(10)[1:]


@in_virtual_time
async def test_a_call_that_raises_is_an_unclear_failure(monkeypatch):
    async with virtual_gateway(expects_faults=True) as gateway:
        monkeypatch.setattr(gateway.allocator, "call", lambda *_: 1 / 0)
        assert (await asyncio.wait_for(gateway.ask(body_for()), 1)).result is Result.FAILED


@in_virtual_time
async def test_contention_is_tried_again():
    async with virtual_gateway() as gateway:
        failures = [Reply(Result.CONTENTION, 10, status=409)]
        gateway.allocator.trouble = lambda: failures and failures.pop()
        gateway.allocator.free["duel"] = 1
        assert (await gateway.ask(body_for())).result is Result.ALLOCATED


@in_virtual_time
async def test_the_line_outlasts_a_restart_of_the_allocator_but_does_not_hide_an_outage():
    async with virtual_gateway() as gateway:
        asked = line_up(gateway, 30)
        await sleep(1.2)
        gateway.allocator.trouble = lambda: UNREACHABLE
        await sleep(5)
        gateway.allocator.trouble = lambda: None
        gateway.allocator.free["duel"] = 10
        await sleep(3)
        assert gateway.allocator.tickets_served() == in_order(10)
        gateway.allocator.trouble = lambda: UNREACHABLE
        assert await asyncio.wait_for(gather(*asked[10:]), 12) == [UNREACHABLE] * 20


@in_virtual_time
async def test_closing_answers_all_that_are_held_and_lets_calls_in_flight_bring_their_servers():
    async with virtual_gateway() as gateway:
        asked = line_up(gateway, 10)
        await sleep(1.2)
        gateway.allocator.free["duel"] = 1
        gateway.driver.close()
        assert await gather(*asked[2:]) == [REFUSAL] * 8
        assert now() == pytest.approx(1.2)
        assert [reply.result for reply in await gather(*asked[:2])] == [Result.ALLOCATED, Result.NONE_FREE]
        assert await asyncio.wait_for(gateway.ask(body_for("late")), 0.6) == REFUSAL
        await sleep(10)
        assert not gateway.figures.gave_up


@pytest.mark.parametrize("broken", ["route", "waiting_changed"])
@in_virtual_time
async def test_a_broken_cluster_side_stops_neither_forwarding_nor_holding(broken):
    async with virtual_gateway(expects_faults=True) as gateway:
        setattr(gateway.cluster, broken, lambda _: 1 / 0)
        asked = gateway.ask(body_for())
        await sleep(2)
        gateway.allocator.free["duel"] = 1
        assert (await asked).result is Result.ALLOCATED
        assert gateway.count("faults", part="cluster") > 0


@pytest.mark.parametrize("broken", ["arrive", "answered", "step", "reroute"])
@in_virtual_time
async def test_a_broken_line_still_gives_each_request_exactly_one_server(broken, monkeypatch):
    async with virtual_gateway(expects_faults=True) as gateway:
        asked = line_up(gateway, 10)
        await sleep(1.7)
        monkeypatch.setattr(Line, broken, lambda *_: 1 / 0)
        gateway.allocator.free["duel"] = 100
        replies = await asyncio.wait_for(gather(*asked, gateway.ask(body_for(10))), 2)
        assert {reply.result for reply in replies} == {Result.ALLOCATED}
        assert sorted(gateway.allocator.tickets_served()) == sorted(in_order(11))
        assert gateway.count("faults", part="line") > 0
