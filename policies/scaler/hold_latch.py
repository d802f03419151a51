"""Remembers an autoscaler's hold for as long as its status has yet to show it."""

from crds.fields.hold import Hold, HoldSources, in_force


class HoldLatch:
    """Status is written in the background, so a sync can wipe the annotation before the copy is stored.

    Going by the object alone would then lose a new hold, or bring back one that was released.
    """

    def __init__(self) -> None:
        self.hold: Hold | None = None
        self._stored: Hold | None = None
        # A request for a hold that ends too far ahead.
        self._too_long: HoldSources | None = None

    def follow(self, sources: HoldSources, now: float) -> None:
        if sources.stored != self._stored:  # The leader may have seen a request that this process has missed.
            self.hold = self._stored = sources.stored
        self._too_long = sources if sources.asks_too_much(now) else None
        if self._too_long is None:
            self.hold = sources.after(self.hold)

    def in_force_at(self, now: float) -> Hold | None:
        if self._too_long:
            self.follow(self._too_long, now)
        return in_force(self.hold, now)
