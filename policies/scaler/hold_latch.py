"""Remembers an autoscaler's hold for as long as its status has yet to show it."""

from crds.hold import Hold, HoldSources


class HoldLatch:
    """Status is written in the background, so a sync can wipe the annotation before the copy is stored.

    Going by the object alone would then lose a new hold, or bring back one that was released.
    """

    def __init__(self) -> None:
        self.hold: Hold | None = None
        self._stored: Hold | None = None

    def follow(self, sources: HoldSources) -> None:
        if sources.stored != self._stored:  # The leader may have seen a request that this process has missed.
            self.hold = self._stored = sources.stored
        self.hold = sources.after(self.hold)
