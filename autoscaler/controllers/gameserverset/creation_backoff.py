"""Slows the creation of servers from a revision that keeps failing."""

from dataclasses import dataclass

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
        self.reason, self.message = reason, message
        if self._tried_since:
            self._tried_since = False
            self.rounds += 1
            self.not_before = now + (min(MAX_DELAY_SECONDS, 2 ** min(self.rounds - 2, 10)) if self.rounds > 1 else 0)

    @property
    def keeps_failing(self) -> bool:
        return self.rounds > 1
