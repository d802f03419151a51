"""Writes times for people, in this machine's time zone."""

from datetime import UTC, date, datetime

from crds.conditions import from_timestamp


def _local(moment: float | str) -> datetime:
    seconds = (from_timestamp(moment) or 0) if isinstance(moment, str) else moment
    return datetime.fromtimestamp(seconds, UTC).astimezone()


def clock(moment: float | str, *, seconds: bool = True, day: date | None = None) -> str:
    """Returns the time of day, and the date too unless it is `day`, which is today by default."""
    local = _local(moment)
    time_of_day = local.strftime("%H:%M:%S" if seconds else "%H:%M")
    if local.date() == (day or datetime.now().astimezone().date()):
        return time_of_day
    return f"{local:%b %d} {time_of_day}"


def between(start: str, end: str) -> str:
    first = _local(start)
    is_short = (_local(end) - first).total_seconds() < 120
    return f"{clock(start, seconds=is_short)} to {clock(end, seconds=is_short, day=first.date())}"


def zone() -> str:
    return datetime.now().astimezone().tzname() or "local time"
