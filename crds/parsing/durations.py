"""Parses durations as Go writes them, such as 1h30m."""

import re

_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_SECONDS)})"
_DURATION = re.compile(rf"[-+]?(0|(?>{_PART})+)")
_MAX_SECONDS = 2**63 / 1e9


def parse_duration(text: str) -> float:
    """Returns the duration in seconds. Raises ValueError."""
    if not _DURATION.fullmatch(text):
        raise ValueError("is not a duration such as 90s, 45m or 1h30m; the largest unit is h, so a day is 24h")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
    if seconds > _MAX_SECONDS:
        raise ValueError("is longer than 292 years")
    return -seconds if text.startswith("-") else seconds


def parse_with_days(text: str) -> float:
    """Reads a duration of a flag, which may also start with days, as 3d or 1d12h do. Raises ValueError."""
    if days := re.match(r"(\d{1,5}(?:\.\d+)?)d", text):
        return float(days[1]) * 86_400 + parse_duration(text[days.end() :] or "0")
    return parse_duration(text)
