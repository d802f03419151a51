"""What one Scaler makes of its reports, on a target that stands still."""

from datetime import UTC, datetime
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler import load_objects
from crds.conditions import to_timestamp
from crds.labels import CORDONED_BY, CORDONED_LABEL
from policies.rules.evaluation import callouts_in
from policies.rules.replies import Failure, Question
from policies.scaler import events
from policies.scaler.scaler import Scaler
from policies.waiting.report import Party, Ramp, Report
from tests.support import manifests as make
from tests.support import workloads
from tests.support.decisions import decision as decision_of
from tests.support.manifests import (
    adaptive,
    buffer,
    chain,
    counter,
    largest,
    list_policy,
    prometheus,
    schedule,
    webhook,
)

NOW = 1_800_000_000.5
CLOSED = {"cron": "0 0 1 6 *", "duration": "1m"}
LEARNED = {"requestsPerMinute": 30, "observedSeconds": 900, "startupSeconds": 30, "startups": 20, "requests": 50_000}
STARTUP = {"seconds": 30, "deviationSeconds": 1, "starts": 50}


class Case:
    def __init__(self, policy, *servers, replicas=None, capacity=None, reply=None, status=None, on_set=False, **spec):
        scaler = (make.set_autoscaler if on_set else make.autoscaler)(policy, **spec) | {"status": status}
        replicas = len(servers) if replicas is None else replicas
        target = (make.game_set if on_set else make.fleet)(replicas, capacity=capacity)
        inventory = load_objects([scaler, target, *servers])
        self.model = inventory.autoscalers[0].model
        self.snapshot = inventory.snapshot(inventory.target(self.model.target))
        self.scaler = Scaler(self.model, NOW)
        if reply is not None:
            self.replies(reply)

    def replies(self, reply):
        replies = dict.fromkeys((node.path for node in callouts_in(self.model.spec.policy)), reply)
        self.scaler.observe(events.Replied(NOW, replies, Question.about(self.snapshot)))

    def reports(self, waiting=None, *, at=NOW, **fields):
        self.scaler.observe(events.DemandReported(at, "line", Report(waiting, at, **fields)))
        return self.decides(at)

    def decides(self, at=NOW):
        self.scaler.observe(events.TickWanted())
        return self.scaler.step(self.snapshot, at).decision


def in_use(number, **settings):
    return make.servers(number, "Allocated", **settings)


@pytest.mark.parametrize(
    ("policy", "reply", "size"),
    [
        (buffer(5), None, 45),
        (buffer(0), None, 40),
        (buffer("20%", minReplicas=1), None, 50),
        (buffer(5, minReplicas=60), None, 60),
        (schedule(buffer(5)), None, 45),
        (schedule(buffer(5), **CLOSED), None, 40),
        (largest(a=buffer(2), b=buffer(7)), None, 47),
        (chain(a=schedule(buffer(50), **CLOSED), b=buffer(3)), None, 43),
        (chain(a=webhook(), b=buffer(3)), Failure("down"), 43),
        (webhook(), Failure("down"), 40),
        (webhook(), 14, 44),
        (webhook(), 44, 44),
        (make.wasm("http://127.0.0.1:1/plugin"), 14, 44),
        (prometheus("players", bufferSize=2), Fraction(40), 42),
        (prometheus("players", bufferSize=2), Fraction(160), 42),
    ],
)
def test_the_size_covers_those_in_use_those_who_wait_and_the_buffer(policy, reply, size):
    decision = Case(policy, *in_use(10), reply=reply).reports(30)
    assert (decision.desired, decision.unserved, decision.outlook.waiting) == (size, 0, 30)


@pytest.mark.parametrize("policy", [adaptive(), adaptive(key="players")])
def test_adaptive_adds_the_line_to_its_buffer(policy):
    status = {"adaptive": [LEARNED | {"key": policy["adaptive"].get("key", "")}]}
    case = Case(policy, *in_use(10, count=1, capacity=1), capacity=1, status=status)
    before = case.reports(0).desired
    case.scaler.observe(events.DemandReported(NOW, "other", Report(30, NOW), late=True))
    assert case.decides().desired == before + 30


