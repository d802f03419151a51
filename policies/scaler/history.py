"""Keeps an autoscaler's recent answers and resizes."""

from collections import deque

from crds.fields.behavior import Behavior
from policies.demand import Demand

# Steps come once a second. Without this slack, a timer that fires slightly late would make a window a second longer.
_SLACK_SECONDS = 0.02


class History:
    """Holds the recent answers and resizes, for `behavior` and `scaleToZero`.

    It starts as if the size found had been the answer until now, so that a restart cuts no window short.
    """

    def __init__(self, size: int, *, last_scaled: float | None = None, asleep: bool = False) -> None:
        self.size = size
        # What Adaptive policies have learned, by their key.
        self.demands: dict[str, Demand] = {}
        self._standing = size
        # Each earlier answer, and when it stopped being the answer.
        self._ended: dict[int, float] = {}
        self._changes: deque[tuple[float, int]] = deque()
        # When an earlier process last resized the target, by an amount that we don't know.
        self.last_scaled = last_scaled
        self.idle_since: float | None = 0.0 if asleep and size == 0 else None

    def answers_since(self, moment: float) -> list[int]:
        """Returns the current answer, and every earlier one that still stood after `moment`."""
        return [self._standing, *(answer for answer, ended in self._ended.items() if ended > moment + _SLACK_SECONDS)]

    def size_at(self, moment: float) -> int:
        return self.size - sum(change for at, change in self._changes if at > moment + _SLACK_SECONDS)

    def wake(self) -> None:
        self.idle_since = None

    def note_gap(self, now: float) -> None:
        """Starts the scale-down window and the idle time anew, since demand may have come and gone unseen."""
        self._ended[self.size] = now
        if self.size and self.idle_since is not None:
            self.idle_since = now

    def note_size(self, size: int, now: float) -> None:
        """Records the size before a decision. Whoever changed it, it counts against the rate limits."""
        if size != self.size:
            if self.size == 0:
                self.wake()
            self._changes.append((now, size - self.size))
            self.size = size

    def note(self, recommended: int | None, behavior: Behavior | None, now: float, *, in_use: bool) -> None:
        """Records a decision's answer, and forgets what no window or rate limit still needs."""
        if in_use:
            self.idle_since = None
        elif self.idle_since is None:
            self.idle_since = now
        if recommended is not None and recommended != self._standing:
            self._ended[self._standing], self._standing = now, recommended
        directions = [each for each in (behavior.scale_up, behavior.scale_down) if each] if behavior else []
        window = max((each.stabilization_window_seconds for each in directions), default=0)
        period = max((policy.period_seconds for each in directions for policy in each.policies or ()), default=0)
        self._ended = {answer: ended for answer, ended in self._ended.items() if ended > now - window}
        while self._changes and self._changes[0][0] <= now - period:
            self._changes.popleft()
