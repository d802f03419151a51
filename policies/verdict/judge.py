"""Gives the verdict on a release: bad, proven, or not yet known."""

from typing import Literal, NamedTuple

from policies.verdict.breaks import Run, too_many_breaks
from policies.verdict.cut_short import SHORTEST_GOOD, CutShort, too_many_short
from policies.verdict.matches import FIRST_FEW, FIRST_MATCHES, FIRST_SECONDS, MIN_WHOLE, Matches, NewMatches
from policies.verdict.one_age import too_many_at_one_age
from policies.verdict.rules import Rules
from policies.wording import lasted

# No match has to last longer than this to prove a revision.
MAX_PROOF_SECONDS = 1800.0
# A match that ended at less than this part of the age that others have reached has been outlived.
_OUTLIVED = 0.8


class Fault(NamedTuple):
    reason: Literal["ServersBroke", "MatchesCutShort"]
    # A clause about the new revision, such as "3 of its first 4 matches broke".
    why: str


class Verdict(NamedTuple):
    """With no `fault`, and not `is_proven`, it is not yet known. A proven revision can still turn out bad."""

    fault: Fault | None = None
    is_proven: bool = False
    # The median length of a match, if it is known.
    usual_seconds: float | None = None
    # The age that proves the revision: one usual match, and at most MAX_PROOF_SECONDS.
    needed_seconds: float = MAX_PROOF_SECONDS
    # The age that MIN_WHOLE new matches are known to have reached unharmed. It allows for reports that come late.
    reached_seconds: float = 0.0
    # New matches that broke, or that ended far sooner than usual and at an age that has not been reached.
    suspects: int = 0
    # How many more matches have to last for `needed_seconds`, or be played to their end.
    matches_needed: int = MIN_WHOLE
    # When time alone will prove the revision, if it will.
    proven_at: float | None = None


def judge_matches(matches: Matches, rules: Rules, now: float) -> Verdict:
    new = matches.new
    usual = usual_seconds(matches)
    needed = min(usual or MAX_PROOF_SECONDS, MAX_PROOF_SECONDS)
    fault = _fault(matches, rules)
    if new.first_started_at is None:
        return Verdict(fault, usual_seconds=usual, needed_seconds=needed)

    # A match that looks well now may have crashed or hung `report_seconds` ago.
    known_until = now - rules.report_seconds
    ages = [known_until - start for start in new.oldest_starts]
    greatest = sorted([*ages, *new.longest_seconds], reverse=True)
    reached = greatest[MIN_WHOLE - 1] if len(greatest) >= MIN_WHOLE else 0.0
    reached = max(0.0, min(reached, known_until - new.first_started_at))
    whole = sum(seconds >= SHORTEST_GOOD * needed for seconds in new.longest_seconds)
    lasted_at = None if fault else _lasted_at(new, new.first_started_at, whole, needed)
    proven_at = None if lasted_at is None else lasted_at + rules.report_seconds
    is_proven = proven_at is not None and proven_at <= now and not (new.unsettled or new.doubtful_numbers)
    return Verdict(
        fault=fault,
        is_proven=is_proven,
        usual_seconds=usual,
        needed_seconds=needed,
        reached_seconds=reached,
        suspects=new.counts.broken + new.unsettled + _not_outlived(new, reached, needed),
        matches_needed=0 if is_proven else max(0, MIN_WHOLE - whole - sum(age >= needed for age in ages)),
        proven_at=proven_at if proven_at is not None and proven_at > now else None,
    )


def _not_outlived(new: NewMatches, reached: float, needed: float) -> int:
    """Counts the short matches that others have not clearly outlived. Those that all end at one age never are."""
    return sum(_OUTLIVED * reached <= match.seconds < SHORTEST_GOOD * needed for match in new.first_ended)


def usual_seconds(matches: Matches) -> float | None:
    """Returns the old revision's usual length. If it has none and will get none, the new one's own has to do."""
    old = matches.old
    if old.usual_seconds is None and old.counts.running < MIN_WHOLE:
        return matches.new.usual_seconds
    return old.usual_seconds


def _lasted_at(new: NewMatches, first_started_at: float, whole: int, needed: float) -> float | None:
    """Returns when enough matches have lasted, or will have if none ends meanwhile. None if too few have begun."""
    moments = [start + MAX_PROOF_SECONDS for start in new.oldest_starts[:1]]
    if whole >= MIN_WHOLE or max(new.longest_seconds, default=0) >= MAX_PROOF_SECONDS:
        moments.append(first_started_at + needed)
    elif len(new.oldest_starts) >= MIN_WHOLE - whole:
        moments.append(new.oldest_starts[MIN_WHOLE - whole - 1] + needed)
    # Where every match is short, and yet not provably shorter than the old ones, the evidence comes to an end.
    if new.counts.ended >= FIRST_MATCHES:
        moments.append(first_started_at + needed)
    elif new.counts.ended >= FIRST_FEW:
        moments.append(first_started_at + FIRST_SECONDS + needed)
    return min(moments, default=None)


def _fault(matches: Matches, rules: Rules) -> Fault | None:
    run = too_many_breaks(matches, rules.broken_percent)
    if run:
        return Fault("ServersBroke", _describe_breaks(run, matches))
    cut = too_many_short(matches, rules.broken_percent) or too_many_at_one_age(matches, rules.broken_percent)
    if cut:
        return Fault("MatchesCutShort", _describe_cut(cut, matches))
    return None


def _describe_breaks(run: Run, matches: Matches) -> str:
    old = matches.old
    which = f"its first {run.among} matches" if run.first_number == 1 else f"{run.among} of its matches in a row"
    known = old.counts.total - old.counts.unknown
    against = f", against {old.counts.broken} of {known} on {old.revision}" if known else ""
    return f"{run.broken} of {which} broke{against}"


def _describe_cut(cut: CutShort, matches: Matches) -> str:
    old = matches.old
    usually = f"usually last {lasted(old.usual_seconds)}" if old.usual_seconds else "last far longer"
    if cut.at_one_age:
        ended = f"{cut.short} of a sample of {cut.among} of its matches ended after about {lasted(cut.seconds)}"
    else:
        ended = f"{cut.short} of its first {cut.among} matches ended within {lasted(cut.seconds)}"
    return f"{ended}, while those on {old.revision} {usually}"
