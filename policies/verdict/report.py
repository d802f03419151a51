"""Turns the records of a release's revisions into status, and restores them from it after a restart."""

from collections.abc import Iterable

import msgspec

from crds.conditions import LAST_TIME, to_timestamp
from crds.fields.abort_on import AgeBand, Outcomes, Tally
from policies.verdict.lengths import Lengths
from policies.verdict.matches import FIRST_MATCHES, Comparison
from policies.verdict.record import BAND_SECONDS, During, Evidence, Record


class _Saved(msgspec.Struct):
    evidence: Evidence
    during: During
    lengths: Lengths


def tally_of(record: Record, now: float) -> Tally:
    """Returns what people are shown of a revision."""
    counts = record.counts
    running = record.running_by_band(now)
    by_age = []
    for band, begins in enumerate(BAND_SECONDS):
        over = {outcome: bands[band] for outcome, bands in record.evidence.bands.items()}
        if running[band] or any(over.values()):
            by_age.append(
                AgeBand.model_construct(
                    from_seconds=begins,
                    to_seconds=BAND_SECONDS[band + 1] if band + 1 < len(BAND_SECONDS) else None,
                    in_use=running[band],
                    ended=over.get("ended", 0),
                    broken=over.get("broken", 0),
                    unknown=over.get("unknown", 0),
                )
            )
    oldest = record.oldest_start
    longest = record.evidence.longest_seconds
    return Tally.model_construct(
        revision=record.revision,
        in_use=counts.running,
        ended=counts.ended,
        broken=counts.broken,
        unknown=counts.unknown,
        by_age=by_age,
        oldest_started_at=None if oldest is None else to_timestamp(oldest),
        longest_seconds=round(longest[-1]) if longest else None,
    )


def save(records: Iterable[Record], judged: str | None) -> str:
    """Returns the text for `Outcomes.saved`. Single matches are kept only for the revision that is being `judged`."""
    saved = {}
    for record in records:
        evidence = record.evidence
        if record.revision != judged:
            over = record.counts.total - record.counts.running
            evidence = msgspec.structs.replace(
                evidence, started=over, broken_numbers=[], first_ended=[], later_ended=[]
            )
        saved[record.revision] = _Saved(evidence, record.during, record.lengths.rounded())
    return msgspec.json.encode(saved).decode()


def restore(stored: Outcomes, comparison: Comparison) -> list[Record]:
    """Returns the records in a status, without their running matches. What can't be read is left out."""
    if stored.saved is None:
        if stored.release != comparison.number:
            return []
        return [_from_totals(comparison.old, stored.old), _from_totals(comparison.new, stored.new)]
    try:
        by_revision = msgspec.json.decode(stored.saved, type=dict[str, _Saved])
    except (msgspec.DecodeError, RecursionError):
        return []
    return [_from_saved(revision, saved) for revision, saved in by_revision.items() if _is_sound(saved)]


def _from_saved(revision: str, saved: _Saved) -> Record:
    record = Record(revision)
    record.was_compared = True
    record.evidence = saved.evidence
    record.during = saved.during
    record.set_lengths(saved.lengths)
    return record


def _from_totals(revision: str, tally: Tally) -> Record:
    """Reads a status from before ages were kept. Its matches go in the first band."""
    record = Record(revision)
    ended = max(0, tally.ended)
    broken = max(0, tally.broken)
    later_bands = [0] * (len(BAND_SECONDS) - 1)
    record.evidence = Evidence(
        started=ended + broken,
        bands={"ended": [ended, *later_bands], "broken": [broken, *later_bands]},
        broken_numbers=[ended + broken] if broken else [],
    )
    return record


def _is_sound(saved: _Saved) -> bool:
    """Whether a record could be one of ours. Anybody may have written to status."""
    evidence = saved.evidence
    numbered = [evidence.broken_numbers, [match.number for match in evidence.first_ended]]
    amounts = [evidence.started, evidence.unseen, evidence.first_started_at or 0, *evidence.longest_seconds]
    amounts += [evidence.sampled, *evidence.latest_seconds]
    places = [match.number for match in (*evidence.first_ended, *evidence.later_ended)]
    amounts += [matches for bands in evidence.bands.values() for matches in bands]
    return (
        saved.lengths.is_sound
        and all(0 <= amount <= LAST_TIME for amount in amounts)
        and all(amount >= 0 for amount in msgspec.structs.astuple(saved.during))
        and all(len(bands) == len(BAND_SECONDS) for bands in evidence.bands.values())
        and all(numbers == sorted(set(numbers)) for numbers in numbered)
        and all(1 <= number <= evidence.started for numbers in numbered for number in numbers)
        and len(places) == len(set(places))
        and all(0 < place <= FIRST_MATCHES + evidence.sampled for place in places)
        and len(evidence.broken_numbers) <= evidence.total("broken")
    )
