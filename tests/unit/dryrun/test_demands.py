"""FleetDemands in `what-if` and `validate`."""

from datetime import UTC, datetime

import pytest

from autoscaler import InputError, load_files, load_objects, validate, what_if
from crds.conditions import to_timestamp
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    buffer,
    chain,
    counter,
    demand,
    fleet,
    largest,
    pool,
    schedule,
    servers,
    webhook,
)
from tests.support.shared import ROOT

NOW = datetime(2031, 3, 3, 12, tzinfo=UTC).timestamp()
DAY = 86400
IN_USE = fleet(7), *servers(5, "Allocated"), *servers(2)


def report_on(*objects, later=0, **options):
    return what_if(load_objects(objects), at=datetime.fromtimestamp(NOW + later, UTC), **options)


def row_of(*objects, **options):
    return report_on(*objects, **options).decisions[0]


def expecting(*entries, name="scaler"):
    """Each entry is the seconds from now, the requests and perhaps `over`."""
    expected = [
        dict(zip(("at", "requests", "over"), (to_timestamp(NOW + at), *rest), strict=False)) for at, *rest in entries
    ]
    return demand(f"launch-{name}", name, expected=expected)


@pytest.mark.parametrize("mode", ["Apply", "Advise"])
def test_reports_add_up_and_give_their_reason(mode):
    reports = demand("a", at=NOW - 1, waiting=50), demand("b", at=NOW - 9, waiting=30)
    row = row_of(autoscaler(buffer(2), mode=mode), *IN_USE, *reports)
    assert (row.desired_replicas, row.waiting, row.acts) == (87, 80, mode == "Apply")
    assert "80 requests waiting" in " ".join(row.reasons)


@pytest.mark.parametrize(("later", "says"), [(15, "has lapsed, being 15 s old"), (-600, "is 10 min in the future")])
def test_a_report_counts_only_at_its_own_time(later, says):
    report = report_on(autoscaler(buffer(2)), *IN_USE, demand(at=NOW, waiting=80), later=later)
    assert (report.decisions[0].desired_replicas, report.decisions[0].waiting, report.ok) == (7, None, True)
    (row,) = report.demands
    assert (row.accepted, row.fresh, row.waiting) == (True, False, 80)
    assert says in row.warnings[0]
    assert f"--at {to_timestamp(NOW)}" in row.warnings[0]


def test_the_time_that_a_lapsed_report_suggests_makes_it_count():
    objects = autoscaler(buffer(2)), *IN_USE, demand(at=NOW + 0.75, waiting=80, ttlSeconds=1)
    assert f"--at {to_timestamp(NOW)}" in report_on(*objects, later=DAY).demands[0].warnings[0]
    assert row_of(*objects).waiting == 80


def test_waiting_takes_the_place_of_the_reports_but_not_of_what_is_expected():
    objects = autoscaler(buffer(2)), *IN_USE, demand(at=NOW, waiting=50), expecting((1, 10))
    rows = [row_of(*objects, waiting=number) for number in (None, 80, 0)]
    assert [(row.desired_replicas, row.waiting, row.expected) for row in rows] == [
        (67, 50, 10),
        (97, 80, 10),
        (17, 0, 10),
    ]
    with pytest.raises(InputError, match="1,000,000"):
        row_of(*objects, waiting=10**7)


def test_under_a_counter_it_is_players_who_wait_and_agones_is_told_of_none():
    row = row_of(autoscaler(counter(10)), fleet(1, capacity=10), waiting=80)
    assert (row.desired_replicas, row.unit) == (9, "players")
    row = row_of(autoscaler(buffer(2), api_version=AGONES_KIND), *IN_USE, demand(at=NOW, waiting=9), waiting=80)
    assert (row.desired_replicas, "--waiting changes nothing" in str(row.warnings)) == (7, True)


def two_games(**spec):
    scalers = autoscaler(buffer(2)), autoscaler(buffer(20), "other", fleetName="other")
    return pool(**spec), *scalers, *IN_USE, fleet(20, "other")


def test_in_a_pool_the_others_make_way_for_a_line():
    report = report_on(*two_games(maxServers=30), demand(at=NOW, waiting=25))
    assert (report.decisions[1].desired_replicas, report.pools[0].short) == (0, {"other": 20, "scaler": 2})
    assert "players who wait come before spare servers" in " ".join(report.decisions[1].reasons)
    assert report_on(*two_games(maxServers=30), name="scaler", waiting=25).pools[0].short == report.pools[0].short


