"""Classifies a change to one server, so that the commonest changes wake no controller."""

from enum import Enum, auto

from policies.servers import Server


class Change(Enum):
    """Says what a change to one server can mean for its target."""

    EASED = auto()  # Only the counts of a server in use differ, and no policy wants more servers for it.
    COUNTS = auto()  # The same, but a policy might.
    CORDON = auto()  # Its cordon or its mark differs, or it has a cordon and may now be idle.
    OTHER = auto()


def change_between(old: Server | None, new: Server | None) -> Change:
    if new and (new.mark or not new.is_open):
        if old is None or _marks(old) != _marks(new) or old.state != new.state or not new.pinned:
            return Change.CORDON
    elif old and new and (old.mark or not old.is_open):
        return Change.CORDON
    if old is None or new is None or not old.pinned:
        return Change.OTHER
    if old.state != new.state or old.terminating != new.terminating or old.owner != new.owner:
        return Change.OTHER
    if old.game is not new.game and old.game != new.game:
        return Change.OTHER
    for key, (used, capacity) in old.usage.items():
        usage = new.usage.get(key)
        if usage is None or usage.used > used or usage.capacity != capacity:
            return Change.COUNTS
    return Change.EASED if len(old.usage) == len(new.usage) else Change.COUNTS


def _marks(server: Server) -> tuple[object, ...]:
    return server.cordon, server.ops_state, server.child.draining
