"""Gives each server of a snapshot its role, which says whether it takes players and whether it may go.

Every platform's scale-down, and a set's rollout, start from `role_of`. What differs between platforms is asked of the
target: `is_removing`, and `is_managed_by_us`.
"""

from collections.abc import Collection, Iterable
from enum import StrEnum, auto

from policies.model.use import is_in_use
from policies.servers import KILL, MAINTAINING, NO_CORDON, READY, WAIT_TO_BE_DELETED, Key, Server
from policies.snapshot import Snapshot


class Role(StrEnum):
    # These stay at any size.
    PINNED = auto()  # Allocated, Reserved or unreadable.
    OCCUPIED = auto()  # Not pinned, but it has players.
    CLOSED = auto()  # It takes no new players, so policies count it as Allocated and full.
    # This one is spare, and goes if there are too many.
    IDLE = auto()
    # These take no players, and go at any size.
    BROKEN = auto()
    KILLED = auto()  # Marked Kill, so it goes even with players on it.
    SPENT = auto()  # It was to go once it was no longer in use, and that time has come.
    STOPGAP = auto()  # Its revision was aborted. It does serve, but only until its replacement is Ready.
    REMOVING = auto()  # Its platform is removing it already.


def role_of(server: Server, snapshot: Snapshot, keys: Collection[Key]) -> Role:
    """Returns a live server's role. `keys` are the counters and lists whose use protects it."""
    target = snapshot.target
    ops_state = server.child.ops_state
    if target.is_removing(server):
        return Role.REMOVING
    if ops_state == KILL:
        return Role.KILLED
    # Only where we remove servers ourselves can a cordon keep a broken one, for an operator to look at.
    if ops_state == MAINTAINING or (target.is_managed_by_us and server.is_kept):
        return Role.CLOSED

    is_spent = ops_state == WAIT_TO_BE_DELETED or server.name in snapshot.unreachable
    if server.broken:
        return Role.SPENT if is_spent and not target.is_managed_by_us else Role.BROKEN
    if snapshot.is_closed(server):
        role = _role_if_closed(server, snapshot, keys, is_spent=is_spent)
        if role:
            return role

    if is_in_use(server, target, keys):
        if is_spent:
            return Role.CLOSED
        return Role.PINNED if server.pinned else Role.OCCUPIED
    return Role.SPENT if is_spent else Role.IDLE


def _role_if_closed(server: Server, snapshot: Snapshot, keys: Collection[Key], *, is_spent: bool) -> Role | None:
    """Returns the role of a cordoned, excluded or aborted server, or None if it is on its way out for another cause."""
    target = snapshot.target
    if not target.is_managed_by_us:
        return None if server.standing.fenced else Role.CLOSED
    if is_spent:
        return None
    is_aborted = target.quarantines(server)
    if not is_aborted and server.child.draining and server.cordon is NO_CORDON:
        return None
    if not (is_aborted or server.cordon.ends_when_idle) or is_in_use(server, target, keys, even_unprotected=True):
        return Role.CLOSED
    if is_aborted and server.state == READY and not target.cordons(server):
        return Role.STOPGAP
    return Role.SPENT


def by_role(servers: Iterable[Server], snapshot: Snapshot, keys: Collection[Key]) -> dict[Role, list[Server]]:
    """Groups servers by role, keeping their order. Every role has a list."""
    groups: dict[Role, list[Server]] = {role: [] for role in _ROLES}
    for server in servers:
        groups[role_of(server, snapshot, keys)].append(server)
    return groups


_ROLES = tuple(Role)
