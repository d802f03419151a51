"""Makes `status.waits`. Its checkpoint lets the next controller count what ended while none ran, and nothing twice."""

import msgspec

from autoscaler.kube.client import Json
from autoscaler.reporting.conditions import Status
from crds.conditions import from_timestamp, to_timestamp
from policies.shortages.line import ReportedLine
from policies.shortages.recent import Slice
from policies.shortages.totals import Cursor
from policies.shortages.waits import Buckets, Waits

# Status is written often, so a longer checkpoint is left out. The next controller then begins with what it finds.
_MAX_CHARACTERS = 8192
# If the stored figures begin longer ago than this, what has ended since is not recent.
_MAX_AGE_SECONDS = 1800


class Checkpoint(msgspec.Struct, array_like=True):
    began: float
    counted_at: float
    slices: list[tuple[int, Buckets, Buckets, bool]]
    # For each FleetDemand: its name, its `since`, and the requests that were served and that gave up.
    cursors: list[tuple[str, float, Buckets, Buckets]]


class StatusWaits:
    """Holds the figures ready for status, which is worked out far more often than they change."""

    def __init__(self) -> None:
        self._as_of: object = None
        self._fields: Json | None = None

    def at(self, line: ReportedLine | None, now: float) -> Json | None:
        if line is None:
            return None
        as_of = (line.revision, line.recent.since(now), now < line.reported_until)
        if as_of != self._as_of:
            self._as_of = as_of
            self._fields = recent_waits(line, now)
            checkpoint = _checkpoint(line, now)
            if self._fields and len(checkpoint) <= _MAX_CHARACTERS:
                self._fields["checkpoint"] = checkpoint
        return self._fields


def recent_waits(line: ReportedLine, now: float) -> Json | None:
    """Returns the fields of a RecentWaits without a checkpoint, or None if there is nothing to tell."""
    waits, is_derived = line.recent.sum_at(now)
    if not waits and now >= line.reported_until:
        return None
    return waits.figures(derived=is_derived).model_dump() | {"since": to_timestamp(line.recent.since(now))}


def _checkpoint(line: ReportedLine, now: float) -> str:
    slices = [(part.start, part.waits.served, part.waits.gave_up, part.derived) for part in line.recent.kept_at(now)]
    cursors = [
        (name, since, cursor.waits.served, cursor.waits.gave_up)
        for (name, since), cursor in sorted(line.reader.cursors.items())
        if cursor.seen_at >= line.counted_at - _MAX_AGE_SECONDS
    ]
    return msgspec.json.encode(Checkpoint(line.recent.began, line.counted_at, slices, cursors)).decode()


def stored_checkpoint(status: Status, now: float) -> Checkpoint | None:
    """Returns None if there is none, or it is too old or can't be read."""
    try:
        since = from_timestamp(status["waits"]["since"]) or 0.0
        checkpoint = msgspec.json.decode(status["waits"]["checkpoint"], type=Checkpoint)
    except (KeyError, TypeError, msgspec.DecodeError):
        return None
    return checkpoint if now - _MAX_AGE_SECONDS <= since and 0 <= checkpoint.counted_at <= now else None


def restore(line: ReportedLine, checkpoint: Checkpoint) -> None:
    line.counted_at = checkpoint.counted_at
    line.recent.began = min(line.recent.began, checkpoint.began)
    line.recent.slices = [
        Slice(start, Waits.of(served, gave_up), derived) for start, served, gave_up, derived in checkpoint.slices
    ]
    line.reader.known_from = checkpoint.counted_at
    for name, since, served, gave_up in checkpoint.cursors:
        line.reader.cursors[name, since] = Cursor(Waits.of(served, gave_up), checkpoint.counted_at)
