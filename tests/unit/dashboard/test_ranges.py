"""The range of time in a link."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from autoscaler.history.answers import MAX_POINTS, MAX_SECONDS
from autoscaler.web.charts.axes import time_ticks
from autoscaler.web.dashboard.ranges import BadRange, Range

NOW = datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()
DAY = 86_400


def read(query):
    return Range.read(URL(f"/{query}").query)


@pytest.mark.parametrize("start", ["2027-01-01T11:00:00Z", "2027-01-01T12:00+01:00", "2027-01-01T12:00%2B01:00"])
def test_a_time_may_have_any_offset_and_its_plus_need_not_be_escaped(start):
    assert read(f"?from={start}&to=") == Range("", NOW - 3600)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("since=soon", "since=soon is not a duration"),
        ("since=15d", "from 1s to 14d"),
        ("since=-1h", "from 1s to 14d"),
        ("since=1h&from=2027-01-01", "not both"),
        ("to=2027-01-01", "needs from"),
        ("from=nan", "from=nan is not a time"),
        ("from=0001-01-01T00:00:00Z", "is not a time"),
        ("from=2027-01-01&to=9999-12-31T23:59:59-12:00", "is not a time"),
        ("from=2027-01-01&to=2026-12-31", "from 1 second to 14 days after"),
        ("from=2026-12-01&to=2026-12-31", "from 1 second to 14 days after"),
        ("from=2027-01-03", "not begun"),
    ],
)
def test_a_bad_range_is_refused_with_its_cause(query, words):
    with pytest.raises(BadRange, match=words):
        read(f"?{query}").intervals(NOW)


@given(st.integers(1, 40 * DAY), st.integers(0, 40 * DAY), st.floats(0, 3600))
def test_every_link_can_be_followed_and_asks_no_more_than_a_controller_gives(ago, seconds, later):
    now = NOW + later
    firsts = [Range(f"{min(ago, 14 * DAY)}s"), Range.around(NOW - ago - seconds, NOW - ago)]
    for each in [
        *firsts,
        *(first.pinned(now) for first in firsts),
        *(other for first in firsts for other in first.neighbours(now).values()),
    ]:
        assert read(each.query()) == each
        intervals = each.intervals(now)
        assert 1 <= intervals.number <= MAX_POINTS
        assert intervals.end - intervals.start <= MAX_SECONDS
        assert intervals.start % intervals.step == 0


def test_ticks_stay_round_when_the_clock_is_changed():
    zone = ZoneInfo("Europe/Berlin")
    start = datetime(2026, 10, 24, 1, tzinfo=zone).timestamp()
    ticks = time_ticks(start, start + 3 * DAY, zone)
    assert [text for _, text in ticks] == ["12:00", "Oct 25", "12:00", "Oct 26", "12:00", "Oct 27"]
    assert ticks[2][0] - ticks[1][0] == 13 * 3600
