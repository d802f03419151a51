"""Asks a source in the background, so that a page waits only as long as it chooses, and a late answer is not lost."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from math import inf
from typing import Any, Generic, TypeVar

from autoscaler.history.client import Unreachable
from autoscaler.kube.clock import monotonic

T = TypeVar("T")
# A source that leaves a question open for so long counts as silent, and is then waited for only a moment.
SILENT_SECONDS = 4.0
_MOMENT_SECONDS = 0.1
# What came of a question longer ago says nothing about the present. It is above the longest time between updates.
_RECENT_SECONDS = 30.0
# An answer that came too late for one page does for the next, if that follows so soon.
_UNREAD_SECONDS = 1.0
_MAX_QUESTIONS = 32


class Question(Generic[T]):
    """Holds what has come of asking one thing again and again. At most one attempt is under way."""

    def __init__(self) -> None:
        # The latest answer, however old.
        self.answer: T | None = None
        self.answered_at = -inf
        # Why the latest attempt to end has failed, if it has.
        self.failure: Exception | None = None
        # When the first of the attempts began that have had no reply.
        self.open_since = inf
        self.is_unread = False
        self.task: asyncio.Task[None] | None = None
        self._ended_at = -inf
        self._usual_seconds = 0.0

    def is_current(self, silent_for: float) -> bool:
        """Whether `answer` will do for the present: it is recent, and its source has not been silent for too long."""
        is_overdue = silent_for >= max(SILENT_SECONDS, 2 * self._usual_seconds)
        return self.failure is None and monotonic() - self.answered_at < _RECENT_SECONDS and not is_overdue

    def start(self, ask: Callable[[], Awaitable[T]]) -> None:
        now = monotonic()
        if self.task or (self.is_unread and now - self.answered_at < _UNREAD_SECONDS):
            return
        if now - self._ended_at >= _RECENT_SECONDS:
            self.failure = None
            self.open_since = inf
        self.open_since = min(self.open_since, now)
        self.task = asyncio.create_task(self._attempt(ask))

    async def _attempt(self, ask: Callable[[], Awaitable[T]]) -> None:
        began = monotonic()
        try:
            self.answer = await ask()
        except Unreachable as error:
            self.failure = error
        except Exception as error:  # A refusal is a reply, which whoever asked has to raise.
            self.failure = error
            self.answer = None
            self.open_since = inf
        else:
            self.failure = None
            self.open_since = inf
            self.answered_at = monotonic()
            self.is_unread = True
            # An answer that ends a hang must not make the next hang look usual.
            self._usual_seconds = min(monotonic() - began, 2 * SILENT_SECONDS)
        finally:
            self._ended_at = monotonic()
            self.task = None


class Source:
    """Stands for the controllers, or for the API server, with the latest questions to it."""

    def __init__(self) -> None:
        # The one that was asked last comes last.
        self._questions: dict[Hashable, Question[Any]] = {}

    async def ask(self, key: Hashable, ask: Callable[[], Awaitable[T]], seconds: float) -> Question[T]:
        """Starts an attempt, unless one for this key is under way, and waits at most so long for its end."""
        question: Question[T] = self._questions.pop(key) if key in self._questions else Question()
        self._questions[key] = question
        if len(self._questions) > _MAX_QUESTIONS:
            oldest = self._questions.pop(next(iter(self._questions)))
            if oldest.task:
                oldest.task.cancel()
        question.start(ask)
        if question.task:
            until_silent = SILENT_SECONDS - self.silent_for(question)
            await asyncio.wait([question.task], timeout=max(_MOMENT_SECONDS, min(seconds, until_silent)))
        question.is_unread = False
        return question

    def is_current(self, question: Question[Any]) -> bool:
        return question.is_current(self.silent_for(question))

    def silent_for(self, question: Question[Any]) -> float:
        """Returns for how long this question has had no reply, or any that is open while no other was answered."""
        if question.open_since == inf:
            return 0.0
        last_answer = max((other.answered_at for other in self._questions.values()), default=-inf)
        others = [other.open_since for other in self._questions.values() if other.task]
        since = min([question.open_since, *(max(opened, last_answer) for opened in others)])
        return max(0.0, monotonic() - since)

    async def close(self) -> None:
        tasks = [question.task for question in self._questions.values() if question.task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
