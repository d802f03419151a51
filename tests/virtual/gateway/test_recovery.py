"""A retry with an Idempotency-Key gets the server of an answer that was lost. The allocator is a stand-in."""

import asyncio
from asyncio import sleep

import pytest

from autoscaler.gateway.messages import Reply, Result
from autoscaler.gateway.replays import Replays
from tests.support.gateway.virtual import body_for, virtual_gateway
from tests.support.virtual_time import in_virtual_time

JOINS = {"counters": {"players": {"action": "Increment", "amount": 1}}}
either_kind = pytest.mark.parametrize("fields", [{}, JOINS], ids=["plain", "counter"])


def key(name):
    return {"headers": (("Idempotency-Key", name),)}


async def lose_answer(gateway, body):
    """Returns the server that was allocated for the key "a", by a gateway that is gone."""
    gateway.allocator.free["duel"] += 1
    reply = await gateway.ask(body, **key("a"))
    gateway.restart()
    return reply


@either_kind
@pytest.mark.parametrize("pause", [0, 7, 14])
@in_virtual_time
async def test_a_retry_after_a_restart_gets_the_same_server(fields, pause):
    async with virtual_gateway() as gateway:
        lost = await lose_answer(gateway, body_for("a", **fields))
        gateway.allocator.free["duel"] = 5
        await sleep(pause)
        assert await gateway.ask(body_for("a", **fields), **key("a")) == lost
        assert gateway.allocator.counted[lost] == len(fields)


@either_kind
@pytest.mark.parametrize("habit", [{}, {"hang_up_after": 0.1}], ids=["patient", "hasty"])
@in_virtual_time
async def test_a_retry_at_the_end_of_a_line_gets_its_server_at_once_and_stops_counting(fields, habit):
    async with virtual_gateway() as gateway:
        lost = await lose_answer(gateway, body_for("a", **fields))
        line = [gateway.ask(body_for(number, **fields)) for number in range(20)]
        await sleep(2)
        assert await asyncio.wait_for(gateway.retry(body_for("a", **fields), pause=1, **habit, **key("a")), 2) == lost
        assert gateway.figures.waiting == len(line)
        assert sum(gateway.figures.served.values()) == 1


@in_virtual_time
async def test_a_ticket_whose_turn_comes_during_its_lookup_takes_no_second_server():
    async with virtual_gateway() as gateway:
        await lose_answer(gateway, body_for("a"))
        gateway.ask(body_for("ahead"))
        await sleep(2)
        gateway.allocator.free["duel"] = 5
        gateway.allocator.write = 0.2
        while len(gateway.allocator.allocated) < 2:
            await sleep(0.05)
        await gateway.ask(body_for("a"), **key("a"))
        await sleep(2)
        assert gateway.allocator.tickets_served() == ["a", "ahead"]


@in_virtual_time
async def test_a_retry_that_is_not_looked_up_never_counts_its_player_twice_on_one_server():
    async with virtual_gateway() as gateway:
        await sleep(60)
        gateway.allocator.free["duel"] = 2
        first = await gateway.ask(body_for("a", **JOINS), **key("a"))
        gateway.driver._replays = Replays()  # As at another replica, which has run for long.
        await gateway.ask(body_for("a", **JOINS), **key("a"))
        assert gateway.allocator.counted[first] == 1


@either_kind
@in_virtual_time
async def test_a_retry_after_a_failed_call_gets_the_server_of_that_call(fields, monkeypatch):
    async with virtual_gateway() as gateway:
        await sleep(60)
        gateway.allocator.free["duel"] = 5
        call = gateway.allocator.call

        async def break_after_the_write(*arguments):
            monkeypatch.undo()
            await call(*arguments)
            return Reply(Result.FAILED, status=503)

        monkeypatch.setattr(gateway.allocator, "call", break_after_the_write)
        reply = await gateway.retry(body_for("a", **fields), pause=1, **key("a"))
        assert gateway.allocator.tickets_served() == ["a"]
        assert gateway.allocator.counted[reply] == len(fields)


@pytest.mark.parametrize(
    ("pause", "body", "options"),
    [
        (20, body_for("a"), key("a")),
        (40, body_for("a"), key("a")),
        (0, body_for("another match"), key("a")),
        (0, body_for("a"), key("b")),
        (0, body_for("a"), key("a") | {"client": b"another"}),
        (0, body_for("a"), {}),
    ],
    ids=["lapsed", "long lapsed", "other metadata", "other key", "other client", "no key"],
)
@in_virtual_time
async def test_no_other_request_gets_a_stamped_server(pause, body, options):
    async with virtual_gateway() as gateway:
        lost = await lose_answer(gateway, body_for("a"))
        gateway.allocator.free["duel"] = 1
        await sleep(pause)
        assert await gateway.ask(body, **options) != lost


@either_kind
@in_virtual_time
async def test_with_servers_free_a_key_costs_no_further_call(fields):
    async with virtual_gateway() as gateway:
        await sleep(60)
        gateway.allocator.free["duel"] = 5
        await asyncio.gather(*(gateway.ask(body_for(name, **fields), **key(name)) for name in "abcde"))
        assert len(gateway.allocator.calls) == 5


@in_virtual_time
async def test_a_line_is_looked_up_once_and_a_hundred_at_a_time():
    async with virtual_gateway() as gateway:
        gateway.ask(body_for())
        await sleep(1.1)
        for number in range(300):
            gateway.ask(body_for(number), **key(str(number)))
        await sleep(0.3)
        assert 100 <= len(gateway.allocator.calls) <= 105
        await sleep(10)
        assert 300 <= len(gateway.allocator.calls) <= 360
        assert gateway.figures.waiting == 301


@either_kind
@in_virtual_time
async def test_a_client_that_hangs_up_during_the_write_and_retries_late_takes_no_second_server(fields):
    async with virtual_gateway() as gateway:
        await sleep(30)
        first = gateway.ask(body_for("a", **fields), **key("a"))
        gone = [gateway.ask(body_for(number, **fields)) for number in range(3)]
        await sleep(1.2)
        for task in gone:
            task.cancel()
        await sleep(7)
        gateway.allocator.write = 0.4
        gateway.allocator.batch = 0.05
        await sleep(1)
        gateway.allocator.free["duel"] = 2
        while not gateway.allocator.allocated:
            await sleep(0.01)
        first.cancel()
        await sleep(8)
        reply = await gateway.ask(body_for("a", **fields), **key("a"))
        assert [served for _, _, served in gateway.allocator.allocated] == [reply]
