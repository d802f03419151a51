"""Tells the time that a server waits for a node from the time that it takes to start there."""

from typing import NamedTuple

from policies.servers import UPDATING, Server

# A shorter wait is the scheduler's ordinary work, and counts as part of the start.
NODE_WAIT_SECONDS = 15.0
_MAX_START_SECONDS = 3600


class Start(NamedTuple):
    seconds: float
    node_wait: float = 0.0


def startup_seconds(old: Server, new: Server | None, now: float) -> float | None:
    """Returns how long a server took, if this change ends its start. Being Ready again after an update does not."""
    if new is None or not (old.starting and new.serving) or old.state == UPDATING:
        return None
    seconds = now - new.created
    return seconds if seconds < _MAX_START_SECONDS else None


def node_wait(old: Server, new: Server | None, now: float) -> float:
    """Returns how long a server has waited for a node, if this change ends such a wait, and otherwise 0."""
    if new is None or old.node or not (new.node and new.starting and new.created):
        return 0.0
    seconds = now - new.created
    return seconds if seconds >= NODE_WAIT_SECONDS else 0.0


class Starts:
    """Remembers the wait of each server that is starting on its node."""

    def __init__(self) -> None:
        self._waits: dict[str, float] = {}

    def follow(self, old: Server, new: Server | None, now: float) -> Start | None:
        """Returns the start that this change ends, if it ends one."""
        if waited := node_wait(old, new, now):
            self._waits[old.name] = waited
        if new and new.starting:
            return None
        waited = self._waits.pop(old.name, 0.0)
        seconds = startup_seconds(old, new, now)
        return None if seconds is None else Start(seconds - waited, waited)
