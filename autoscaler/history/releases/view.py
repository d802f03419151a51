"""Defines the view of a release. It is part of the history routes' JSON, with the names in camelCase."""

import msgspec


class _Struct(msgspec.Struct, rename="camel"):
    pass


class Step(_Struct):
    """Holds a command that can be pasted into a shell."""

    # It is the start of a sentence that the command ends, such as "To go on".
    purpose: str
    command: str


class MatchCounts(_Struct):
    # A range of ages in words, or "All".
    age: str
    running: int
    ended: int
    broken: int
    unknown: int

    @property
    def figures(self) -> tuple[int, int, int, int]:
        return self.running, self.ended, self.broken, self.unknown


class RevisionMatches(_Struct):
    revision: str
    # "new" or "old".
    role: str
    total: MatchCounts
    # The youngest first. A match that is over has the age at which it ended.
    by_age: list[MatchCounts] = []


class ReleaseNow(_Struct):
    phase: str
    revision: str
    # The controller's sentence: what the release waits for, or how it ended.
    message: str = ""
    # If the release is trouble: its name among an autoscaler's troubles, and how bad it is.
    trouble: str = ""
    severity: int = 0
    # When it became trouble, or else when it began. None once matches have proven it.
    since: str | None = None
    # The new revision and then the old, or neither if there has been no match.
    matches: list[RevisionMatches] = []
    # What else the verdict rests on, in sentences.
    facts: list[str] = []
    # The likeliest first.
    steps: list[Step] = []
