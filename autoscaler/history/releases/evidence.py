"""Puts the matches in `status.outcomes` into rows and into sentences."""

from autoscaler.history.releases.view import MatchCounts, ReleaseNow, RevisionMatches
from autoscaler.reporting.conditions import Status
from crds.fields.abort_on import AgeBand, Outcomes, Tally

_UNKNOWN = "An end is unknown if the server was deleted, was lost with its node, or ended while no controller watched."


def outcomes_of(status: Status, number: int) -> Outcomes | None:
    """Returns the matches of the release with this number, or None if status has another's or none."""
    outcomes = Outcomes.from_status(status)
    return outcomes if outcomes.is_of_a_release and outcomes.release == number else None


def match_rows(outcomes: Outcomes | None, new: str, old: str) -> list[RevisionMatches]:
    """`new` and `old` name the revisions where a status from an earlier version does not."""
    if outcomes is None or not (outcomes.new.used or outcomes.old.used):
        return []
    return [_revision(outcomes.new, "new", new), _revision(outcomes.old, "old", old)]


def match_facts(outcomes: Outcomes | None) -> list[str]:
    if outcomes is None:
        return []
    facts = []
    if outcomes.usual_seconds is not None:
        facts.append(f"A usual match lasts about {_length(outcomes.usual_seconds)}.")
    if outcomes.new.longest_seconds is not None:
        longest = _length(outcomes.new.longest_seconds)
        facts.append(f"The longest new match that ended without breaking lasted {longest}.")
    if outcomes.new.unknown or outcomes.old.unknown:
        facts.append(_UNKNOWN)
    return facts


def evidence_in_words(release: ReleaseNow) -> str:
    """Returns the matches and the facts as sentences, for where there is no room for a table."""
    sentences = [_in_words(matches) for matches in release.matches]
    return " ".join([*sentences, *(fact for fact in release.facts if fact != _UNKNOWN)])


def _in_words(matches: RevisionMatches) -> str:
    total = matches.total
    # Only the new revision's ends are told by age, since those are what is in doubt.
    bands = matches.by_age if matches.role == "new" else []
    parts = [
        _with_ages(total.broken, "broke", [(band.broken, band.age) for band in bands]),
        _with_ages(total.ended, "ended", [(band.ended, band.age) for band in bands]),
        _with_ages(total.running, "still ran", []),
        _with_ages(total.unknown, "had an unknown end", []),
    ]
    counts = ", ".join(filter(None, parts)) or "none"
    return f"Matches on the {matches.role} revision {matches.revision}: {counts}."


def _with_ages(total: int, outcome: str, bands: list[tuple[int, str]]) -> str:
    if not total:
        return ""
    ages = ", ".join(f"{matches} at {age.lower()}" for matches, age in bands if matches)
    return f"{total} {outcome} ({ages})" if ages else f"{total} {outcome}"


def _revision(tally: Tally, role: str, name: str) -> RevisionMatches:
    by_age = [_counts(_ages(band), band) for band in tally.by_age or ()]
    return RevisionMatches(tally.revision or name, role, _counts("All", tally), by_age)


def _counts(age: str, counted: Tally | AgeBand) -> MatchCounts:
    return MatchCounts(age, counted.in_use, counted.ended, counted.broken, counted.unknown)


def _ages(band: AgeBand) -> str:
    if band.to_seconds is None:
        return f"Over {_length(band.from_seconds)}"
    if not band.from_seconds:
        return f"Under {_length(band.to_seconds)}"
    least = _length(band.from_seconds)
    most = _length(band.to_seconds)
    number, unit = least.split(" ", 1)
    return f"{number if most.endswith(f' {unit}') else least} to {most}"


def _length(seconds: int) -> str:
    """Returns a length in at most two units, such as 45 s, 2 min or 1 h 30 min."""
    hours, rest = divmod(seconds, 3600)
    minutes, rest = divmod(rest, 60)
    parts = [(hours, "h"), (minutes, "min")] if hours else [(minutes, "min"), (rest, "s")]
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 s"
