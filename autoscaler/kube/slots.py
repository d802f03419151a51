"""Limits how many requests are under way, so that a namespace whose requests are slow holds up no other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary


class Slots:
    """Allows `total` requests at once, and `per_namespace` for one namespace, so that namespaces take turns."""

    def __init__(self, *, per_namespace: int, total: int) -> None:
        self._per_namespace = per_namespace
        self._own: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._shared = asyncio.Semaphore(total)

    @asynccontextmanager
    async def take(self, namespace: str) -> AsyncIterator[None]:
        own = self._own.get(namespace) or self._own.setdefault(namespace, asyncio.Semaphore(self._per_namespace))
        async with own, self._shared:
            yield
