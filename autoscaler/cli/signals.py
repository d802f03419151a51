"""Turns SIGTERM and Ctrl-C into a cancellation, so that everything cleans up on its way out."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


def run_until_signalled(main: Callable[[], Coroutine[Any, Any, object]]) -> bool:
    """Runs `main`, and returns True if it finished or False if a signal stopped it."""

    async def supervise() -> bool:
        task = asyncio.create_task(main())
        loop = asyncio.get_running_loop()

        def stop(_: int, __: FrameType | None) -> None:
            if not task.cancelling():  # A second signal must not interrupt the clean-up.
                loop.call_soon_threadsafe(task.cancel)

        for number in _SIGNALS:
            # A signal that was ignored at the start, as under nohup, stays ignored.
            if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
                signal.signal(number, stop)
        try:
            await task
        except asyncio.CancelledError:
            return False
        return True

    return asyncio.run(supervise())
