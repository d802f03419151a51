"""Keeps an autoscaler's recent answers and resizes."""

from collections import deque

from crds.fields.behavior import Behavior

# Steps come once a second. Without this slack, a timer that fires slightly late would make a window a second longer.
_SLACK_SECONDS = 0.02


class SizeHistory:
    """Holds the recent answers and resizes, for `behavior` and `scaleToZero`.

    It starts as if the size found had been the answer until now, so that a restart cuts no window short.
    """

    def __init__(self, size: int, *, last_scaled: float | None = None, asleep: bool = False) -> None:
        self.size = size
        # When an earlier process last resized the target, by an amount that we don't know.
        self.last_scaled = last_scaled
        self.idle_since: float | None = 0.0 if asleep and size == 0 else None
        self._answer = size
        # Each earlier answer, and when it stopped being the answer.
        self._ended: dict[int, float] = {}
        # Each resize, as its time and the change in size.
        self._resizes: deque[tuple[float, int]] = deque()

    def answers_since(self, moment: float) -> list[int]:
        """Returns the current answer, and every earlier one that still stood after `moment`."""
        earlier = [answer for answer, ended in self._ended.items() if ended > moment + _SLACK_SECONDS]
        return [self._answer, *earlier]

    def size_at(self, moment: float) -> int:
        return self.size - sum(change for at, change in self._resizes if at > moment + _SLACK_SECONDS)

    def wake(self) -> None:
        self.idle_since = None

    def note_gap(self, now: float) -> None:
        """Starts the scale-down window and the idle time anew, since demand may have come and gone unseen."""
        self._ended[self.size] = now
        if self.size and self.idle_since is not None:
            self.idle_since = now

    def note_size(self, size: int, now: float) -> None:
        """Records the size before a decision. Whoever changed it, it counts against the rate limits."""
        if size == self.size:
            return
        if self.size == 0:
            self.wake()
        self._resizes.append((now, size - self.size))
        self.size = size

    def note(self, recommended: int | None, behavior: Behavior | None, now: float, *, in_use: bool) -> None:
        """Records a decision's answer, and forgets what no window or rate limit still needs."""
        if in_use:
            self.idle_since = None
        elif self.idle_since is None:
            self.idle_since = now
        if recommended is not None and recommended != self._answer:
            self._ended[self._answer] = now
            self._answer = recommended

        window, period = _longest_window_and_period(behavior) if behavior else (0, 0)
        self._ended = {answer: ended for answer, ended in self._ended.items() if ended > now - window}
        while self._resizes and self._resizes[0][0] <= now - period:
            self._resizes.popleft()


def _longest_window_and_period(behavior: Behavior) -> tuple[int, int]:
    window = period = 0
    for rules in (behavior.scale_up, behavior.scale_down):
        if rules:
            window = max(window, rules.stabilization_window_seconds)
            for policy in rules.policies or ():
                period = max(period, policy.period_seconds)
    return window, period