@pytest.mark.parametrize(
    ("target", "servers"),
    [
        (workloads.deployment(2), [workloads.pod(name, "Allocated") for name in "ab"]),
        (workloads.clone_set(2), [workloads.pod(name, "Allocated", of="CloneSet") for name in "ab"]),
        (workloads.pod_set(2), [workloads.pod(name, "Allocated", of="GameServerSet") for name in "ab"]),
        (workloads.kruise_set(2), [workloads.kruise_server(ordinal, "Allocated") for ordinal in range(2)]),
        (workloads.squad(2), [workloads.carrier_server(name, in_use=True) for name in "ab"]),
    ],
)
def test_it_is_the_same_on_every_platform(target, servers):
    objects = workloads.scaling(target, buffer(3)), target, *servers, make.demand(at=NOW, waiting=10)
    assert decision_of(*objects, at=datetime.fromtimestamp(NOW, UTC)).desired_replicas == 15


def test_the_reasons_give_the_numbers_and_the_maximum():
    decision = Case(buffer(5, maxReplicas=25), *in_use(10)).reports(30)
    assert decision.reasons == (
        "10 Allocated + a buffer of 5 = 15.",
        "With 30 requests waiting, it takes 40 servers to seat everybody, and 45 with the buffer.",
        "The policy's maximum cuts 45 to 25.",
    )
    assert (decision.desired, decision.unclamped, decision.limit, decision.unserved) == (25, 45, "Maximum", 15)


@pytest.mark.parametrize(
    ("policy", "spec", "size"),
    [
        (buffer(5), {"maxReplicas": 20}, 20),
        (counter(5, maxCapacity=205), {}, 20),
        (schedule(buffer(5, maxReplicas=20), **CLOSED), {}, 20),
        (schedule(buffer(5), **CLOSED), {"maxReplicas": 20}, 20),
        (largest(a=webhook(), b=buffer(1, maxReplicas=20)), {}, 20),
        (webhook(), {}, 1010),
        (webhook(), {"maxReplicas": 3000}, 3000),
    ],
)
def test_an_absurd_report_stops_at_a_maximum_and_says_so(policy, spec, size):
    decision = Case(policy, *in_use(10, capacity=10), capacity=10, reply=12, **spec).reports(1_000_000)
    assert (decision.desired, decision.limit) == (size, "Maximum")


def test_behavior_limits_growth_for_those_who_wait_too():
    limit = {"scaleUp": {"policies": [{"type": "Pods", "value": 4, "periodSeconds": 60}]}}
    decision = Case(buffer(5), *in_use(10), behavior=limit).reports(30)
    assert (decision.desired, decision.unserved) == (14, 26)


def test_a_webhook_that_knows_part_of_the_line_has_only_its_usual_buffer_added():
    case = Case(webhook(), *in_use(10), reply=15)
    case.reports(80)
    case.replies(55)
    assert case.decides().desired == 95


@pytest.mark.parametrize("policy", [counter, list_policy])
def test_under_a_key_players_take_the_free_slots_first(policy):
    case = Case(policy(5), *in_use(5, count=6, capacity=10), capacity=10)
    assert [case.reports(waiting).desired for waiting in (15, 16, 100)] == [5, 6, 14]


def test_reserved_servers_seat_nobody():
    assert Case(buffer(2), *make.servers(5, "Reserved")).reports(3).desired == 8
    assert Case(counter(2), *make.servers(5, "Reserved", capacity=10), capacity=10).reports(3).desired == 6


def test_parties_need_room_together():
    case = Case(counter(5), *in_use(20, count=8, capacity=10), capacity=10)
    assert case.reports(20).desired == 20
    assert case.reports(20, parties=(Party(2, 10),)).desired == 20
    assert case.reports(20, parties=(Party(4, 5),)).desired == 23
    assert case.reports(20, parties=(Party(20, 1),)).desired == 20


def test_room_that_those_who_wait_leave_unused_does_not_count_for_them():
    case = Case(counter(5), *in_use(20, count=8, capacity=10), capacity=10)
    assert [case.reports(4, at=NOW + after).desired for after in (0, 2, 5, 10)] == [20, 20, 21, 21]
    assert case.reports(0, at=NOW + 11).outlook.passed_over == 0


