"""Checks a schedule against a look at every minute, which shares nothing with the search that it checks."""

from datetime import datetime

from crds.fields.schedule import Timetable
from crds.parsing.cron import parse_cron, parse_zone
from policies.rules.schedule import window_from

# Each zone changes its clocks within hours of the time beside it.
CLOCK_CHANGES = [
    (zone, int(datetime.fromisoformat(time).timestamp()))
    for zone, time in (
        ("America/New_York", "2027-03-14T07:00Z"),
        ("America/New_York", "2027-11-07T06:00Z"),
        ("Australia/Lord_Howe", "2027-04-03T15:00Z"),  # By half an hour.
        ("America/Santiago", "2019-09-08T04:00Z"),  # Midnight is skipped.
        ("America/St_Johns", "2010-11-07T02:31Z"),  # Back into the day before.
        ("Pacific/Apia", "2011-12-30T10:00Z"),  # A whole day is skipped.
        ("Antarctica/Troll", "2027-10-31T01:00Z"),  # By two hours.
    )
]


def check_against_every_minute(cron, zone, minutes_open, moments, minutes_ahead=180):
    """Assert that one timetable, asked about each of the moments in turn, gives the right window each time."""
    period = {"startCron": cron, "duration": f"{minutes_open}m", "timezone": zone}
    timetable, parsed, clocks = Timetable.model_validate({"activePeriod": period}), parse_cron(cron), parse_zone(zone)

    def fires(second):
        wall = datetime.fromtimestamp(second, clocks)
        return wall.minute in parsed.minutes and wall.hour in parsed.hours and parsed.on(wall.date())

    for now in moments:
        minute = now // 60 * 60
        past, future = range(minute, now - 60 * minutes_open, -60), range(minute + 60, now + 60 * minutes_ahead, 60)
        start = next(filter(fires, (*past, *future)), None)
        window = window_from(timetable, now)
        if start is None:
            assert window is None or (window.start >= future.stop and fires(window.start)), (now, window)
        else:
            assert window == (start, start + 60 * minutes_open), (now, window, start)
