"""What a run did on one platform, what it lost, and why it failed, if it did."""

import time
from collections import Counter
from dataclasses import dataclass, field

from tests.support.cordons import MATCHMAKER_LABELS

_MAX_LOSSES_SHOWN = 5
_BY_RULE = {"LeavingNode", "OldRevision", "MaxAge"}


class Timeline:
    """Everything that happened in a run, with its time, to read beside the controllers' logs."""

    def __init__(self):
        self.lines = []

    def note(self, text):
        now = time.time()
        self.lines.append(f"{time.strftime('%H:%M:%S', time.localtime(now))}.{int(now % 1 * 1000):03} {text}")


@dataclass(frozen=True)
class Loss:
    server: str
    # What became of the server, such as `deleted` or `replaced`.
    how: str
    circumstances: str = ""


@dataclass
class Report:
    platform: str
    seed: int
    # Whether the platform's controller was the real one or a stand-in.
    ran_on: str
    seconds: float = 0
    counts: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    # By the cordon's reason.
    cordons: Counter = field(default_factory=Counter)
    uncordons: Counter = field(default_factory=Counter)
    # The servers that were seen with neither a cordon nor the matchmaker's label.
    unlabelled: set[str] = field(default_factory=set)
    losses: list[Loss] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def passed(self):
        return not (self.losses or self.problems or self.unlabelled)

    def require_enough(self, settings):
        """A run in which little happened proves nothing, so it fails."""
        if (won := self.counts["claims won"]) < settings.claims:
            self.problems.append(f"only {won} claims were won, of the {settings.claims} that are needed")
        if not self.counts["scale-downs"] or self.counts["servers removed"] < settings.servers / 2:
            self.problems.append("too little was scaled down")
        for what, seen in self._cordon_counts().items():
            if _BY_RULE.isdisjoint(seen):
                self.problems.append(f"the rules of retire made no {what}")

    def _cordon_counts(self):
        return {"cordons": self.cordons, "uncordons": self.uncordons} if self.platform in MATCHMAKER_LABELS else {}

    def __str__(self):
        ways = Counter(each.how for each in self.losses)
        circumstances = Counter(loss.circumstances for loss in self.losses)
        lines = [
            f"{self.platform}, seed {self.seed}, on {self.ran_on}, {self.seconds:.0f} s: "
            + ("passed" if self.passed else "FAILED"),
            f"  did:    {_listed(self.counts)}",
            *(f"  saw:    {seen.total()} {what}: {_listed(seen)}" for what, seen in self._cordon_counts().items()),
            f"  faults: {_listed(self.faults)}",
            f"  lost:   {len(self.losses)} of {self.counts['claims won']} claims"
            + (f": {_listed(ways)}" if ways else ""),
            *(f"          {each.server}: {each.how}" for each in self.losses[:_MAX_LOSSES_SHOWN]),
            *(f"          {number} of {words}" for words, number in circumstances.items() if words),
            *(f"  failed: {each}" for each in self.problems),
            *(f"  failed: {each} lost its label" for each in sorted(self.unlabelled)[:_MAX_LOSSES_SHOWN]),
        ]
        return "\n".join(lines)


def _listed(counts):
    return ", ".join(f"{what} {number}" for what, number in sorted(counts.items())) or "none"
