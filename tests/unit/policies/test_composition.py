"""Schedule, Chain and Max, and callouts as assumed answers."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscaler import InputError, load_objects, validate
from crds.fields.schedule import Timetable
from crds.parsing.cron import parse_cron, parse_zone
from crds.parsing.durations import parse_duration
from policies.rules.schedule import applies, next_edge
from tests.support.decisions import decision
from tests.support.manifests import (
    autoscaler,
    buffer,
    chain,
    counter,
    fleet,
    largest,
    prometheus,
    schedule,
    server,
    webhook,
)


def at(policy, time, **options):
    return decision(autoscaler(policy), fleet(50), at=datetime.fromisoformat(time), **options)


WEEKEND = chain(
    weekend=schedule(buffer(5, minReplicas=1000), "0 17 * * fri", "62h", "Europe/Berlin", leadTime="2m"),
    weekdays=buffer(5, minReplicas=200),
)


@pytest.mark.parametrize(
    ("time", "desired"),
    [("01T16:57:59", 200), ("01T16:58:00", 1000), ("04T06:59:59", 1000), ("04T07:00:00", 200)],
)
def test_case_11_servers_are_ready_when_the_window_opens_agones_3008(time, desired):
    assert at(WEEKEND, f"2027-01-{time}+01:00").desired_replicas == desired


def test_case_11_the_next_windows_are_shown_and_the_end_is_gradual():
    row = at(WEEKEND, "2027-01-01T12:00:00Z")
    assert [(each.start, each.end) for each in row.windows[:2]] == [
        ("2027-01-01T16:00:00Z", "2027-01-04T06:00:00Z"),
        ("2027-01-08T16:00:00Z", "2027-01-11T06:00:00Z"),
    ]
    gradual = {"scaleDown": {"policies": [{"type": "Percent", "value": 10, "periodSeconds": 60}]}}
    monday = datetime.fromisoformat("2027-01-04T07:00:00+01:00")
    assert decision(autoscaler(WEEKEND, behavior=gradual), fleet(1000), at=monday).desired_replicas == 900


def test_an_inactive_schedule_is_no_error_and_changes_nothing():
    row = decision(
        autoscaler(schedule(buffer(5), between={"start": "2999-01-01T00:00:00Z"}), minReplicas=60), fleet(50)
    )
    assert (row.active, row.error, row.desired_replicas) == (False, None, 50)


def test_between_includes_both_ends_and_takes_a_lead_time():
    policy = schedule(
        buffer(5), between={"start": "2027-01-01T10:00:00Z", "end": "2027-01-01T11:00:00Z"}, leadTime="1m"
    )
    times = ("09:58:59", "09:59:00", "11:00:00", "11:00:01")
    assert [at(policy, f"2027-01-01T{time}Z").active for time in times] == [False, True, True, False]


@given(
    st.sampled_from(["30 2 * * *", "30 1 * * 0", "*/20 0-3 * * *", "0 0 14 * 1", "15 2 */2 * sun"]),
    st.sampled_from(["10m", "1h", "3h30m"]),
    st.sampled_from(
        [("America/New_York", "2027-03-14"), ("America/New_York", "2027-11-07"), ("Australia/Lord_Howe", "2027-04-03")]
    ),
    st.integers(0, 24 * 60),
)
def test_windows_agree_with_a_look_at_every_minute_around_a_change_of_the_clock(cron, duration, place, minutes):
    zone, now = place[0], datetime.fromisoformat(place[1]).replace(tzinfo=UTC) + timedelta(minutes=minutes)
    timetable = Timetable.model_validate({"activePeriod": {"startCron": cron, "duration": duration, "timezone": zone}})
    parsed, back = parse_cron(cron), range(int(parse_duration(duration) // 60))
    walls = [(now - timedelta(minutes=each)).astimezone(parse_zone(zone)) for each in back]
    expected = any(
        parsed.on(wall.date()) and wall.hour in parsed.hours and wall.minute in parsed.minutes for wall in walls
    )
    assert applies(timetable, now.timestamp()) == expected
    assert applies(timetable, next_edge(timetable, now.timestamp()) - 1) == expected


@pytest.mark.parametrize(
    ("policy", "field", "says"),
    [
        (schedule(buffer(1), "0 0 * * 7", "1h"), "startCron", "from 0 to 6, or sun to sat"),
        (schedule(buffer(1), "TZ=UTC", "1h"), "startCron", "use activePeriod.timezone"),
        (schedule(buffer(1), "0 0 0 * * *", "1h"), "startCron", "6 fields, not 5"),
        (schedule(buffer(1), "@daily", "1d"), "duration", "a day is 24h"),
        (schedule(buffer(1), "@daily", "1h", "../../etc/passwd"), "timezone", "not a time zone"),
        (schedule(buffer(1), leadTime="-1m"), "leadTime", "negative"),
        (schedule(buffer(1), between={"end": "2027-01-01"}), "end", "with an offset"),
        (webhook("ftp://user:s3cret@host"), "url", "not an http or https address"),
        (webhook(caBundle="bm9wZQ=="), "caBundle", "no certificate"),
    ],
)
def test_faults_that_a_schema_cannot_see(policy, field, says):
    ((error,),) = (row.errors for row in validate(load_objects([autoscaler(chain(only=policy))])).results)
    assert (error.field.startswith("spec.policy.chain[0]."), error.field.rpartition(".")[2]) == (True, field)
    assert says in error.message
    assert "s3cret" not in error.message


def test_max_takes_the_largest_answer_of_those_that_apply():
    never = schedule(buffer(99), between={"start": "2999-01-01T00:00:00Z"})
    row = decision(autoscaler(largest(a=buffer(3), b=counter(45), c=never)), fleet(0, capacity=10))
    assert (row.desired_replicas, row.applied_policy) == (5, "Max:b:Counter")
    assert row.reasons[0] == 'The largest wins: Buffer "a" 3, Counter "b" 5.'


def test_a_key_named_anywhere_makes_a_server_occupied():
    policy = chain(later=schedule(counter(5), between={"start": "2999-01-01T00:00:00Z"}), now=buffer(1))
    assert (
        decision(autoscaler(policy), fleet(2, capacity=9), server("a", count=1, capacity=9), server("b")).remove == []
    )


def test_an_entry_without_an_id_is_named_by_its_index():
    policy = {"type": "Chain", "chain": [counter(5), buffer(2)]}
    row = decision(autoscaler(policy), fleet(9))
    assert (row.desired_replicas, row.applied_policy) == (2, "Chain:1:Buffer")
    assert 'Counter "0": the server template has no counter' in row.warnings[1]


@pytest.mark.parametrize(("current", "desired"), [(50, 60), (500, 500)])
def test_case_6_a_larger_fallback_applies_at_once_and_a_smaller_one_waits_agones_3686(current, desired):
    scaler = autoscaler(chain(hook=webhook(), fallback=buffer(10)))
    row = decision(scaler, fleet(current), allocated=50, answers={"hook": "fail"})
    assert (row.desired_replicas, row.applied_policy, row.error) == (desired, "Chain:fallback:Buffer", None)


def test_a_max_with_a_failing_entry_grows_but_never_shrinks():
    scaler = autoscaler(largest(hook=webhook(), floor=buffer(10)), failureThreshold=0)
    assert [decision(scaler, fleet(size), answers={"*": "fail"}).desired_replicas for size in (5, 50)] == [10, 50]


def test_case_32_the_limit_is_that_of_the_entry_in_force_agones_4356():
    row = decision(autoscaler(buffer(2, maxReplicas=5) | chain(main=buffer(20, maxReplicas=100))), allocated=90)
    assert (row.desired_replicas, row.limit) == (100, "Maximum")
    assert any("spec.policy.buffer: this block is unused" in warning for warning in row.warnings)


def test_answers_are_assumed_bounded_and_named_when_missing():
    scaler = autoscaler(webhook(), maxReplicas=40)
    assert [decision(scaler, fleet(7), answers={"*": each}).desired_replicas for each in (3, 99, "keep")] == [3, 40, 7]
    missing = decision(scaler, fleet(7))
    assert (missing.desired_replicas, missing.error) == (7, "Webhook has not been asked")
    assert any("assume one with --answer N, or ask it with --call" in warning for warning in missing.warnings)
    for answers in ({"typo": 1}, {"*": -1}, {"*": "yes"}):
        with pytest.raises(InputError):
            decision(scaler, fleet(7), answers=answers)


@pytest.mark.parametrize(
    ("load", "settings", "desired"),
    [(40, {}, 10), (40.1, {}, 11), (32, {"bufferSize": "20%"}, 10), (0, {"minReplicas": 2}, 2)],
)
def test_prometheus_arithmetic(load, settings, desired):
    assert decision(autoscaler(prometheus("q", **settings)), fleet(1), answers={"*": load}).desired_replicas == desired
