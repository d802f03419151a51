"""Slows the creation of servers from a revision that keeps failing."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from math import inf

from policies.servers import Server

MAX_DELAY_SECONDS = 60


@dataclass
class CreationBackoff:
    """Delays creation for longer after each failed round, except the first. Servers that fail together count once."""

    rounds: int = 0
    not_before: float = 0.0
    reason: str = ""
    message: str = ""
    _tried_since: bool = True

    def trying(self) -> None:
        self._tried_since = True

    def failed(self, now: float, reason: str, message: str) -> None:
        self.reason = reason
        self.message = message
        if not self._tried_since:
            return
        self._tried_since = False
        self.rounds += 1
        self.not_before = now
        if self.keeps_failing:
            doublings = min(self.rounds - 2, 10)
            self.not_before += min(MAX_DELAY_SECONDS, 2**doublings)

    @property
    def keeps_failing(self) -> bool:
        return self.rounds > 1


class CreationBackoffs:
    """Holds the backoff of each of a set's revisions."""

    def __init__(self) -> None:
        self._by_revision: dict[str, CreationBackoff] = {}

    def of(self, revision: str) -> CreationBackoff:
        return self._by_revision.setdefault(revision, CreationBackoff())

    def clear(self, revision: str) -> None:
        self._by_revision.pop(revision, None)

    def keep_only(self, revisions: Collection[str]) -> None:
        for revision in self._by_revision.keys() - revisions:
            self.clear(revision)

    def is_refused(self, revision: str) -> bool:
        """Whether the API server has refused the last creation of a server of this revision."""
        backoff = self._by_revision.get(revision)
        return backoff is not None and backoff.reason == "CreationRefused"

    def failing(self) -> CreationBackoff | None:
        return next((backoff for backoff in self._by_revision.values() if backoff.keeps_failing), None)

    def next_try_at(self, revisions: Iterable[str]) -> float:
        backoffs = (self._by_revision[revision] for revision in revisions if revision in self._by_revision)
        return min((backoff.not_before for backoff in backoffs), default=inf)

    def note_start(self, old: Server, new: Server | None, now: float, *, is_node_leaving: bool) -> None:
        """Takes a change to a server that was starting. Its becoming Ready ends the backoff, and its end adds to it."""
        if new and new.serving:
            self.clear(old.revision)
            return
        if old.cordon.reason or is_node_leaving:  # Its end says nothing of its revision.
            return
        if new is None or new.broken or new.dying:
            ending = new.state if new and not new.terminating else "deleted"
            message = f"Servers of revision {old.revision} keep ending before they are Ready; the last was {ending}."
            self.of(old.revision).failed(now, "ServersFailing", message)
