"""Waits that don't raise, since a run reports what did not happen and goes on."""

import asyncio
import time


async def within(seconds, condition):
    """Waits for a condition, and returns whether it came about in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.1)
    return True
