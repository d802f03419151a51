"""Measures what the gateway adds to a call, and the memory that it takes to hold 10,000 requests.

The gateway is the real command, with mutual TLS on both sides and no cluster. The allocator is a stand-in that answers
at once, in a process of its own, since the real one's 500 ms batches would hide a millisecond.
"""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from autoscaler.gateway.process import prepare_for_many_connections
from tests.support.cluster import eventually
from tests.support.gateway.running import gateway_command, stand_in_flags
from tests.support.gateway.sockets import PROTOCOLS, Certificates, allocator_stand_in, client_of, request_for

RATE = 200
ROUNDS = 5
ROUND_SECONDS = 2
HELD = 10_000
STEP = 100


def _serve(folder, is_secure, free, pipe):
    async def serve():
        certificates = Certificates(folder) if is_secure else None
        async with allocator_stand_in(certificates) as allocator:
            allocator.free = free
            if certificates:
                del certificates.issuer  # Its key can't be pickled.
            pipe.send((certificates, allocator.urls, allocator.ports))
            await asyncio.Future()

    asyncio.run(serve())


@asynccontextmanager
async def _gateway(*, is_secure, free):
    """Yields the gateway, the allocator's ports, and what a client needs for TLS."""
    with tempfile.TemporaryDirectory() as name:
        spawn = multiprocessing.get_context("spawn")
        ours, theirs = spawn.Pipe()
        allocator = spawn.Process(target=_serve, args=(Path(name), is_secure, free, theirs), daemon=True)
        allocator.start()
        theirs.close()
        try:
            certificates, urls, ports = ours.recv()
            flags = [*stand_in_flags(urls, certificates), "--max-wait=10m", f"--max-held={HELD}"]
            async with gateway_command(Path(name), *flags) as gateway:
                yield gateway, ports, (certificates.authority, certificates.client) if certificates else ()
        finally:
            allocator.kill()


async def _milliseconds(ask, body, code=0, headers=()):
    start = time.perf_counter()
    answer = await ask(body, headers=headers)
    assert answer.code == code, answer
    return 1000 * (time.perf_counter() - start)


async def _at_rate(ask, protocol, seconds):
    """Sends on schedule, whether or not earlier calls have ended. Each has a key, since that costs the gateway more."""
    start = time.perf_counter()
    calls = []
    for number in range(int(seconds * RATE)):
        await asyncio.sleep(start + number / RATE - time.perf_counter())
        ticket = f"{start}-{number}"
        key = [("idempotency-key", ticket)]
        calls.append(asyncio.create_task(_milliseconds(ask, request_for(protocol, ticket), headers=key)))
    return await asyncio.gather(*calls)


async def latency():
    async with _gateway(is_secure=True, free=10**9) as (gateway, ports, tls):
        process = psutil.Process(gateway.pid)
        for protocol in PROTOCOLS:
            async with (
                client_of(protocol, ports[protocol], *tls) as ask,
                client_of(protocol, gateway.port, *tls) as via,
            ):
                direct, through = [], []
                await _at_rate(ask, protocol, 0.5)
                await _at_rate(via, protocol, 0.5)
                before = sum(process.cpu_times()[:2])
                for _ in range(ROUNDS):
                    direct += await _at_rate(ask, protocol, ROUND_SECONDS)
                    through += await _at_rate(via, protocol, ROUND_SECONDS)
                cpu = 1000 * (sum(process.cpu_times()[:2]) - before) / len(through)
            plain, ours = (statistics.quantiles(times, n=100) for times in (direct, through))
            print(
                f"gateway, {protocol} at {RATE} a second: adds {ours[49] - plain[49]:.2f} ms to a median of "
                f"{plain[49]:.2f} (target 2), and {ours[98] - plain[98]:.2f} ms to a 99th percentile of "
                f"{plain[98]:.2f} (target 10); {cpu:.2f} ms of CPU a request"
            )


async def memory(protocol, is_secure):
    """REST takes a connection for each request, and gRPC one for all."""
    async with (
        _gateway(is_secure=is_secure, free=0) as (gateway, _, tls),
        client_of(protocol, gateway.port, *tls) as ask,
    ):
        process = psutil.Process(gateway.pid)
        idle = process.memory_info().rss
        calls = []
        while len(calls) < HELD:
            calls += [asyncio.create_task(ask(request_for(protocol, len(calls) + number))) for number in range(STEP)]
            await eventually(lambda: gateway.metric("held_requests"), len(calls))
        full = process.memory_info().rss
        refusals = [await _milliseconds(ask, request_for(protocol, f"extra-{number}"), 8) for number in range(50)]
        before = await gateway.metric("upstream_calls_total")
        await asyncio.sleep(3)
        rate = (await gateway.metric("upstream_calls_total") - before) / 3
        start = time.perf_counter()
        stopping = asyncio.create_task(asyncio.to_thread(gateway.stop))
        refused = sum(answer.code == 8 for answer in await asyncio.gather(*calls))
        print(
            f"gateway, {HELD:,} held over {protocol}{' and TLS' if is_secure else ''}: {full / 1e6:.0f} MB "
            f"(target 200), of which {idle / 1e6:.0f} when idle; {rate:.0f} calls a second to the allocator; "
            f"one more is refused in {statistics.median(refusals):.1f} ms; "
            f"SIGTERM answers {refused:,} in {time.perf_counter() - start:.1f} s"
        )
        await stopping


async def measure():
    prepare_for_many_connections()  # The clients need it as much as the gateway does.
    await latency()
    await memory("grpc", True)
    await memory("rest", True)
    await memory("rest", False)