def test_at_other_times_nodes_come_first_and_then_servers():
    def plan(later):
        report = report_on(*two_games(), expecting((DAY, 100)), later=DAY + later)
        return report.pools[0].headroom_planned, report.decisions[0].desired_replicas

    assert [plan(later) for later in (-DAY, -200, -5, 3600)] == [(0, 7), (100, 7), (0, 107), (0, 7)]


@pytest.mark.parametrize(
    ("policy", "spec", "target", "remedy"),
    [
        (buffer(10, maxReplicas=300), {}, IN_USE, {"policy.buffer.maxReplicas": 415}),
        (buffer(10), {"maxReplicas": 414}, IN_USE, {"maxReplicas": 415}),
        (
            buffer(10, maxReplicas=20),
            {"maxReplicas": 30},
            IN_USE,
            {"maxReplicas": 415, "policy.buffer.maxReplicas": 415},
        ),
        (buffer("20%", minReplicas=2, maxReplicas=500), {}, IN_USE, {"policy.buffer.maxReplicas": 507}),
        (counter(10, maxCapacity=300), {}, [fleet(1, capacity=10)], {"policy.counter.maxCapacity": 410}),
        (largest(a=buffer(10, maxReplicas=50)), {"mode": "Advise"}, IN_USE, {"policy.max.0.buffer.maxReplicas": 415}),
        (webhook(), {"maxReplicas": 100}, IN_USE, {"maxReplicas": 405}),
    ],
)
def test_days_before_a_launch_it_names_the_least_maximum_that_would_do(policy, spec, target, remedy):
    objects = autoscaler(policy, **spec), *target, expecting((5 * DAY, 400, "10m"))
    row = row_of(*objects)
    (launch,) = row.launches
    assert (launch.fits, launch.requests, launch.remedy) == (False, 400, remedy)
    assert all(f"{path} to {value}" in str(row.warnings) for path, value in remedy.items())
    assert row_of(*objects, changes=remedy).launches[0].fits
    assert not row_of(*objects, changes={path: value - 1 for path, value in remedy.items()}).launches[0].fits


def test_a_launch_is_judged_by_the_schedule_of_its_own_day():
    weekend = schedule(buffer(10, maxReplicas=900), "0 0 * * sat", "48h", "UTC")
    objects = autoscaler(chain(weekend=weekend, usual=buffer(2, maxReplicas=50))), *IN_USE
    saturday, tuesday = row_of(*objects, expecting((5 * DAY, 400), (8 * DAY, 400))).launches
    assert (saturday.fits, saturday.servers) == (True, 415)
    assert (tuesday.fits, tuesday.allowed, tuesday.remedy) == (False, 50, {"policy.chain.1.buffer.maxReplicas": 407})
    (before_it_opens,) = row_of(*objects, expecting((4.5 * DAY - 300, 400, "10m"))).launches
    assert (before_it_opens.fits, before_it_opens.remedy) == (False, {"policy.chain.1.buffer.maxReplicas": 207})


def test_only_the_maximum_that_binds_is_named_and_one_is_asked_for_where_there_is_none():
    night = schedule(buffer(1, maxReplicas=20), "0 0 * * *", "6h", "UTC")
    (launch,) = row_of(
        autoscaler(chain(night=night, day=buffer(2, maxReplicas=50))), *IN_USE, expecting((DAY, 400))
    ).launches
    assert launch.remedy == {"policy.chain.1.buffer.maxReplicas": 407}
    objects = autoscaler(webhook()), *IN_USE, expecting((DAY, 3000))
    assert row_of(*objects).launches[0].remedy == {"maxReplicas": 3005}
    assert row_of(*objects, changes={"maxReplicas": 3005}).launches[0].fits


def test_close_entries_are_one_launch_and_those_who_have_come_are_not_counted_again():
    launches = row_of(
        autoscaler(buffer(2)), *IN_USE, expecting((-DAY, 9), (-300, 100, "10m"), (900, 30), (DAY, 7))
    ).launches
    assert [(launch.requests, launch.servers) for launch in launches] == [(80, 87), (7, 14)]


