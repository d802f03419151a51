"""Finds the servers that have been starting for so long that those who wait can't count on them.

A server does not say when it got its node, and waiting for one is no fault of its own. So the servers are looked at
now and then while anybody waits, and each start is timed from the first look that finds it on a node.
"""

from math import ceil, inf

from policies.census import Members
from policies.servers import UPDATING, Server
from policies.waiting.startup import StartupTime

# A slow start takes the usual time, so many deviations, and so many seconds besides.
_DEVIATIONS = 2
_MARGIN_SECONDS = 5
# A start is overdue after so many slow ones.
_SLOW_STARTS = 2
# While no later start has worked, the next would most likely hang too. So only this many are tried again.
_MAX_TRIALS = 3
# A matchmaker may not serve in order, so even a line that moves well gets a look after this long.
_MAX_PUT_OFF_SECONDS = 240.0


class OverdueStarts:
    def __init__(self) -> None:
        # The overdue servers that others are to be started for.
        self.names: tuple[str, ...] = ()
        self.look_at = inf
        # How many more have to be served for that look to be put off. The tracker counts it down.
        self.to_serve = 0
        self._put_off_until = inf
        # Whether `follow` has anything to do.
        self.needs_servers = False
        self._is_look_due = False
        self._has_looked = False
        # When each starting server was first seen on a node, by its name and time of creation.
        self._placed_at: dict[tuple[str, float], float] = {}
        # When the youngest server that was seen to work was created.
        self._worked_at = -inf

    def line_goes_on(self, waiting: int, now: float, startup: StartupTime) -> None:
        """Plans a look for when those now in line will have waited a slow start. If they are served, it is put off."""
        if now >= self.look_at or not self._has_looked:
            self._is_look_due = self.needs_servers = True
        if not now < self.look_at < inf:
            self._put_off_until = now + _MAX_PUT_OFF_SECONDS
        elif self.to_serve > 0 or now >= self._put_off_until:
            return
        self.to_serve = waiting
        self.look_at = now + _slow_start(startup)

    def line_ended(self) -> None:
        self.look_at = inf
        if self._placed_at:
            self._placed_at = {key: at for key, at in self._placed_at.items() if key[0] in self.names}

    def follow(self, members: Members, startup: StartupTime, now: float) -> None:
        if self._is_look_due:
            self._look(members, startup, now)
        else:
            self.names = tuple(name for name in self.names if _is_starting(members.named(name)))
        self._is_look_due = False
        self.needs_servers = bool(self.names)

    def _look(self, members: Members, startup: StartupTime, now: float) -> None:
        limit = _SLOW_STARTS * _slow_start(startup)
        starting = [server for server in members.deletable.values() if _is_starting(server)]
        self._placed_at = {_key(server): self._since(server, now) for server in starting if server.node}
        self._has_looked = True
        self._worked_at = max([self._worked_at, *(server.created for server in members.live() if server.serving)])

        def is_overdue(server: Server) -> bool:
            if server.node:
                return round(now - self._placed_at[_key(server)]) >= limit
            return 0 < server.created < self._worked_at - limit  # Far later ones found a node, so none is lacking.

        overdue = list(filter(is_overdue, starting))
        overtaken = [server.name for server in overdue if server.created <= self._worked_at]
        others = [server.name for server in overdue if server.created > self._worked_at]
        self.names = (*sorted(overtaken), *sorted(others)[:_MAX_TRIALS])

    def _since(self, server: Server, now: float) -> float:
        """A controller that has just started, or a dry run, has only a server's age to go by."""
        goes_by_age = not self._has_looked and server.created and server.state != UPDATING
        return self._placed_at.get(_key(server), server.created if goes_by_age else now)


def _slow_start(startup: StartupTime) -> int:
    return ceil(startup.seconds + _DEVIATIONS * startup.spread) + _MARGIN_SECONDS


def _is_starting(server: Server | None) -> bool:
    """One that is not open counts for nobody as it is."""
    return server is not None and server.starting and server.is_open


def _key(server: Server) -> tuple[str, float]:
    """Some platforms use a name again."""
    return server.name, server.created
