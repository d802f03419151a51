"""Reads times as exports write them. The order of day and month is settled once, for a whole column."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from autoscaler.traces.csv_numbers import number
from autoscaler.traces.trace import TraceError

_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?=\s*[ap]\.?m))\s*(?:([ap])\.?m\.?)?"
    r"\s*([a-z]{1,5})?\s*(?:([+-])(\d\d?):?(\d\d)?(?:\s+[a-z]{3,5})?)?(?:\s+(\d{4}))?$",
    re.IGNORECASE,
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{2,4})?)?")
_DOTTED_CLOCK = re.compile(r"(?<=\d )(\d\d?)\.(\d\d)(?:\.(\d\d))?$")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\.?")
_MONTH_NAME = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.IGNORECASE)
_EPOCH_SECONDS = (9e8, 4.2e9)  # 1998 to 2103: narrow enough to tell the units apart, and times from counts.
_SERIAL_DAYS = (36_526, 73_051)  # 2000 to 2100, in a spreadsheet's days.
_SERIAL_START = datetime(1899, 12, 30, tzinfo=UTC)
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first"}


def zone_named(name: str) -> tzinfo:
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise TraceError(f"--timezone {name!r} is unknown; give a name such as Europe/Berlin") from None


def looks_like_clock(text: str) -> bool:
    return _CLOCK.match(text) is not None


def looks_like_date(text: str) -> bool:
    """Returns whether the text looks like a date, with or without a time of day."""
    day = _split(text)[0]
    return _date(day, "dmy") is not None or _date(day, "mdy") is not None


def looks_like_time(text: str) -> bool:
    return looks_like_date(text) or _epoch(text) is not None


def looks_like_serial(text: str) -> bool:
    """Returns whether the text could be a spreadsheet's day number. Only the column's name tells it from a count."""
    return _serial(text) is not None


def bare_date(text: str) -> str | None:
    """Returns the date if the text has no time of day but midnight, which spreadsheets add to dates."""
    day, clock = _split(text)
    return day if looks_like_date(text) and not (clock and clock[0].strip("0:.")) else None


def read_times(
    cells: Sequence[tuple[int, str]], order: str | None, zone: tzinfo | None, notes: list[str]
) -> list[float]:
    """Returns the seconds since 1970 for each (line, text) cell."""
    parts = [_split(text) for _, text in cells]
    order = order or _date_order(cells, [day for day, _ in parts], notes)
    moments = []
    for (line, text), (day, clock) in zip(cells, parts, strict=True):
        try:
            moments.append(_moment(text, _date(day, order), clock, zone))
        except ValueError as error:
            raise TraceError(f"line {line}: {text[:60]!r} can't be read as a time: {error}") from None
    if looks_like_serial(cells[0][1]):
        notes.append(f"Read times such as {cells[0][1]!r} as a spreadsheet's days since 1900.")
    if zone is None and any(moment.tzinfo is None for moment in moments):
        notes.append("Took times without an offset as UTC; --timezone overrides this.")
    return _seconds(moments, zone or UTC)


def _split(text: str) -> tuple[str, re.Match[str] | None]:
    """Splits the text into its date, and its time of day if it has one."""
    if ":" not in text:
        if compact := _COMPACT.fullmatch(text):
            text = "{}-{}-{} {}:{}:{}".format(*compact.groups("00")[:6]) + (compact[7] or "")
        elif _date(text, "dmy") is None:
            text = _DOTTED_CLOCK.sub(lambda match: ":".join(match.groups("00")), text)
    clock = _CLOCK.search(text)
    if not clock:
        return text, None
    day = text[: clock.start()].rstrip("T_, \u00a0").removesuffix(" at")
    if year_at_the_end := clock[10]:
        day = f"{day} {year_at_the_end}"
    return day, clock


@lru_cache(maxsize=4096)
def _date(text: str, order: str) -> date | None:
    text = _WEEKDAY.sub("", text)
    try:
        if match := _YEAR_FIRST.fullmatch(text):
            return date(*map(int, match.groups()))
        if match := _YEAR_LAST.fullmatch(text):
            first, second, year = map(int, match.groups())
            day, month = (first, second) if order == "dmy" else (second, first)
            return date(year + 2000 if year < 100 else year, month, day)
        return _date_with_month_name(text)
    except (ValueError, OverflowError):
        return None


def _date_with_month_name(text: str) -> date | None:
    # With fewer than two numbers, dateutil would fill in the day or the year from today's date.
    if ":" in text or len(text) > 40 or not _MONTH_NAME.search(text) or len(re.findall(r"\d+", text)) != 2:
        return None
    from dateutil.parser import parse  # type: ignore[import-untyped, unused-ignore]

    moment: datetime = parse(text, ignoretz=True)
    return moment.date()


def _date_order(cells: Sequence[tuple[int, str]], days: Sequence[str], notes: list[str]) -> str:
    doubtful = None
    for (line, text), day in zip(cells, days, strict=True):
        day_first = _date(day, "dmy")
        month_first = _date(day, "mdy")
        if (day_first is None) != (month_first is None):
            order = "dmy" if day_first else "mdy"
            notes.append(f"Read dates {_ORDER_NAMES[order]}, as {text!r} on line {line} requires.")
            return order
        if not doubtful and day_first != month_first:
            doubtful = line, text
    if doubtful:
        raise TraceError(
            f"line {doubtful[0]}: {doubtful[1]!r} is ambiguous, as no date shows whether the day or the month comes "
            "first; pass --date-order dmy or --date-order mdy"
        )
    return "dmy"


def _moment(text: str, day: date | None, clock: re.Match[str] | None, zone: tzinfo | None) -> datetime:
    if day:
        return datetime.combine(day, _time_of_day(clock, zone) if clock else time())
    if moment := _epoch(text) or _serial(text):
        return moment
    if looks_like_date(text):
        raise ValueError("its day and month are in the other order; correct the cell, or check --date-order")
    raise ValueError("it is no valid date; write it like 2024-01-31 18:00, or check --time-column")


def _time_of_day(clock: re.Match[str], zone: tzinfo | None) -> time:
    hours, minutes, seconds, fraction, half, name, sign, offset_hours, offset_minutes, _ = clock.groups("")
    hour = int(hours)
    if half and hour <= 12:
        hour = hour % 12 + (12 if half in "pP" else 0)
    stated = None
    if sign:
        offset = timedelta(hours=int(offset_hours), minutes=int(offset_minutes or 0))
        stated = timezone(-offset if sign == "-" else offset)
    elif name.upper() in ("Z", "UTC", "GMT"):
        stated = UTC
    elif name and zone is None:
        raise ValueError(f"{name!r} doesn't identify a time zone; pass --timezone, such as --timezone Europe/Berlin")
    return time(hour, int(minutes or 0), int(seconds or 0), int(fraction[:6].ljust(6, "0")), stated)


def _epoch(text: str) -> datetime | None:
    # 1.70407E+09 is a time that a spreadsheet has rounded to hours.
    if len(text) < 9 or "e" in text[:11].lower():
        return None
    value = number(text, ".") or number(text, ",") or 0
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= value / per_second < _EPOCH_SECONDS[1]:
            return datetime.fromtimestamp(value / per_second, UTC)
    return None


def _serial(text: str) -> datetime | None:
    days = number(text, ".") or number(text, ",") or 0
    if not _SERIAL_DAYS[0] <= days < _SERIAL_DAYS[1]:
        return None
    return (_SERIAL_START + timedelta(seconds=round(days * 86_400))).replace(tzinfo=None)


def _seconds(moments: Sequence[datetime], zone: tzinfo) -> list[float]:
    """Converts times to seconds since 1970, using the order of the rows for an hour that the clocks repeat."""
    step = -1 if moments[0].replace(tzinfo=None) > moments[-1].replace(tzinfo=None) else 1
    seconds: list[float] = []
    for moment in moments[::step]:
        aware = moment if moment.tzinfo else moment.replace(tzinfo=zone)
        stamp = aware.timestamp()
        if seconds and stamp <= seconds[-1]:
            stamp = max(stamp, aware.replace(fold=1).timestamp())
        seconds.append(stamp)
    return seconds[::step]
