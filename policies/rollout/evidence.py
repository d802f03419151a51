"""Defines what the controller has seen of a release that a snapshot does not show."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from crds.fields.release import Release
from policies.rollout.backfills import NO_BACKFILLS, Backfills
from policies.rollout.start_failure import StartReport
from policies.targets import SetTarget
from policies.uptake.log import NO_UPTAKE, Uptake
from policies.verdict.judge import Verdict, judge_matches
from policies.verdict.matches import Comparison, Matches
from policies.verdict.rules import Rules, report_seconds

_NO_MATCHES = Matches()
_NO_VERDICT = Verdict()
NO_START_REPORT = StartReport()


class GateAnswer(NamedTuple):
    """Holds the result of the Prometheus gate's query, or why there is no full one."""

    asked_at: float
    value: float | None = None
    fault: str = ""


@dataclass(frozen=True)
class Evidence:
    # The number of the release that it is about.
    release: int = 0
    # These two are empty unless the release is watched.
    matches: Matches = _NO_MATCHES
    verdict: Verdict = _NO_VERDICT
    start: StartReport = NO_START_REPORT
    # None until the gate has been asked about this release.
    gate: GateAnswer | None = None
    # The revisions that servers can be made from.
    stored: Collection[str] = ()
    # What requests seem to want, during a trial.
    uptake: Uptake = NO_UPTAKE
    backfills: Backfills = NO_BACKFILLS
    # How many wait for a server, as FleetDemands report.
    waiting: int = 0

    @property
    def shows_no_players(self) -> bool:
        """Whether the two revisions have been compared, and neither is known to have ever had a match."""
        matches = self.matches
        # Going back to a revision begins its counts afresh, but it keeps its lengths.
        has_played = matches.new.counts.total or matches.old.counts.total or matches.old.lengths.all_seconds
        return matches.release == self.release and not has_played

    def about(self, number: int) -> "Evidence":
        """Returns the part that holds for this release, which may have begun since the evidence was gathered."""
        if number == self.release:
            return self
        matches = Matches(latest_starts=self.matches.latest_starts)
        return Evidence(number, matches, stored=self.stored, waiting=self.waiting)

    def with_verdict(self, matches: Matches, target: SetTarget, now: float, *, is_behind: bool = False) -> "Evidence":
        """Adds the matches, and their verdict. While the news `is_behind`, a dead game looks like a long match."""
        verdict = judge_matches(matches, rules_of(target), now)
        if is_behind:
            verdict = verdict._replace(is_proven=False, proven_at=None, reached_seconds=0.0)
        return replace(self, matches=matches, verdict=verdict)


def comparison_of(release: Release) -> Comparison:
    """A revision is compared with the one that an abort would go back to."""
    return Comparison(release.number, release.revision, release.fallback_revision)


def rules_of(target: SetTarget) -> Rules:
    spec = target.spec
    return Rules(spec.strategy.abort_on.broken_percent, report_seconds(spec.template.spec.get("health")))