def test_those_who_wait_get_surplus_servers_back_before_new_ones():
    cordon = {"labels": {CORDONED_LABEL: "Surplus"}, "annotations": {CORDONED_BY: "controller"}}
    surplus = [make.server(name, "Allocated", count=2, capacity=10, **cordon) for name in "ab"]
    case = Case(counter(4), *in_use(2, count=8, capacity=10), *surplus, capacity=10, retire={"surplus": True})
    assert not case.scaler.preview(case.snapshot, NOW, tick=True).retirement.uncordon
    assert case.reports(7).desired == 4
    assert len(case.scaler.preview(case.snapshot, NOW, tick=True).retirement.uncordon) == 1


def test_servers_that_were_allocated_since_a_report_count_after_a_restart():
    stamp = {"annotations": {"agones.dev/last-allocated": to_timestamp(NOW - 2)}}
    case = Case(buffer(5), *in_use(10, **stamp))
    case.scaler.observe(events.DemandReported(NOW, "line", Report(30, NOW - 8), late=True))
    assert case.decides().desired == 35


def test_a_recheck_heeds_a_report_that_came_after_the_tick():
    case = Case(buffer(5), *make.servers(40))
    assert case.decides().desired == 5
    case.scaler.observe(events.DemandReported(NOW, "line", Report(30, NOW)))
    assert case.scaler.recheck(case.snapshot, NOW, at_least=5).desired == 35


def test_a_scale_down_leaves_the_starting_server_that_a_player_is_about_to_get():
    def starting(name, age):
        return make.server(name, "Scheduled", creationTimestamp=to_timestamp(NOW - age))

    assert Case(buffer(0), starting("a", 28), starting("b", 1)).reports(1).desired == 2
    assert Case(buffer(0), starting("a", 1), starting("b", 28)).reports(1).desired == 1
    assert Case(buffer(0), starting("a", 28), starting("b", 28)).reports(1).desired == 1


@pytest.mark.parametrize("policy", [buffer(0), counter(0), list_policy(0)])
def test_a_buffer_of_0_keeps_nothing_and_says_when_nobody_reports(policy):
    idle = Case(policy, *make.servers(3, capacity=4), capacity=4)
    assert (idle.decides().desired, idle.decides().is_blind) == (0, True)
    assert "no FleetDemand says who waits" in idle.decides().reasons[-1]
    assert not idle.reports(0).is_blind
    assert Case(policy, *in_use(3, count=4, capacity=4), capacity=4).reports(0).desired == 3


def test_expected_requests_get_servers_one_start_up_ahead_along_the_ramp():
    case = Case(buffer(0), status={"startup": STARTUP})
    case.reports(expected=(Ramp(NOW + 1000, 400, 400),))
    assert [case.decides(NOW + after).desired for after in (900, 975, 1000)] == [0, 10, 35]
    # Nobody comes, and those who are over a minute late are given up.
    assert [case.decides(NOW + after).desired for after in (1200, 1461)] == [95, 0]


def test_servers_that_were_ordered_on_a_guess_stay_when_they_start_sooner():
    case = Case(buffer(0))
    assert case.reports(expected=(Ramp(NOW + 100, 60),)).desired == 60
    case.scaler.observe(events.DemandSeen(NOW + 10, {}, (), 10.0, {}, 0.0))
    assert case.decides(NOW + 11).desired == 60


def test_the_usual_traffic_is_not_taken_for_expected_requests_that_came_early():
    case = Case(buffer(0), status={"startup": STARTUP})
    case.reports(expected=(Ramp(NOW + 400, 400, 400),))
    for second in range(600):
        case.scaler.observe(events.DemandSeen(NOW + second, {None: 2 + (second >= 400)}, (), None, {}, 0.0))
    assert 33 <= case.decides(NOW + 600).outlook.expected <= 38


def spare_with(max_wait, waiting=0, **startup):
    policy = adaptive(maxWait=max_wait) if max_wait else adaptive()
    status = {"adaptive": [LEARNED], "startup": STARTUP | startup}
    return Case(policy, *in_use(100), status=status).reports(waiting).desired - 100


