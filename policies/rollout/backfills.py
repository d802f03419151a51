"""Tells the servers that start because of a release from those that start because others were taken.

Much of a busy set's buffer is always starting. If a release counted that against `maxUnavailable`, or waited for it in
a batch, it would never end. A *backfill* is a server that starts in the place of a new one that was taken.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from policies.model.use import is_in_use
from policies.servers import Server
from policies.snapshot import SetSnapshot


class Backfills(NamedTuple):
    # Those that are still starting, by name.
    names: Collection[str] = ()
    # Whether a whole start-up has passed in which only new servers were taken.
    are_old_passed_over: bool = False

    def among(self, servers: Iterable[Server]) -> int:
        return sum(server.starting and server.name in self.names for server in servers)


NO_BACKFILLS = Backfills()


class BackfillLog:
    """Follows one release. A server that was starting before the first look counts as the release's own."""

    def __init__(self) -> None:
        self.backfills = NO_BACKFILLS
        self._idle: dict[str, Server] = {}
        # How many new servers have been taken whose backfills have yet to show.
        self._owed = 0
        self._since_old_taken: set[str] = set()

    def follow(self, snapshot: SetSnapshot) -> None:
        target = snapshot.target
        before = self._idle
        self._idle = {
            name: server for name, server in snapshot.members.deletable.items() if not is_in_use(server, target)
        }
        are_old_passed_over = self.backfills.are_old_passed_over or self._has_backfill_come(snapshot)

        left = [server for name, server in before.items() if not _is_same(server, self._idle.get(name))]
        taken = {server.name for server in left if _is_taken(server.name, snapshot)}
        old = {server.name for server in left if target.outdated(server)}
        if any(before[name].is_spare for name in old - taken):  # The next server to start may be its replacement.
            self._owed = 0
        if old & taken:
            self._since_old_taken.clear()
            are_old_passed_over = False
        self._owed += len(taken - old)

        starting = {name for name, server in self._idle.items() if server.starting}
        added = sorted(starting - before.keys())[: self._owed]
        self._owed -= len(added)
        self._since_old_taken = starting.intersection([*self._since_old_taken, *added])
        self.backfills = Backfills(starting.intersection([*self.backfills.names, *added]), are_old_passed_over)

    def _has_backfill_come(self, snapshot: SetSnapshot) -> bool:
        servers = map(snapshot.members.named, self._since_old_taken)
        return any(server and server.serving for server in servers)


def _is_same(before: Server, now: Server | None) -> bool:
    """A pod that is updated in place keeps its name."""
    return now is not None and now.revision == before.revision


def _is_taken(name: str, snapshot: SetSnapshot) -> bool:
    server = snapshot.members.named(name)
    return server is not None and is_in_use(server, snapshot.target)
