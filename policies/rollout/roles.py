"""Sorts a set's servers by what may be done with them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from policies.scale_down.protection import has_players, occupancy
from policies.servers import (
    ERROR,
    EXITED,
    KEPT_REASONS,
    KILL,
    MAINTAINING,
    NO_CORDON,
    READY,
    UNHEALTHY,
    WAIT_TO_BE_DELETED,
    Key,
    Server,
)
from policies.snapshot import SetSnapshot


@dataclass
class Roles:
    """Holds a set's servers by role. Plain Allocated and Reserved ones are left out, so they cost nothing to sort."""

    idle: list[Server] = field(default_factory=list)  # The candidates, draining ones too.
    killed: list[Server] = field(default_factory=list)
    unhealthy: list[Server] = field(default_factory=list)
    errored: list[Server] = field(default_factory=list)
    pending_delete: list[Server] = field(default_factory=list)  # WaitToBeDeleted or cordoned, and no longer in use.
    stopgaps: list[Server] = field(default_factory=list)  # Aborted and Ready. They stay until replacements are.
    unallocatable: list[Server] = field(default_factory=list)  # These stay, but take no new players.
    protected: list[Server] = field(default_factory=list)

    @property
    def finished(self) -> list[Server]:
        """The servers that go whatever the size, and do not count towards it."""
        return [*self.killed, *self.unhealthy, *self.errored, *self.pending_delete, *self.stopgaps]


def classify(snapshot: SetSnapshot, protected: Collection[Key]) -> Roles:
    roles, members, target = Roles(), snapshot.members, snapshot.target
    closed = {each.name: each for each in snapshot.closed()}
    for server in (members.deletable | members.steered | closed).values():
        ops_state = server.child.ops_state
        in_use = server.pinned or occupancy(server, target, protected) is not None
        if ops_state == KILL:
            roles.killed.append(server)
        elif ops_state == MAINTAINING or server.cordon.reason in KEPT_REASONS:
            roles.unallocatable.append(server)
        elif server.state in (UNHEALTHY, EXITED):
            roles.unhealthy.append(server)
        elif server.state == ERROR:
            roles.errored.append(server)
        elif ops_state == WAIT_TO_BE_DELETED:
            (roles.unallocatable if in_use else roles.pending_delete).append(server)
        elif target.quarantines(server):
            if in_use or has_players(server, target, protected):
                roles.unallocatable.append(server)
            elif server.state == READY and not target.cordons(server):
                roles.stopgaps.append(server)
            else:
                roles.pending_delete.append(server)
        elif server.name in closed and not (server.child.draining and server.cordon is NO_CORDON):
            goes = server.cordon.ends_when_idle and not (in_use or has_players(server, target, protected))
            (roles.pending_delete if goes else roles.unallocatable).append(server)
        elif not server.pinned:
            (roles.protected if in_use else roles.idle).append(server)
    return roles
