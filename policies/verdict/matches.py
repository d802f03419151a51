"""Defines what is known of the matches of a release's two revisions. The verdict is made from this alone."""

from dataclasses import dataclass, field
from typing import NamedTuple

from policies.verdict.lengths import Lengths

# So many matches must have broken to make a revision bad, and so many must have lasted to prove it.
MIN_BROKEN = 3
MIN_WHOLE = 3
# The lengths of a revision's first matches are kept one by one.
FIRST_MATCHES = 60
# After the first few, only those that begin within this of the first. Later ones belong to another time of day than
# the old revision's last matches, and no old ones run beside them.
FIRST_FEW = 10
FIRST_SECONDS = 3600
# Of the matches after those, one is sampled this often, so that a few cover minutes however large the fleet is.
SAMPLE_SECONDS = 5


class Comparison(NamedTuple):
    """Names a release. Another `number` for the same revision, as in a retry, starts its counts afresh."""

    number: int
    new: str
    # The revision to compare with, or "" if there is none.
    old: str = ""


class Counts(NamedTuple):
    running: int = 0
    # Those that ended as matches do, however soon.
    ended: int = 0
    broken: int = 0
    # Lost with their node, deleted by somebody, or ended while nobody watched.
    unknown: int = 0

    @property
    def total(self) -> int:
        return self.running + self.ended + self.broken + self.unknown


class EndedMatch(NamedTuple):
    # Its place in the sample, from 1, in the order in which they began. The first matches are all in it.
    number: int
    # The most that it can have lasted.
    seconds: float
    # Its game went on running, or its players had left before the game stopped.
    was_emptied: bool = False
    # When it began, from the revision's first match.
    began: float = 0.0
    # The length of the old revision's match that began just before it, if there was one and it had ended by then.
    twin_seconds: float | None = None


@dataclass(frozen=True)
class NewMatches:
    revision: str = ""
    counts: Counts = field(default_factory=Counts)
    # Breaks that are in no count yet, since they may turn out to be a node's.
    unsettled: int = 0
    # The highest numbers of the matches that broke, in order.
    broken_numbers: tuple[int, ...] = ()
    # Those of them whose node may yet be seen to be lost.
    doubtful_numbers: tuple[int, ...] = ()
    # Those of the first matches that have ended, and the last few of the sample's later ones that ended early.
    first_ended: tuple[EndedMatch, ...] = ()
    later_ended: tuple[EndedMatch, ...] = ()
    first_started_at: float | None = None
    # The starts of the oldest few that still run, and the lengths of the longest few that are over and did not break.
    oldest_starts: tuple[float, ...] = ()
    longest_seconds: tuple[float, ...] = ()
    usual_seconds: float | None = None


@dataclass(frozen=True)
class OldMatches:
    revision: str = ""
    # Before and during the release, and during it alone.
    counts: Counts = field(default_factory=Counts)
    during: Counts = field(default_factory=Counts)
    lengths: Lengths = field(default_factory=Lengths)
    usual_seconds: float | None = None
    # The age that MIN_WHOLE of them are known to have reached.
    lasted_seconds: float = 0.0
    # During the release: how many more of its matches have ended than usual, for each second of a match.
    ebb: float = 0.0
    # The part of their usual length that its matches have lately lasted, as when an ebb began before the release.
    pace: float = 1.0


@dataclass(frozen=True)
class Matches:
    release: int = 0
    new: NewMatches = field(default_factory=NewMatches)
    old: OldMatches = field(default_factory=OldMatches)
    # When the last few matches of any revision began, oldest first.
    latest_starts: tuple[float, ...] = ()
