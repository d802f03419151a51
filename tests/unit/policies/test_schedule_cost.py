"""The largest tree of schedules that the CRD admits is cheap, and the search for starts is exact."""

import sys
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crds.fields.policy import Policy
from crds.fields.schedule import Timetable
from policies.rules.evaluation import next_change
from policies.rules.schedule import window_from
from tests.support.cron import CLOCK_CHANGES, check_against_every_minute
from tests.support.manifests import buffer, chain, largest, schedule

SCHEDULES = 64 * 16


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def largest_tree(cron, duration):
    def entry(index):
        return schedule(buffer(1), cron.format(index % 60, index // 60), duration, "America/New_York")

    rows = {f"c{row}": largest(**{f"m{at}": entry(16 * row + at) for at in range(16)}) for row in range(64)}
    return Policy.model_validate(chain(**rows))


def next_change_within(calls_each, policy, now):
    """Fail as soon as `next_change` has made this many calls for each schedule."""
    left = calls_each * SCHEDULES

    def count(frame, event, argument):
        nonlocal left
        left -= event in ("call", "c_call")
        assert left > 0, f"made more than {calls_each} calls for each schedule"

    assert policy.nodes
    sys.setprofile(count)
    try:
        return next_change(policy, now)
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize(
    ("cron", "duration", "now", "edge"),
    [
        ("{}-59 {}-23 * * sun", "1h", "2027-11-07T06:30:10Z", "2027-11-07T06:59Z"),  # In the hour that is repeated.
        ("{} {} 29 2 *", "1m", "2096-03-01T12:00Z", "2104-02-29T05:00Z"),  # 2100 is no leap year.
        ("{} {} 29 2 *", "87600h", "2104-02-28T00:00Z", "2106-02-27T05:00Z"),
    ],
)
def test_the_largest_tree_takes_little_work_at_first_and_almost_none_after(cron, duration, now, edge):
    policy = largest_tree(cron, duration)
    assert next_change_within(2000, policy, seconds(now)) == seconds(edge)
    next_change(largest_tree("{} {} * * mon", "1h"), seconds(now))  # Another tenant evicts nothing.
    assert next_change_within(10, policy, seconds(now) + 30) == seconds(edge)


@given(
    st.tuples(
        st.sampled_from(["*", "0", "1,30", "59", "*/25"]),
        st.sampled_from(["*", "0", "1", "2", "0-3", "23"]),
        st.sampled_from(["* * *", "* * sun", "7,30 * *", "*/2 * sat", "* 3,11 *"]),
    ).map(" ".join),
    st.sampled_from(CLOCK_CHANGES),
    st.sampled_from([1, 10, 61, 150]),
    st.lists(st.integers(-7200, 7200), min_size=1, max_size=4),
)
def test_windows_agree_with_every_minute_whatever_was_asked_before(cron, change, minutes_open, offsets):
    zone, moment = change
    check_against_every_minute(cron, zone, minutes_open, [moment + each for each in offsets])


@pytest.mark.parametrize(
    ("cron", "now", "start"),
    [
        ("30 2 14 3 *", "2026-06-01T00:00Z", "2028-03-14T06:30Z"),  # In 2027 the clocks skip it.
        ("30 1 7 11 *", "2027-01-01T00:00Z", "2027-11-07T05:30Z"),
        ("30 1 7 11 *", "2027-11-07T05:45Z", "2027-11-07T06:30Z"),  # The clocks repeat it.
        ("0 0 1 1 *", "9999-06-01T00:00Z", None),
    ],
)
def test_a_start_that_is_far_off_or_comes_twice_is_found(cron, now, start):
    period = {"startCron": cron, "duration": "1m", "timezone": "America/New_York"}
    window = window_from(Timetable.model_validate({"activePeriod": period}), seconds(now))
    assert (window and window.start) == (start and seconds(start))
