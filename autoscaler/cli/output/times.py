"""Writes times for people, in this machine's time zone."""

from datetime import UTC, date, datetime

from crds.conditions import from_timestamp


def _local(moment: float | str) -> datetime:
    seconds = (from_timestamp(moment) or 0) if isinstance(moment, str) else moment
    return datetime.fromtimestamp(seconds, UTC).astimezone()


def clock(moment: float | str, *, seconds: bool = True, day: date | None = None) -> str:
    """Returns the time of day, and the date too unless it is `day`, which is today by default."""
    local, day = _local(moment), day or datetime.now().astimezone().date()
    return local.strftime(("" if local.date() == day else "%b %d ") + "%H:%M" + ":%S" * seconds)


def between(start: str, end: str) -> str:
    first, last = _local(start), _local(end)
    is_short = (last - first).total_seconds() < 120
    return f"{clock(start, seconds=is_short)} to {clock(end, seconds=is_short, day=first.date())}"


def zone() -> str:
    return datetime.now().astimezone().tzname() or "local time"
