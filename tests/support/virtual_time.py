"""Runs a coroutine on an event loop whose time jumps to the next timer, so that hours take a moment."""

import asyncio
import random
from contextlib import nullcontext
from functools import partial, wraps

import looptime

# A Monday at 00:00 UTC.
START = 1_767_571_200.0
_TICK = 1e-6


def run_virtually(coroutine):
    random.seed(0)  # A set draws its servers' names, and a trial goes by their order.
    with asyncio.Runner(loop_factory=partial(looptime.new_event_loop, noop_cycles=0)) as runner:
        return runner.run(coroutine)


def in_virtual_time(test):
    """Makes a plain test of an async one."""

    @wraps(test)
    def run(*arguments, **options):
        return run_virtually(test(*arguments, **options))

    return run


async def settle():
    """Returns once nothing else is ready to run, since only then does time move."""
    await asyncio.sleep(_TICK)


class VirtualClock:
    """Takes the place of `Clock`. It starts at START, and follows the event loop's time."""

    running = nullcontext

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self._alarms = {}

    def now(self):
        return START + self._loop.time()

    def set_alarm(self, name, moment, ring):
        self.clear_alarm(name)
        self._alarms[name] = self._loop.call_at(moment - START + _TICK, ring)

    def clear_alarm(self, name):
        if alarm := self._alarms.pop(name, None):
            alarm.cancel()

    def clear_alarms(self):
        for name in list(self._alarms):
            self.clear_alarm(name)

    async def until(self, seconds):
        """Sleeps until so many seconds after START."""
        await asyncio.sleep(seconds - self._loop.time())
