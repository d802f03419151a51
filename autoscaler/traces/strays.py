"""Leaves out the lone samples that are faults of counting. A replay would take each for a rush, and size for it."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import sqrt
from statistics import median

from autoscaler.traces.trace import Trace
from policies.wording import counted, listed

# A sample is judged against this many on each side. A trace with fewer in all shows no usual change.
_AROUND = 6
# Neighbours that are further apart leave time for a real peak between them. The second is for a tenfold difference.
_MAX_SPAN_SECONDS = 1800
_MAX_GLARING_SPAN_SECONDS = 7200
_GLARING_RATIO = 10
# More than this many, and than this share of the samples, are the shape of the demand.
_MAX_STRAYS = 3
_MAX_STRAY_SHARE = 0.02
_DAY_SECONDS = 86_400


def without_strays(trace: Trace, place: Callable[[float], str], *, ends_too: bool = True) -> Trace:
    """Returns the trace without them, and with a note. `place` says where the sample of a given time was read."""
    times = trace.times
    values = trace.values
    if len(times) <= _AROUND:
        return trace
    judged = range(len(times)) if ends_too else range(1, len(times) - 1)
    strays = _without_daily_peaks(trace, [index for index in judged if _is_stray(times, values, index)])
    if not strays or len(strays) > max(_MAX_STRAYS, _MAX_STRAY_SHARE * len(times)):
        return trace
    shown = listed([f"{values[index]:,.10g} {place(times[index])}" for index in strays], 5)
    note = (
        f"Left out {counted(len(strays), 'lone sample')} far from those around: {shown}. "
        "If that was real demand, pass --keep-outliers."
    )
    left_out = set(strays)
    kept = [index for index in range(len(times)) if index not in left_out]
    return Trace([times[index] for index in kept], [values[index] for index in kept], (*trace.notes, note))


def _is_stray(times: Sequence[float], values: Sequence[float], index: int) -> bool:
    """Whether the demand jumps at this sample and straight back, by far more than it usually changes there."""
    first = index - 1 if index else 1
    last = index + 1 if index + 1 < len(values) else index - 1
    value = values[index]
    before = values[first]
    after = values[last]
    if (value - before) * (value - after) <= 0:
        return False
    jump = min(abs(value - before), abs(value - after))
    level = (before + after) / 2
    # A count of n varies by about its root by chance. With nobody playing, any burst may be real.
    if level < 1 or jump < max(10, level / 10, 5 * sqrt(level), 3 * abs(before - after)):
        return False
    is_glaring = not level / _GLARING_RATIO < value < level * _GLARING_RATIO
    is_at_an_end = first == last
    if is_at_an_end and not (is_glaring and value):  # It may be part of a real change, such as a launch.
        return False
    span = abs(times[index] - times[first]) + abs(times[last] - times[index])
    if span > (_MAX_GLARING_SPAN_SECONDS if is_glaring and not is_at_an_end else _MAX_SPAN_SECONDS):
        return False
    others = [*values[max(0, index - _AROUND) : index], *values[index + 1 : index + 1 + _AROUND]]
    changes = [abs(later - earlier) for earlier, later in pairwise(others)]
    return jump > 10 * (max(changes) if is_at_an_end else median(changes))


def _without_daily_peaks(trace: Trace, suspects: list[int]) -> list[int]:
    """Drops from the suspects any peak that comes again at the same minute of another day, as an event does."""
    peaks = [index for index in suspects if trace.values[index] > trace.values[index - 1 if index else 1]]
    minutes = {index: trace.times[index] % _DAY_SECONDS // 60 for index in peaks}
    times_seen = Counter(minutes.values())
    return [index for index in suspects if index not in minutes or times_seen[minutes[index]] == 1]
