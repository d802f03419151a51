"""Gives the figures of stored shortages, their sums and their rank. Every heading, list and chart takes them from here.

They go by a shortage's JSON, so they are the same for status and the record, whichever version wrote them.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from crds.fields.shortage import LOWER_BOUND
from policies.wording import counted

Stored = Mapping[str, Any]
S = TypeVar("S", bound=Stored)
# Where a range of time cuts a shortage, an answer gives the figures of the part inside under this key.
IN_RANGE = "inRange"
# With nothing to tell the demand by, so long with nothing free ranks like one request.
_SECONDS_PER_REQUEST = 60


class Figures(NamedTuple):
    """Holds what one or more shortages did. Requests are whole numbers, so a sum agrees with the parts as shown."""

    seconds: float = 0.0
    # The requests that found no room, whether they then waited or left: those that were counted, and the others.
    counted: int = 0
    estimated: int = 0
    # Those of each kind that left for good. The second is a lower bound.
    gave_up: int = 0
    turned_away: int = 0
    # The part of the time for which nothing says how many found no room.
    unknown_seconds: float = 0.0
    # How many of the shortages have misses that are no proven bound, but a share of one, or a guess.
    rough: int = 0

    @property
    def affected(self) -> int:
        return self.counted + self.estimated

    @property
    def misses(self) -> int:
        return self.gave_up + self.turned_away

    def part(self, share: float, share_of_misses: float) -> "Figures":
        gave_up = round(self.gave_up * share_of_misses)
        turned_away = round(self.turned_away * share_of_misses)
        return Figures(
            seconds=round(self.seconds * share, 2),
            estimated=max(gave_up + turned_away, round(self.affected * share)),
            gave_up=gave_up,
            turned_away=turned_away,
            unknown_seconds=round(self.unknown_seconds * share, 2),
            rough=int(turned_away > 0),
        )

    def as_json(self) -> dict[str, float]:
        return dict(zip(_JSON_NAMES, self, strict=True))

    @classmethod
    def from_json(cls, fields: Stored) -> "Figures":
        return cls._make(fields.get(name, 0) for name in _JSON_NAMES)

    def in_words(self) -> str:
        """Returns a phrase such as "94 s with nothing free, about 900 requests affected"."""
        parts = [f"{spanned(self.seconds)} with nothing free"]
        if affected := self.affected:
            about = "about " if self.estimated else ""
            parts.append(f"{about}{counted(affected, 'request')} affected")
        if self.turned_away:
            parts.append(f"{'about' if self.rough else 'at least'} {self.misses} turned away")
        elif self.gave_up:
            parts.append(f"{self.gave_up} gave up")
        if self.unknown_seconds >= 1 or (self.unknown_seconds and not affected):
            parts.append("perhaps more unseen" if affected else "an unknown number affected")
        return ", ".join(parts)


_JSON_NAMES = ("seconds", "counted", "estimated", "gaveUp", "turnedAway", "unknownSeconds", "rough")


def spanned(seconds: float) -> str:
    """Returns a length of time, finely enough for a sum to be checked against its parts."""
    if seconds < 0.1:
        return "under 0.1 s"
    if seconds < 10:
        return f"{seconds:.1f} s".replace(".0 ", " ")
    whole = round(seconds)
    if whole < 120:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min {whole % 60} s".removesuffix(" 0 s")
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min".removesuffix(" 0 min")


def whole_figures(shortage: Stored) -> Figures:
    seconds = shortage["seconds"]
    misses = round(shortage["estimatedMisses"])
    affected = max(misses, shortage.get("affected") or 0)
    if waits := shortage.get("waits"):
        return Figures(seconds, counted=affected if "affected" in shortage else waits["waited"], gave_up=misses)
    if shortage.get("basis") is None:  # Release 024d518 went by the rate before, so its misses are no lower bound.
        return Figures(seconds, estimated=affected, turned_away=misses, rough=int(misses > 0))
    is_unknown = shortage["basis"] == LOWER_BOUND and affected <= (shortage.get("drained") or 0)
    return Figures(seconds, estimated=affected, turned_away=misses, unknown_seconds=seconds if is_unknown else 0.0)


def figures_of(shortage: Stored) -> Figures:
    """Returns the figures of the part that lies in the range which was asked for."""
    return Figures.from_json(shortage[IN_RANGE]) if IN_RANGE in shortage else whole_figures(shortage)


def summed(parts: Iterable[Figures]) -> Figures:
    return Figures._make(map(sum, zip(Figures(), *parts, strict=True)))


def weight(shortage: Stored) -> tuple[float, float]:
    """Says how bad a whole shortage is: by the requests that it affected, and then by its length.

    Its misses can't tell that, since they are 0 until they are proven. They count twice once they are.
    """
    figures = whole_figures(shortage)
    requests: float = figures.affected + figures.misses
    if figures.unknown_seconds:
        # The last rate may be that of one burst, so it is believed only up to a request a second.
        guess = min(shortage.get("missesWithoutRetries") or 0.0, figures.seconds)
        requests = max(requests, guess, figures.seconds / _SECONDS_PER_REQUEST)
    return requests, figures.seconds


def worst_first(shortages: Iterable[S]) -> list[S]:
    """Sorts one that goes on first, and then the worst. Of two that are as bad, the later comes first."""
    return sorted(shortages, key=lambda one: (bool(one.get("ongoing")), weight(one), one["start"]), reverse=True)
