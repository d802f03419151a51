"""Defines the settings that a verdict depends on."""

from collections.abc import Mapping
from typing import NamedTuple

# Agones's defaults for a GameServer's `health`.
_PERIOD_SECONDS = 5
_FAILURE_THRESHOLD = 3
# Agones marks a server whose game has crashed after about 5.5 s.
_CRASH_SECONDS = 6.0


class Rules(NamedTuple):
    # A smaller share of matches that break, or are cut short, does not make a revision bad.
    broken_percent: int = 25
    # The longest that a crash or a hang takes to be reported.
    report_seconds: float = (_FAILURE_THRESHOLD + 1) * _PERIOD_SECONDS


def report_seconds(health: object) -> float:
    """Returns how late a crash or hang can be reported. `health` is that field of a GameServer's spec, as written."""
    settings = health if isinstance(health, Mapping) else {}
    if settings.get("disabled") is True:
        return _CRASH_SECONDS
    period = _positive(settings.get("periodSeconds"), _PERIOD_SECONDS)
    failures = _positive(settings.get("failureThreshold"), _FAILURE_THRESHOLD)
    return max(_CRASH_SECONDS, (failures + 1) * period)


def _positive(value: object, default: int) -> int:
    return value if type(value) is int and value > 0 else default
