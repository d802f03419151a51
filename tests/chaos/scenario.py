"""Moves one target's buffer through large scale-downs, with growth and bursts of claims in the middle of them."""

import asyncio
import time
from contextlib import suppress

from tests.chaos.ledger import until_answered
from tests.chaos.waiting import within
from tests.support.manifests import buffer, every
from tests.support.workloads import scaling

# The target counts as at rest once nothing has changed for this long.
_QUIET_SECONDS = 2
# The sizes of the buffer, each as a range of shares of the largest.
_SMALL, _MIDDLING, _LARGE = (0.03, 0.08), (0.12, 0.22), (0.65, 0.8)


class Scenario:
    """`on_shrink` is called whenever a scale-down is asked for, so that faults can be aimed at it.

    `operator` is there on a platform with cordons.
    """

    def __init__(self, game, view, matchmaker, report, settings, random, note, on_shrink, operator=None):
        self._game, self._view, self._matchmaker, self._report = game, view, matchmaker, report
        self._settings, self._random, self._note, self._on_shrink = settings, random, note, on_shrink
        self._buffer = settings.servers
        self._scaler = scaling(game.target, buffer(self._buffer), sync=every(1))
        self._operator = operator
        if operator:
            self._scaler["spec"]["retire"] = operator.rules

    async def fill(self):
        await self._game.space.create(self._scaler)
        if not await within(self._settings.patience, self._is_nearly_full):
            self._report.problems.append(f"it did not fill: {self._view.unrest(self._buffer)}")

    async def play(self):
        """Plays rounds until it is cancelled. Even a slow platform has time for the first two."""
        first = [self._grow_after_half_a_second, self._claim_and_waver]
        later = [self._grow_a_little, self._grow_at_any_moment]
        while True:
            for interruption in (*first, *self._random.sample(later, len(later))):
                if await self._shrink():
                    await interruption()
                await self._grow()

    async def finish(self):
        """Keep the last matches going until the platform can do them no more harm. Then end them, and converge."""
        self._matchmaker.hold()
        if self._operator:
            await self._operator.finish()
        await self._set_buffer(*_SMALL)
        await self._come_to_rest("with the last matches still going")
        await self._matchmaker.end_all()
        if not self._report.problems:
            await self._come_to_rest("after the last match")

    async def _shrink(self):
        """Returns whether replicas dropped by much, as soon as they have."""
        before = self._view.replicas
        await self._set_buffer(*_SMALL)
        self._on_shrink()
        with suppress(TimeoutError):
            async with asyncio.timeout(20):
                while before - self._view.replicas < self._settings.servers / 10:
                    before = max(before, self._view.replicas)
                    self._view.scaled_down.clear()
                    await self._view.scaled_down.wait()
                return True
        self._report.counts["scale-downs that did not come in 20 s"] += 1
        return False

    async def _grow(self):
        if self._buffer < 0.5 * self._settings.servers:
            await self._set_buffer(*_LARGE)
        await within(25, self._is_nearly_full)

    async def _grow_after_half_a_second(self):
        await self._grow_meanwhile(0.5, _LARGE)

    async def _grow_at_any_moment(self):
        await self._grow_meanwhile(self._random.uniform(0, 3), _LARGE)

    async def _grow_a_little(self):
        await self._grow_meanwhile(self._random.uniform(0, 3), _MIDDLING)

    async def _grow_meanwhile(self, after, shares):
        await asyncio.sleep(after)
        await self._set_buffer(*shares)
        self._report.counts["growths during a scale-down"] += 1
        await asyncio.sleep(self._random.uniform(0.2, 1))
        await self._burst()

    async def _claim_and_waver(self):
        """Small moves are cheap, and grow the target over the holes that a scale-down has left among busy servers."""
        await self._burst()
        for shares in (_MIDDLING, _SMALL, _MIDDLING, _SMALL):
            await within(8, lambda: len(self._view.servers) <= self._view.replicas)
            await self._set_buffer(*shares)
            await asyncio.sleep(self._settings.shortened(self._random.uniform(1, 3)))

    async def _burst(self):
        await self._matchmaker.burst(round(self._settings.servers * self._random.uniform(0.2, 0.35)), seconds=2)

    def _is_nearly_full(self):
        return len(self._view.free()) >= 0.8 * self._buffer

    async def _set_buffer(self, least, most):
        self._buffer = max(2, round(self._settings.servers * self._random.uniform(least, most)))
        await until_answered(lambda: self._game.space.patch(self._scaler, {"spec": {"policy": buffer(self._buffer)}}))
        self._note(f"the buffer is set to {self._buffer}")

    async def _come_to_rest(self, when):
        def at_rest():
            return time.monotonic() - self._view.changed_at > _QUIET_SECONDS and not self._view.unrest(self._buffer)

        if not await within(self._settings.patience, at_rest):
            says = await self._game.space.status(self._scaler, "reason")
            unrest = self._view.unrest(self._buffer) or "it keeps changing"
            self._report.problems.append(f"it did not converge {when}: {unrest}. The autoscaler says: {says}")
