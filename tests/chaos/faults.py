"""The faults of a run. The seed gives their order, times and lengths, and each kind happens at least once."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from tests.support.proxy import refusal

# After a fault, watches have to be opened again, and writes wait for their next try.
_RECOVERY_SECONDS = 1.5


@dataclass(frozen=True)
class Aim:
    """What the faults are aimed at."""

    # The plurals of the resources whose watches may fall silent. One that is listed twice is twice as likely.
    watched: list[str]
    # The paths of the targets.
    targets: set[str]
    stand_ins: list


class Faults:
    """With `services`, the gateway and the allocator are killed too."""

    def __init__(self, plane, proxy, controllers, aim, settings, seed, note, services=None):
        self._services = services
        self._of_services = [self._kill_gateway, self._stop_gateway, self._kill_allocator] if services else []
        self._plane, self._proxy, self._controllers, self._aim = plane, proxy, controllers, aim
        self._settings, self._note = settings, note
        self._random, self._dice = Random(f"{seed} faults"), Random(f"{seed} writes")
        self.counts, self.problems = Counter(), []
        self._shrinking = asyncio.Event()
        self._restarting, self._killing = asyncio.Lock(), asyncio.Lock()
        # The faults of writes that are in force.
        self._failing = Counter()
        self._under_way = 0
        self._last_ended = float("-inf")
        proxy.interfere, proxy.replace_answer = self._refusal, self._lost_answer

    def on_shrink(self):
        self._shrinking.set()

    @property
    def is_calm(self):
        """Whether the controller is free to work: no fault is under way, and it has had time to recover."""
        return not self._under_way and time.monotonic() > self._last_ended + _RECOVERY_SECONDS

    async def run(self):
        """Returns when the last fault is over."""
        twice = [self._silence_watches, self._break_watches, self._refuse_writes, self._lose_answers, self._lag]
        each_minute = [
            *twice,
            *twice,
            self._kill_leader,
            self._kill_leader,
            self._pause_leader,
            self._restart_api_server,
            *self._of_services,
            *self._of_services,
        ]
        deck = list(dict.fromkeys(each_minute))
        if self._settings.seconds >= 60:
            deck = each_minute * int(self._settings.seconds // 60)
        await asyncio.gather(*(self._in_time(fault, Random(self._random.random())) for fault in deck))

    async def _in_time(self, fault, random):
        await asyncio.sleep(random.uniform(0.05, 0.8) * self._settings.seconds)
        if random.random() < 0.6:  # Most are aimed at the next hand-off, which is over in a few seconds.
            self._shrinking.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._shrinking.wait(), 0.15 * self._settings.seconds)
            await asyncio.sleep(random.uniform(0, 2))
        name = fault.__name__.strip("_").replace("_", " ")
        self._note(f"fault begins: {name}")
        hinders_controller = fault not in (self._lag, *self._of_services)
        self._under_way += hinders_controller
        await fault(random)
        self._under_way -= hinders_controller
        if hinders_controller:
            self._last_ended = time.monotonic()
        self._note(f"fault ends: {name}")

    def _for_a_while(self, random):
        return asyncio.sleep(self._settings.shortened(random.uniform(2, 6)))

    async def _silence_watches(self, random):
        """The watches of servers, of targets or of everything stay open and deliver nothing, and then break."""
        plural = None if random.random() < 0.25 else random.choice(self._aim.watched)
        frozen = set()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings.patience):
                while not (frozen := self._proxy.freeze_watches(plural)):
                    await asyncio.sleep(0.2)  # None is open while the API server restarts.
        self.counts["silent watches"] += len(frozen)
        await self._for_a_while(random)
        for transport in frozen:
            transport.abort()

    async def _break_watches(self, random):
        for _ in range(3):
            self._proxy.cut_watches()
            self.counts["breaks of every watch"] += 1
            await asyncio.sleep(random.uniform(0.1, 0.7))

    async def _refuse_writes(self, random):
        await self._fail_writes("writes refused", random)

    async def _lose_answers(self, random):
        await self._fail_writes("answers to writes lost", random)

    async def _fail_writes(self, how, random):
        self._failing[how] += 1
        await self._for_a_while(random)
        self._failing[how] -= 1

    def _strikes(self, how, request):
        """A write to a target is rare and decisive, so it is the likeliest to fail."""
        chance = 0.6 if request.path.removesuffix("/scale") in self._aim.targets else 0.2
        if not self._failing[how] or request.method == "GET" or self._dice.random() > chance:
            return False
        self.counts[how] += 1
        self._note(f"{how}: {request.method} {request.path}")
        return True

    def _refusal(self, request):
        return refusal(self._dice.choice([429, 500, 503])) if self._strikes("writes refused", request) else None

    def _lost_answer(self, request):
        if not self._strikes("answers to writes lost", request):
            return None
        if request.transport and self._dice.random() < 0.5:
            request.transport.abort()
        return refusal(504)

    async def _lag(self, random):
        """Each stand-in has one of its caches fall further behind than its others."""
        lagging = [(each, random.choice(each.resources)) for each in self._aim.stand_ins]
        for stand_in, resource in lagging:
            stand_in.lags[resource] = random.uniform(0.5, 2)
            self._note(f"{type(stand_in).__name__} sees {resource} {stand_in.lags[resource]:.1f} s late")
            self.counts["lagging caches in stand-ins"] += 1
        await self._for_a_while(random)
        for stand_in, resource in lagging:
            stand_in.lags.pop(resource, None)

    async def _kill_leader(self, _):
        await self._strike_leader("leader kills", self._controllers.kill_leader)

    async def _pause_leader(self, random):
        """The process stands still, at times for longer than its Lease, and then goes on from where it was."""

        async def pause():
            leader = await self._controllers.leader()
            leader.send(signal.SIGSTOP)
            await self._for_a_while(random)
            leader.send(signal.SIGCONT)

        await self._strike_leader("leader pauses", pause)

    async def _strike_leader(self, how, strike):
        async with self._killing:
            try:
                await asyncio.wait_for(strike(), self._settings.patience)
                self.counts[how] += 1
            except TimeoutError:
                self.problems.append("no controller took the Lease")

    async def _restart_api_server(self, _):
        async with self._restarting:
            await (self._services or self._plane).restart_api_server()
            self.counts["API server restarts"] += 1

    async def _kill_gateway(self, _):
        await self._services.kill_gateway()
        self.counts["gateway kills"] += 1

    async def _stop_gateway(self, _):
        await self._services.stop_gateway()
        self.counts["gateway stops"] += 1

    async def _kill_allocator(self, _):
        await self._services.kill_allocator()
        self.counts["allocator kills"] += 1
