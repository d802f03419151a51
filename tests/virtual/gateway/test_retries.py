"""A client that gives up and asks again counts once, keeps its place, and gets one server."""

import asyncio
import itertools
import random
from asyncio import gather, sleep
from collections import Counter
from contextlib import suppress

import pytest

from autoscaler.gateway.messages import Message, Reply, Result
from tests.support.gateway.virtual import body_for, now, virtual_gateway
from tests.support.virtual_time import in_virtual_time

HABITS = {
    "hangs up after 2 s": {"hang_up_after": 2, "pause": 0.001},
    "hangs up after 0.3 s, and pauses": {"hang_up_after": 0.3, "pause": 1.7},
    "has a deadline of 2 s": {"deadline": 2, "pause": 0.001},
    "has a deadline of 1 s, and pauses": {"deadline": 1, "pause": 2},
    "has a deadline shorter than a batch": {"deadline": 0.3, "hang_up_after": 0.3, "pause": 1.7},
    "is refused at once, and pauses": {"headers": (("fleetscale-max-wait", "0s"),), "pause": 2},
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("are_alike", [False, True])
@pytest.mark.parametrize("spread", [0, 1, 6])
@in_virtual_time
async def test_30_tickets_that_retry_count_as_30(habit, are_alike, spread):
    starts = random.Random(7)
    async with virtual_gateway() as gateway:
        bodies = [body_for(None if are_alike else number) for number in range(30)]
        tickets = [
            asyncio.create_task(gateway.retry(body, after=starts.uniform(0, spread), **HABITS[habit]))
            for body in bodies
        ]
        await sleep(14)
        counts = []
        for _ in range(20):
            await sleep(0.3)
            counts.append(gateway.figures.waiting)
        assert set(counts) == {30}
        gateway.allocator.free["duel"] = 100
        replies = await asyncio.wait_for(gather(*tickets), 15)
        await sleep(20)
        assert len(set(replies)) == len(gateway.allocator.allocated) == 30
        assert (gateway.figures.waiting, gateway.figures.gave_up) == (0, {})
        assert sum(gateway.figures.served.values()) == 30
        assert min(gateway.figures.served) >= (6 if are_alike and spread else 20 - spread)


@pytest.mark.parametrize("count", [12, 30, 80])
@in_virtual_time
async def test_tickets_that_look_alike_and_pause_at_random_are_never_counted_as_more_than_they_are(count):
    chance = random.Random(count)
    async with virtual_gateway() as gateway:

        async def keep_asking():
            while True:
                await sleep(chance.uniform(0.2, 2))
                await gateway.ask(body_for(), deadline=1)

        tickets = [asyncio.create_task(keep_asking()) for _ in range(count)]
        await sleep(3)
        for _ in range(20):
            await sleep(1)
            assert count / 3 <= gateway.figures.waiting <= len(tickets)


async def ask_again_and_again(gateway, body, pause, *, hang_up_after=None, **options):
    """Takes functions that give each attempt's body, and each pause."""
    while True:
        with suppress(TimeoutError):
            reply = await asyncio.wait_for(gateway.ask(body(), **options), hang_up_after)
            if reply.result is Result.ALLOCATED:
                return
        await sleep(pause())


@pytest.mark.parametrize("leave", [0, 20])
@in_virtual_time
async def test_a_surge_of_tickets_that_look_alike_and_pause_at_random_counts_whole_until_some_leave(leave):
    chance = random.Random(1)
    async with virtual_gateway() as gateway:
        asking = [ask_again_and_again(gateway, body_for, lambda: chance.uniform(0.2, 2), deadline=1) for _ in range(30)]
        tickets = [asyncio.create_task(ticket) for ticket in asking]
        for _ in range(20):
            await sleep(1)
            assert gateway.figures.waiting == 30
        assert not gateway.figures.gave_up
        for ticket in tickets[:leave]:
            ticket.cancel()
        await sleep(8)
        assert 27 - leave <= gateway.figures.waiting <= 30 - leave


@pytest.mark.parametrize("habit", [name for name, habit in HABITS.items() if "headers" not in habit])
@in_virtual_time
async def test_30_tickets_whose_metadata_changes_with_each_try_wait_as_30(habit):
    options = dict(HABITS[habit])
    pause = options.pop("pause")
    attempts = itertools.count()
    async with virtual_gateway() as gateway:
        tickets = []
        for _ in range(30):
            asking = ask_again_and_again(gateway, lambda: body_for(next(attempts)), lambda: pause, **options)
            tickets.append(asyncio.create_task(asking))
            await sleep(0.037)
        await sleep(12)
        for _ in range(20):
            await sleep(0.3)
            assert gateway.figures.waiting == sum(gateway.figures.requests.values()) == 30


@in_virtual_time
async def test_a_newcomer_takes_neither_the_place_nor_the_count_of_a_ticket_that_comes_back():
    async with virtual_gateway() as gateway:
        await gateway.ask(body_for("a"), deadline=2)
        gateway.ask(body_for("b"))
        await sleep(1)
        assert gateway.figures.waiting == 1
        retry = gateway.ask(body_for("a"))
        await sleep(1)
        assert gateway.figures.waiting == 2
        gateway.allocator.free["duel"] = 1
        await asyncio.wait_for(retry, 1)


@in_virtual_time
async def test_of_tickets_that_look_alike_those_that_stop_asking_stop_counting():
    async with virtual_gateway() as gateway:
        tickets = [asyncio.create_task(gateway.retry(body_for(), hang_up_after=1, pause=0.001)) for _ in range(30)]
        await sleep(5.5)
        for ticket in tickets[10:]:
            ticket.cancel()
        await sleep(7)
        assert gateway.figures.waiting == 10
        assert sum(gateway.figures.gave_up.values()) == 20


@pytest.mark.parametrize("gap", [1, -0.01])
@in_virtual_time
async def test_a_retry_keeps_its_place_and_its_wait_even_if_it_is_seen_before_the_hang_up(gap):
    async with virtual_gateway() as gateway:
        asked = [gateway.ask(body_for(number)) for number in range(10)]
        await sleep(4.2)
        asyncio.get_running_loop().call_later(1, asked[5].cancel)
        await sleep(1 + gap)
        retry = gateway.ask(body_for(5))
        await sleep(3 - gap)
        assert gateway.figures.waiting == 10
        gateway.allocator.free["duel"] = 6
        await asyncio.wait_for(retry, 2)
        assert gateway.allocator.tickets_served() == list("012345")
        assert min(gateway.figures.served) >= 9


@pytest.mark.parametrize("are_alike", [True, False])
@in_virtual_time
async def test_retries_that_overtake_their_hang_ups_count_once_while_servers_come(are_alike):
    """On a connection that is open already, a retry is read sooner than the close of the old one."""

    async def keep_asking(number):
        await sleep(0.2 * number)
        while True:
            call = gateway.ask(body_for(None if are_alike else number))
            if (await asyncio.wait([call], timeout=2))[0]:
                return
            asyncio.get_running_loop().call_later(0.003, call.cancel)

    async with virtual_gateway() as gateway:
        tickets = asyncio.gather(*map(keep_asking, range(30)))
        await sleep(10)
        for _ in range(40):
            gateway.allocator.free["duel"] += 1
            await sleep(0.1)
        await tickets
        await sleep(20)
        assert (sum(gateway.figures.served.values()), gateway.figures.gave_up) == (30, {})
        assert len(gateway.allocator.allocated) == 30


@pytest.mark.parametrize("comes_back_after", [0.1, 3, 12])
@in_virtual_time
async def test_a_server_for_a_client_that_hung_up_goes_to_its_retry_and_to_nobody_else(comes_back_after):
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = 1
        first = gateway.ask(body_for("a"))
        await sleep(0.1)
        first.cancel()
        await sleep(0.01)
        others = [
            gateway.ask(body_for("b")),
            gateway.ask(body_for("a"), client=b"another"),
            gateway.ask(body_for("a"), headers=(("Authorization", "Bearer another"),)),
            gateway.ask(body_for("a"), headers=(("Idempotency-Key", "another"),)),
        ]
        await sleep(comes_back_after)
        reply = await asyncio.wait_for(gateway.ask(body_for("a"), headers=(("traceparent", "new"),)), 0.5)
        assert [reply] == [allocated for _, _, allocated in gateway.allocator.allocated]
        assert not any(other.done() for other in others)
        assert sum(gateway.figures.served.values()) == 1


@pytest.mark.parametrize("is_answered_first", [False, True])
@in_virtual_time
async def test_a_server_is_kept_when_the_hang_up_and_the_answer_cross(is_answered_first, monkeypatch):
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = 2
        first = gateway.ask(body_for("a"))
        answer = gateway.driver._answer

        def cross(*arguments):
            monkeypatch.undo()
            steps = [first.cancel, lambda: answer(*arguments)]
            for step in reversed(steps) if is_answered_first else steps:
                step()

        monkeypatch.setattr(gateway.driver, "_answer", cross)
        await sleep(1)
        assert first.cancelled()
        await gateway.ask(body_for("a"))
        assert len(gateway.allocator.allocated) == sum(gateway.figures.served.values()) == 1


@pytest.mark.parametrize("comes_after", [0.1, 1, 10])
@in_virtual_time
async def test_a_named_ticket_gets_one_server_though_no_hang_up_is_seen(comes_after):
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = 3
        first = gateway.ask(body_for(), headers=(("Idempotency-Key", "a"),))
        await sleep(comes_after)
        assert b"duel-0" in (await gateway.ask(body_for(), headers=(("Idempotency-Key", "a"),))).body
        assert first.done()
        assert b"duel-1" in (await gateway.ask(body_for(), headers=(("Idempotency-Key", "b"),))).body
        assert gateway.figures.served == {0: 2}
        await sleep(20)
        assert b"duel-2" in (await gateway.ask(body_for(), headers=(("Idempotency-Key", "a"),))).body


@pytest.mark.parametrize("free", [0, 3])
@in_virtual_time
async def test_the_hedged_calls_of_a_named_ticket_all_get_its_one_server(free):
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = free
        hedges = []
        for _ in range(3):
            hedges.append(gateway.ask(body_for(), headers=(("Idempotency-Key", "a"),)))
            await sleep(0.2)
        await sleep(2)
        assert gateway.figures.waiting == (0 if free else 1)
        gateway.allocator.free["duel"] = 3
        replies = await asyncio.wait_for(gather(*hedges), 1)
        assert replies == [reply for _, _, reply in gateway.allocator.allocated] * 3


@in_virtual_time
async def test_a_named_ticket_gets_one_server_if_it_asks_again_while_its_answer_is_being_sent():
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = 2
        message = Message("rest", "POST", "/gameserverallocation", (("Idempotency-Key", "a"),), body_for())
        first = asyncio.create_task(gateway.driver.allocate(message, b"client", None, lambda _: sleep(1)))
        await sleep(1)
        assert await gateway.driver.allocate(message, b"client", None) == await first


@in_virtual_time
async def test_30_named_tickets_count_as_30_though_their_metadata_changes_with_each_try():
    async with virtual_gateway() as gateway:

        async def ask_until_served(ticket):
            await sleep(0.13 * ticket)
            while True:
                asked = gateway.ask(body_for(f"{ticket} at {now()}"), headers=(("Idempotency-Key", str(ticket)),))
                with suppress(TimeoutError):
                    return await asyncio.wait_for(asked, 2)

        tickets = gather(*map(ask_until_served, range(30)))
        await sleep(12)
        assert gateway.figures.waiting == 30
        gateway.allocator.free["duel"] = 100
        assert len(set(await tickets)) == len(gateway.allocator.allocated) == 30


@in_virtual_time
async def test_a_name_that_is_used_for_another_kind_of_server_or_other_players_is_another_ticket():
    async with virtual_gateway() as gateway:
        gateway.allocator.free.update(duel=2, siege=1)
        bodies = [body_for(fleet="siege"), *(body_for(lists={"players": {"addValues": [name]}}) for name in "ab")]
        assert len({await gateway.ask(body, headers=(("Idempotency-Key", "a"),)) for body in bodies}) == 3


@in_virtual_time
async def test_a_server_that_nobody_comes_back_for_is_named_and_not_handed_out_stale(caplog):
    async with virtual_gateway() as gateway:
        gateway.allocator.free["duel"] = 2
        first = gateway.ask(body_for("a"))
        await sleep(0.1)
        first.cancel()
        await sleep(20)
        assert gateway.count("unclaimed_servers") == 1
        assert "GameServer duel-0 was allocated for a client that hung up" in caplog.text
        assert b"duel-1" in (await gateway.ask(body_for("a"))).body


@pytest.mark.parametrize("seed", range(12))
@in_virtual_time
async def test_under_any_mix_each_server_reaches_one_client_that_asked_for_it_and_nothing_is_left_behind(seed):
    chance = random.Random(seed)
    troubles = [Reply(result, status=500) for result in (Result.FAILED, Result.UNREACHABLE, Result.CONTENTION)]
    async with virtual_gateway(
        batch=chance.choice([0.05, 0.5]), max_wait=4, max_held=chance.choice([5, 99])
    ) as gateway:
        gateway.allocator.trouble = lambda: chance.random() < 0.1 and chance.choice(troubles)
        tickets = {}
        for number in range(60):
            name = chance.choice([None, str(number)])
            habit = {
                "hang_up_after": chance.choice([None, 0.2, 0.52, 2]),
                "deadline": chance.choice([None, 0.3, 1.5]),
                "pause": chance.choice([0.01, 1, 2]),
            }
            body = body_for(name, fleet=chance.choice(["duel", "siege"]))
            tickets[asyncio.create_task(gateway.retry(body, **habit))] = name
            gateway.allocator.free[chance.choice(["duel", "siege"])] += chance.choice([0, 0, 0, 1, 2])
            await sleep(chance.expovariate(5))
            if chance.random() < 0.1:
                chance.choice(list(tickets)).cancel()
        gateway.allocator.free += Counter(duel=99, siege=99)
        await asyncio.wait(tickets, timeout=20)
        await sleep(20)

        received = [(name, task.result()) for task, name in tickets.items() if not task.cancelled()]
        allocated = [(name, reply) for _, name, reply in gateway.allocator.allocated]
        assert len(set(received)) == len(received) == len(allocated) - gateway.count("unclaimed_servers")
        assert set(received) <= set(allocated)
        assert gateway.count("unclaimed_servers") <= sum(task.cancelled() for task in tickets)
        assert max(Counter(name for name, _ in allocated if name).values()) == 1
        line = gateway.driver.line
        assert (line.held, line.held_bytes, line._queues, line._twins, line._predecessors) == (0, 0, {}, {}, {})
        assert line.wake_at > now() + 1000
