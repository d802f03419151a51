"""Searches for what was left behind while no process led, each time that this one takes the lead.

The caches can't show that: they omit a target whose autoscaler has gone, and a kind of server that nothing needs. So
each controller that leaves marks offers a `SearchJob`, which lists them directly and queues their targets.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from autoscaler.context import Context
from autoscaler.kube.conditional import is_switched_off
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ApiError
from autoscaler.state.events import Controller


@dataclass(frozen=True, eq=False)
class SearchJob:
    """Is tried again as a whole if it fails, and holds up no other search meanwhile."""

    subject: str
    # Each lists one platform's objects. It has nothing to find if that platform is switched off.
    steps: Sequence[Callable[[], Awaitable[None]]]
    # The seconds until it is made again, if once in each term is not enough.
    repeat_after: float | None = None

    def __str__(self) -> str:
        return f"The search for {self.subject}"


class LeavesMarks(Protocol):
    def searches(self) -> list[SearchJob]: ...


class LeftoverSearch(Controller):
    def __init__(self, context: Context, controllers: Iterable[LeavesMarks]) -> None:
        self._ownership = context.sets.ownership
        self._searches = [search for controller in controllers for search in controller.searches()]
        self._queue = WorkQueue(self._search, workers=4, total_workers=16, first_backoff=1, max_backoff=60)

    async def run(self) -> None:
        await self._queue.run()

    def term_changed(self) -> None:
        if self._ownership.term:
            for search in self._searches:
                self._queue.add(search)

    async def _search(self, search: SearchJob) -> float | None:
        if not self._ownership.term:
            return None
        for step in search.steps:
            try:
                await step()
            except ApiError as error:
                if not is_switched_off(error):
                    raise
        return search.repeat_after
