"""Tells the servers that start because a set replaces some from those that start because others were taken.

Much of a busy set's buffer is always starting. If a release or the leaving of a node waited for all of that, it would
never end. A *backfill* is a server that starts in the place of one that was taken.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from policies.model.use import is_in_use
from policies.servers import Server
from policies.snapshot import SetSnapshot


class Backfills(NamedTuple):
    # Those that are still starting, by name, and those of them that stand for a server of the set's revision.
    names: Collection[str] = ()
    for_new: Collection[str] = ()
    # Whether a whole start-up has passed in which only new servers were taken.
    are_old_passed_over: bool = False


NO_BACKFILLS = Backfills()


def starting_among(servers: Iterable[Server], names: Collection[str]) -> int:
    return sum(server.starting and server.name in names for server in servers)


class BackfillLog:
    """Follows a set while it replaces servers. One that was starting before the first look counts as a replacement."""

    def __init__(self) -> None:
        self.backfills = NO_BACKFILLS
        self._idle: dict[str, Server] = {}
        # The servers that have been taken, and whose backfills have yet to show.
        self._owed: list[Server] = []
        self._since_old_taken: set[str] = set()

    def follow(self, snapshot: SetSnapshot) -> None:
        target = snapshot.target
        before = self._idle
        self._idle = {
            name: server for name, server in snapshot.members.deletable.items() if not is_in_use(server, target)
        }
        are_old_passed_over = self.backfills.are_old_passed_over or self._has_backfill_come(snapshot)

        left = [server for name, server in before.items() if not _is_same(server, self._idle.get(name))]
        taken = [server for server in left if _is_taken(server.name, snapshot)]
        if any(server.is_spare and not _is_taken(server.name, snapshot) for server in left):
            self._owed.clear()  # The next server to start may be the replacement of the one that went.
        if any(map(target.outdated, taken)):
            self._since_old_taken.clear()
            are_old_passed_over = False
        self._owed += taken

        starting = {name for name, server in self._idle.items() if server.starting}
        # A server that is Ready again after its match fills a place too, and comes first.
        came = sorted(self._idle.keys() - before.keys(), key=lambda name: (name in starting, name))
        added = {name: self._owed.pop() for name in came[: len(self._owed)]}
        for_new = [name for name, server in added.items() if not target.outdated(server)]
        self._since_old_taken = starting.intersection([*self._since_old_taken, *for_new])
        self.backfills = Backfills(
            starting.intersection([*self.backfills.names, *added]),
            starting.intersection([*self.backfills.for_new, *for_new]),
            are_old_passed_over,
        )

    def _has_backfill_come(self, snapshot: SetSnapshot) -> bool:
        servers = map(snapshot.members.named, self._since_old_taken)
        return any(server and server.serving for server in servers)


def _is_same(before: Server, now: Server | None) -> bool:
    """A pod that is updated in place keeps its name."""
    return now is not None and now.revision == before.revision


def _is_taken(name: str, snapshot: SetSnapshot) -> bool:
    server = snapshot.members.named(name)
    return server is not None and is_in_use(server, snapshot.target)
