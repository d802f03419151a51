"""Works out when a schedule's windows open and close. Times are seconds since 1970."""

from math import floor, inf

from crds.fields.schedule import ParsedTimetable, Timetable, Window
from crds.parsing.cron import Cron, Every
from crds.parsing.cron_search import nearest_start

# `between.end` is the last moment that is inside.
_INSTANT = 1e-3
_MAX_JOINED_WINDOWS = 1000


def window_from(timetable: Timetable, moment: float) -> Window | None:
    """Returns the window that is open at `moment`, or else the next. Of two that overlap, the later one counts."""
    parsed = timetable.parsed
    since, until, window = parsed.last_search
    if not since <= moment < until:
        window, until = _search(parsed, moment)
        parsed.last_search = moment, until, window
    return window


def _search(timetable: ParsedTimetable, moment: float) -> tuple[Window | None, float]:
    """Returns the window for `moment`, and the time until which that stays the answer."""
    cron = timetable.cron
    duration = timetable.duration
    first = timetable.start
    last = timetable.end + _INSTANT
    moment = max(moment, first)
    if moment >= last or (isinstance(cron, Cron) and not (cron.ever_fires and duration > 0)):
        return None, inf
    if isinstance(cron, Every) and duration <= cron.seconds:
        return None, inf
    if not isinstance(cron, Cron) or duration == inf:
        return Window(first, last), last
    previous = nearest_start(cron, timetable.zone, floor(moment), -1)
    following = nearest_start(cron, timetable.zone, floor(moment) + 1, +1)
    start = previous if previous + duration > moment else following
    if start >= last:
        return None, following
    window = Window(max(start, first), min(start + duration, last))
    return window, min(following, window.end)


def applies(timetable: Timetable, now: float) -> bool:
    """Whether a window is open, or opens within the lead time."""
    window = window_from(timetable, now)
    return window is not None and window.start - timetable.parsed.lead <= now


def next_edge(timetable: Timetable, now: float) -> float:
    """Returns the next moment at which `applies` may change, or inf."""
    window = window_from(timetable, now)
    if window is None:
        return inf
    opens = window.start - timetable.parsed.lead
    return opens if opens > now else window.end


def upcoming(timetable: Timetable, now: float, count: int) -> list[Window]:
    """Returns the next `count` windows. Those that touch are joined into one, as far as a thousand of them go."""
    windows: list[Window] = []
    for _ in range(_MAX_JOINED_WINDOWS):
        window = window_from(timetable, now) if now < inf else None
        if window is None:
            break
        if windows and window.start <= windows[-1].end:
            windows[-1] = Window(windows[-1].start, window.end)
        elif len(windows) < count:
            windows.append(window)
        else:
            break
        now = window.end
    return windows
