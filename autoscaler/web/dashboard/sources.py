"""Chooses what a page shows by its deadline: the controller's answer, or else status, or else an earlier answer."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from autoscaler.history.client import Unreachable
from autoscaler.kube.clock import monotonic
from autoscaler.web.dashboard.questions import SILENT_SECONDS, Question, Source
from policies.wording import lasted

T = TypeVar("T")


class Patience(NamedTuple):
    """Holds the seconds for which a request waits for each thing, in turn."""

    controller: float
    status: float
    messages: float


# Somebody looks at a blank page. Later the script asks, while the last figures are on the screen.
OPENING = Patience(0.55, 0.25, 0.15)
UPDATING = Patience(2.5, 1.0, 0.5)


@dataclass(frozen=True)
class Outage:
    """Says why a page does not have the controller's present answer, and what it has in its place."""

    # A recent answer is the last one of a controller whose next is not overdue yet.
    shows: Literal["recent", "status", "earlier", "nothing"]
    # Why each source has not answered. It is empty while its answer may still be on its way.
    controller: str
    status: str = ""
    # How long ago a recent or an earlier answer came.
    age: float = 0.0

    @property
    def is_waiting(self) -> bool:
        """Whether an answer that is merely slow would give the page more, so that it should ask again at once."""
        return not self.controller or (self.shows in ("earlier", "nothing") and not self.status)


@dataclass(frozen=True)
class Shown(Generic[T]):
    answer: T | None
    outage: Outage | None = None


class Sources:
    def __init__(self) -> None:
        self._controller = Source()
        self._status = Source()

    async def read(
        self, key: Hashable, live: Callable[[], Awaitable[T]], stored: Callable[[], Awaitable[T]], patience: Patience
    ) -> Shown[T]:
        """Raises what `live` or `stored` has raised, unless that is Unreachable."""
        first = await self._controller.ask(key, live, patience.controller)
        _raise_refusal(first)
        if self._controller.is_current(first):
            return self._from_controller(first)
        second = await self._status.ask(key, stored, patience.status)
        if self._controller.is_current(first):
            return self._from_controller(first)
        cause = _why_unanswered(self._controller, first)
        if self._status.is_current(second):
            return Shown(second.answer, Outage("status", cause))
        # The controller may yet have the record of an autoscaler that has been deleted.
        if cause:
            _raise_refusal(second)
        status_cause = _why_unanswered(self._status, second)
        latest = max(first, second, key=lambda question: (question.answer is not None, question.answered_at))
        if latest.answer is None:
            return Shown(None, Outage("nothing", cause, status_cause))
        return Shown(latest.answer, Outage("earlier", cause, status_cause, monotonic() - latest.answered_at))

    def _from_controller(self, question: Question[T]) -> Shown[T]:
        age = monotonic() - question.answered_at
        if age < SILENT_SECONDS:
            return Shown(question.answer)
        return Shown(question.answer, Outage("recent", _why_unanswered(self._controller, question), age=age))

    async def close(self) -> None:
        await self._controller.close()
        await self._status.close()


def _raise_refusal(question: Question[Any]) -> None:
    if question.failure and not isinstance(question.failure, Unreachable):
        raise question.failure


def _why_unanswered(source: Source, question: Question[Any]) -> str:
    if isinstance(question.failure, Unreachable):
        return str(question.failure)
    seconds = source.silent_for(question)
    return f"no answer for {lasted(seconds)}" if seconds >= SILENT_SECONDS else ""