def test_a_budget_has_to_hold_all_the_launches_of_one_time():
    launches = expecting((3 * DAY, 400, "10m"), (9 * DAY, 10)), expecting((3 * DAY + 60, 100), name="other")
    (row,) = report_on(*two_games(maxServers=500), *launches).pools
    assert [(launch.servers, launch.fits) for launch in row.launches] == [(527, False), (37, True)]
    assert "Raise maxServers to 527." in row.warnings[0]
    assert report_on(*two_games(maxServers=527), *launches).pools[0].warnings == []
    assert "headroom is 0" in report_on(*two_games(headroom={"servers": 0}), *launches).pools[0].warnings[0]


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        (demand(autoscaler="scalar", at=NOW, waiting=9), "did you mean scaler?"),
        (demand(autoscaler="game", at=NOW, waiting=9), "whose autoscaler is scaler"),
        (demand(namespace="other", at=NOW, waiting=9), "there is one in namespace default"),
        (demand(autoscaler="theirs", at=NOW, waiting=9), "theirs is of Agones's kind"),
    ],
)
def test_one_that_names_no_autoscaler_counts_for_nothing_and_says_so(written, hint):
    theirs = autoscaler(buffer(2), "theirs", api_version=AGONES_KIND, fleetName="theirs")
    objects = autoscaler(buffer(2)), theirs, *IN_USE, fleet(2, "theirs"), written
    report = report_on(*objects)
    assert ([row.desired_replicas for row in report.decisions], report.demands[0].accepted) == ([7, 2], False)
    assert hint in report.demands[0].warnings[0]
    assert hint in validate(load_objects(objects)).results[-1].warnings[0]


@pytest.mark.parametrize(
    ("written", "field"),
    [
        (demand(at=NOW, waiting=-1), "spec.waiting"),
        (demand(waiting=5), "spec.renewTime"),
        (demand(expected=[{"at": "2031-03-03 12:00", "requests": 5}]), "spec.expected[0].at"),
        (demand(at=NOW, waiting=5) | {"kind": "FleetDemands"}, "kind"),
        (demand(at=NOW, waiting=5) | {"kind": "Queue"}, "kind"),
    ],
)
def test_one_that_is_not_valid_is_an_error_and_changes_no_size(written, field):
    objects = autoscaler(buffer(2)), *IN_USE, written
    for name in (None, "scaler"):
        row = validate(load_objects(objects), name).results[-1]
        assert (row.kind, [problem.field for problem in row.errors]) == ("FleetDemand", [field])
        report = report_on(*objects, name=name)
        assert (report.ok, report.decisions[0].desired_replicas) == (False, 7)


def test_lapsed_reports_do_not_use_up_the_limit():
    dead = [demand(f"dead-{number}", at=NOW - DAY, waiting=5) for number in range(70)]
    assert row_of(autoscaler(buffer(2)), *IN_USE, *dead, demand(at=NOW, waiting=3)).waiting == 3


SLOW = {"behavior": {"scaleUp": {"stabilizationWindowSeconds": 30}}}
REPORTER = demand(at=0, waiting=0)


@pytest.mark.parametrize(
    ("scaler", "more", "fields"),
    [
        (autoscaler(buffer(0)), [], ["policy.buffer.bufferSize"]),
        (autoscaler(buffer(0)), [expecting((DAY, 5))], ["policy.buffer.bufferSize"]),
        (autoscaler(buffer(0)), [REPORTER], []),
        (autoscaler(chain(a=counter(0))), [], ["policy.chain[0].counter.bufferSize"]),
        (autoscaler(largest(a=buffer(0), b=buffer(1))), [], []),
        (autoscaler(adaptive(maxWait="45s")), [], ["policy.adaptive.maxWait"]),
        (autoscaler(buffer(2), **SLOW), [], []),
        (autoscaler(buffer(2), **SLOW), [REPORTER], ["behavior.scaleUp"]),
    ],
)
def test_validate_warns_of_settings_that_strand_players(scaler, more, fields):
    warnings = validate(load_objects([scaler, *more])).results[0].warnings
    assert [warning.split(": ")[0].removeprefix("spec.") for warning in warnings] == fields


def test_the_command_shows_the_example_and_a_line(cli):
    assert [row.warnings for row in validate(load_files(ROOT / "examples/launch.yaml")).results] == [[], [], []]
    command = "what-if", "-f", ROOT / "examples/launch.yaml", "--at", to_timestamp(NOW), "--waiting", "80"
    text = " ".join(cli(*command, "--allocated", "150").stdout.split())
    assert "With 80 requests waiting" in text
    assert "400 more 560 servers in all, of which only 500 are allowed" in text
    assert "400 expected for season" in text
    (row,) = cli(*command, "-o", "json").json["decisions"]
    assert (row["desiredReplicas"], row["waiting"], row["launches"][0]["fits"]) == (90, 80, True)