def test_max_wait_saves_the_more_the_longer_it_is():
    spares = [spare_with(wait) for wait in (None, "10s", "20s", "30s", "45s")]
    assert spares == sorted(set(spares), reverse=True)
    assert spares[-1] == 0


def test_max_wait_allows_for_starts_that_vary_or_have_hardly_been_seen():
    assert spare_with("45s", deviationSeconds=8) > 0
    assert spare_with("45s", deviationSeconds=0, starts=1) > 0


def test_max_wait_saves_nothing_without_reports():
    assert spare_with("45s", waiting=None) == spare_with(None, waiting=None) > 20
    assert Case(adaptive(maxWait="45s")).decides().demand_warning.startswith("maxWait does not apply, as no")


def patient():
    case = Case(adaptive(maxWait="45s"), *in_use(100), status={"adaptive": [LEARNED], "startup": STARTUP})
    assert case.reports(0).desired == 100
    return case


def serve(case, at):
    case.scaler.observe(events.DemandSeen(at, {None: 1}, (), None, {}, 0.0))


@pytest.mark.parametrize(("share_counted", "has_buffer"), [(1, False), (0.5, True)])
def test_the_buffer_is_back_if_the_totals_miss_allocations(share_counted, has_buffer):
    case = patient()
    for number in range(70):
        serve(case, NOW + 2 * number)
        decision = case.reports(0, at=NOW + 2 * number + 1, served=int(share_counted * number))
    assert (decision.desired > 100) == has_buffer


@pytest.mark.parametrize("is_used", [False, True])
def test_a_sudden_silence_brings_the_buffer_back_which_stays_if_it_is_used(is_used):
    case = patient()
    serve(case, NOW + 1)
    sizes = [case.reports(0, at=NOW + after).desired for after in range(10, 140, 10)]
    assert sizes[0] == 100 < sizes[-1]
    if is_used:
        serve(case, NOW + 165)
    sizes = [case.reports(0, at=NOW + after).desired for after in range(170, 260, 10)]
    assert (sizes[-1] > 100) == is_used


def test_the_buffer_is_back_while_no_fresh_report_vouches_that_it_misses_nobody():
    case = patient()
    case.scaler.observe(events.DemandReported(NOW, "other replica", Report(0, NOW)))
    assert case.reports(0, at=NOW + 1, ttl_seconds=60, may_miss_requests=True).desired == 100
    assert case.decides(NOW + 16).desired > 120
    assert case.reports(0, at=NOW + 17).desired == 100


def test_a_quiet_fleet_tests_a_doubtful_report_with_one_spare_and_keeps_its_buffer_if_that_is_taken_unreported():
    status = {"adaptive": [LEARNED | {"requestsPerMinute": 0.05}], "startup": STARTUP}
    case = Case(adaptive(maxWait="45s"), status=status)
    decision = case.reports(0, may_miss_requests=True)
    assert (decision.desired, "may be going round" in " ".join(decision.reasons)) == (1, True)
    serve(case, NOW + 5)
    decision = case.reports(0, at=NOW + 10, may_miss_requests=True)
    assert (decision.desired > 1, "may be missing requests" in decision.demand_warning) == (True, True)
    assert case.reports(0, at=NOW + 20).desired == 0
    assert case.reports(0, at=NOW + 30, may_miss_requests=True).desired == 1


def test_the_buffer_is_back_if_too_many_wait_too_long():
    case = patient()
    case.reports(15, ttl_seconds=600)
    for _ in range(15):
        serve(case, NOW + 90)
    decision = case.reports(0, at=NOW + 91)
    assert decision.desired > 100
    assert "Too many have waited longer than maxWait" in " ".join(decision.reasons)


def test_without_reports_a_line_that_drains_after_an_outage_is_no_surge():
    case = Case(adaptive(), *in_use(100), status={"adaptive": [LEARNED]})
    before = case.decides().desired
    for number in range(10):
        case.scaler.observe(events.DemandSeen(NOW + 2 * number, {None: 1}, [None] * (number == 9), None, {}, 0.0))
    for number in range(60):  # Two minutes' requests, each of which takes a server as it becomes Ready.
        case.scaler.observe(events.DemandSeen(NOW + 140 + number / 10, {}, (), None, {}, 0.0))
        case.scaler.observe(events.DemandSeen(NOW + 140.01 + number / 10, {None: 1}, [None], None, {}, 0.0))
    assert case.decides(NOW + 146).desired < before + 15


