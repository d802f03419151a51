"""Follows the spare servers that stand idle although a FleetDemand says that somebody waits."""

from collections.abc import Collection
from math import inf

# A matchmaker gets this long to take a spare server. That doubles each time that it turns out to be slower.
_FIRST_PATIENCE_SECONDS = 3.0
# Those who wait want the new revision for this long after the last sign of it.
_HOLD_SECONDS = 300.0
# A line that leaves new servers idle for this long waits for something else, such as more players.
_OTHER_CAUSE_SECONDS = 30.0


class IdleWhileWaiting:
    def __init__(self) -> None:
        # Until when those who wait count as wanting the new revision, and when time alone may next change that.
        self.wants_new_until = -inf
        self.changes_at = inf
        self._patience = _FIRST_PATIENCE_SECONDS
        self._has_other_cause = False
        # Since when each spare server has stood idle with somebody waiting. An old one counts only with no new one.
        self._old_since: dict[str, float] = {}
        self._new_since: dict[str, float] = {}
        # The old servers that were left idle for too long, and have not been taken since.
        self._spurned: set[str] = set()

    def note_taken(self, name: str) -> None:
        if name not in self._spurned:
            return
        self._spurned.remove(name)
        if not self._spurned:
            self.wants_new_until = -inf
            self._patience *= 2

    def follow(self, old: Collection[str], new: Collection[str], now: float, *, is_anybody_waiting: bool) -> None:
        """Takes the names of the spare servers of each revision."""
        counts = is_anybody_waiting and not self._has_other_cause
        self._new_since = {name: self._new_since.get(name, now) for name in new if counts}
        self._old_since = {name: self._old_since.get(name, now) for name in old if counts and not new}

        other_cause_at = min(self._new_since.values(), default=inf) + max(_OTHER_CAUSE_SECONDS, self._patience)
        spurned = {name for name, since in self._old_since.items() if now >= since + self._patience}
        if now >= other_cause_at:
            self._has_other_cause = True
            self.wants_new_until = -inf
        elif spurned:
            self._spurned = spurned
            self.wants_new_until = now + _HOLD_SECONDS

        spurned_at = min(self._old_since.values(), default=inf) + self._patience
        moments = (other_cause_at, spurned_at, self.wants_new_until)
        self.changes_at = min((moment for moment in moments if moment > now), default=inf)
