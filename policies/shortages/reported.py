"""Holds what the FleetDemands have said of one shortage."""

from typing import NamedTuple

from policies.shortages.waits import Waits

# Times, each with the line's backlog then.
Backlog = tuple[tuple[float, int], ...]
_MAX_POINTS = 48


class Reported(NamedTuple):
    waits: Waits = Waits()
    derived: bool = False
    # The most who waited at once, and the most who came within one start-up.
    most_waiting: int = 0
    most_came: int = 0
    # The line's backlog when it began, and the highest since: alone, and together with those who were being served.
    backlog_from: int = 0
    most_backlog: int = 0
    most_with_served: int = 0
    backlog: Backlog = ()
    # As last seen: how many wait, and for how long the first has.
    waiting: int = 0
    waiting_seconds: float = 0.0
    # A reporter fell silent with requests in its line.
    is_partial: bool = False

    def with_waits(self, waits: Waits, *, derived: bool) -> "Reported":
        return self._replace(waits=self.waits + waits, derived=self.derived or derived)

    def joined(self, later: "Reported") -> "Reported":
        return later._replace(
            waits=self.waits + later.waits,
            derived=self.derived or later.derived,
            most_waiting=max(self.most_waiting, later.most_waiting),
            most_came=max(self.most_came, later.most_came),
            backlog_from=self.backlog_from,
            most_backlog=max(self.most_backlog, later.most_backlog),
            most_with_served=max(self.most_with_served, later.most_with_served),
            backlog=thinned(self.backlog + later.backlog),
            is_partial=self.is_partial or later.is_partial,
        )


def thinned(backlog: Backlog) -> Backlog:
    """Keeps the points few and evenly spaced, with the first and the last among them."""
    if len(backlog) <= _MAX_POINTS:
        return backlog
    spacing = 2 * (backlog[-1][0] - backlog[0][0]) / _MAX_POINTS
    kept = [backlog[0]]
    for point in backlog[1:-1]:
        if point[0] - kept[-1][0] > spacing:
            kept.append(point)
    return (*kept, backlog[-1])
