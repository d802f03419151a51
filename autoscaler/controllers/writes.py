"""Waits for several writes at once, so that one that fails stops none of the others."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

Write = Coroutine[Any, Any, None]


async def failures(writes: Iterable[Write]) -> list[BaseException]:
    """Returns the errors of the writes that failed, once all have ended."""
    return [error for error in await asyncio.gather(*writes, return_exceptions=True) if error]