def test_a_burst_is_learned_from_only_once_it_has_lasted():
    case = Case(adaptive(), status={"adaptive": [LEARNED]})
    before = case.reports(0, ttl_seconds=600).desired
    sizes = []
    for number in range(500):
        serve(case, NOW + number / 5)
        sizes += [case.decides(NOW + number / 5).desired] if number in (150, 499) else []
    assert sizes[0] < 1.5 * before
    assert sizes[1] > 4 * before


def test_a_burst_that_was_taken_for_a_surge_is_unlearned_when_its_first_report_comes():
    case = Case(adaptive(), status={"adaptive": [LEARNED]})
    before = case.decides().desired
    for number in range(30):
        serve(case, NOW + 1 + number / 10)
    assert case.decides(NOW + 4).desired > 2 * before
    assert case.reports(10, at=NOW + 4.1).desired < before + 20


LEAVES = [
    buffer(0, maxReplicas=30),
    buffer("30%", minReplicas=2, maxReplicas=30),
    counter(0, maxCapacity=120),
    counter("40%", minCapacity=4, maxCapacity=120),
    list_policy(6, maxCapacity=120),
    adaptive(maxReplicas=30),
    adaptive(key="players", maxReplicas=30, maxWait="200s"),
    prometheus("players", maxReplicas=30, bufferSize=1),
    webhook(),
]
leaves = st.sampled_from(LEAVES)
entries = leaves | leaves.map(lambda leaf: schedule(leaf, **CLOSED))
combined = st.builds(lambda combine, a, b: combine(a=a, b=b), st.sampled_from([chain, largest]), entries, entries)
members = st.tuples(st.sampled_from(["Ready", "Allocated", "Allocated", "Reserved", "Scheduled"]), st.integers(0, 4))


@settings(max_examples=250, derandomize=True)
@given(
    policy=entries | combined,
    members=st.lists(members, max_size=10),
    on_set=st.booleans(),
    extra=st.integers(0, 3),
    most=st.none() | st.integers(1, 40),
    reply=st.sampled_from([3, 9, Failure("down")]),
    counts=st.tuples(*[st.sampled_from([0, 1, 3, 9, 40, 10**6])] * 2),
    party=st.sampled_from([0, 0, 3]),
    age=st.sampled_from([0, 0, 20]),
)
def test_a_report_never_shrinks_nor_passes_a_maximum_and_no_glance_misses_its_growth(
    policy, members, on_set, extra, most, reply, counts, party, age
):
    servers = [
        (make.child if on_set else make.server)(f"s{n}", state, count=count * (state != "Scheduled"), capacity=4)
        for n, (state, count) in enumerate(members)
    ]
    size = len(servers) + extra
    spec = {"maxReplicas": most} if most else {}
    case = Case(policy, *servers, replicas=size, capacity=4, reply=reply, on_set=on_set, **spec)
    waiting, expected = counts
    case.scaler.observe(events.DemandReported(NOW, "alive", Report(0, NOW)))
    without = case.scaler.preview(case.snapshot, NOW).decision.desired
    report = Report(
        waiting, NOW - age, expected=(Ramp(NOW + 30, expected),), parties=(Party(party, 2),) if party else ()
    )
    case.scaler.observe(events.DemandReported(NOW, "line", report, late=True))
    decision = case.scaler.preview(case.snapshot, NOW).decision

    assert decision.desired >= without
    limit = most or 1010
    if "Webhook" not in str(policy):
        limit = min(limit, 30)
    assert decision.desired <= max(without, size, limit)
    if age:
        assert expected or decision.desired <= max(without, size)
    if decision.desired > size:
        assert case.scaler.may_need_more(case.snapshot, NOW, than=size)
    if decision.unserved:
        assert decision.limit == "Maximum" or (most and most < size)
