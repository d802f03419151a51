"""What each rule of `retire` cordons, uncordons and removes on a first tick."""

import pytest

from autoscaler import load_objects, validate
from tests.support.decisions import decision, set_pass
from tests.support.lobbies import NOW, ago, cordoned, lobbies, lobby
from tests.support.manifests import autoscaler, buffer, chain, child, counter, fleet, game_set, node, set_autoscaler

MAX_AGE, SURPLUS, NODES = {"maxAge": "12h"}, {"surplus": True}, {"leavingNodes": True}
OLD = {"oldRevisions": True}


def plan(*objects):
    return decision(*objects, at=NOW)


def test_a_replacement_is_asked_for_first_and_the_cordon_waits_until_it_is_ready():
    aged = lobby("aged", 4, age=13)
    asked = plan(*lobbies(5, [aged], MAX_AGE))
    starting = plan(*lobbies(5, [aged, lobby("new", state="Scheduled", age=0)], MAX_AGE))
    ready = plan(*lobbies(5, [aged, lobby("new", age=0)], MAX_AGE))
    assert [(each.desired_replicas, each.cordon) for each in (asked, starting, ready)] == [
        (2, []),
        (2, []),
        (2, ["aged"]),
    ]
    assert asked.reasons[-1] == "1 server to cordon later: the open servers do not hold the buffer yet."
    assert (ready.cordons[0].reason, ready.cordons[0].why) == ("MaxAge", "it is older than 12h")


def test_servers_with_players_are_cordoned_in_waves_emptiest_first():
    aged = [lobby(f"aged-{players}", players, age=13) for players in (9, 8, 7, 6)]
    row = plan(*lobbies(8, [*aged, lobby("new")], MAX_AGE))
    assert row.cordon == ["aged-6", "aged-7"]
    just_now = [*aged[:2], *(cordoned(each, "MaxAge", minutes=0.2) for each in aged[2:]), lobby("new")]
    assert plan(*lobbies(8, just_now, MAX_AGE)).cordon == []


def test_under_a_maximum_they_go_one_at_a_time_and_it_says_so():
    aged = [lobby(f"aged-{players}", players, age=13) for players in (3, 4, 5)]
    first = plan(*lobbies(10, aged, MAX_AGE, most=30))
    assert first.cordon == ["aged-3"]
    assert "one at a time" in first.reasons[-1]
    assert plan(*lobbies(10, [cordoned(aged[0], "MaxAge"), *aged[1:]], MAX_AGE, most=30)).cordon == []


def test_near_a_maximum_it_leaves_places_for_the_players_who_will_have_to_move():
    aged = [lobby(f"aged-{number}", 6, age=13) for number in range(6)]
    # 36 players and a buffer of 20 take six servers, so a maximum of nine leaves room to empty three.
    row = plan(*lobbies(20, [*aged, lobby("new-0"), lobby("new-1")], MAX_AGE, most=90))
    assert len(row.cordon) == 3


@pytest.mark.parametrize(
    ("leaving", "at_once"),
    [
        (node("n2", unschedulable=True), False),
        (node("n2", taints=[{"key": "aws-node-termination-handler/spot-itn"}]), True),
        (node("n2", taints=[{"key": "node.kubernetes.io/unreachable"}]), True),
        (node("n2") | {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, True),
    ],
)
def test_spares_on_a_node_that_can_no_longer_serve_are_replaced(leaving, at_once):
    objects = fleet(2), lobby("a", node="n2"), lobby("b", node="n2"), leaving
    without, with_rule = plan(autoscaler(buffer(2)), *objects), plan(autoscaler(buffer(2), retire=NODES), *objects)
    assert (without.desired_replicas, with_rule.desired_replicas) == (4, 4)
    assert with_rule.cordon == (["a", "b"] if at_once else [])
    assert set_pass(game_set(1), child("a", node="n2"), leaving).create == 1


def test_when_most_nodes_seem_lost_nothing_is_cordoned_before_its_replacement():
    lost = [node(f"n{number}", taints=[{"key": "node.kubernetes.io/unreachable"}]) for number in range(3)]
    servers = [lobby(f"s{number}", node=f"n{number}") for number in range(3)]
    assert plan(autoscaler(buffer(3), retire=NODES), fleet(3), *servers, *lost).cordon == []


def test_a_template_that_tolerates_the_taint_opts_out():
    target = fleet(1)
    target["spec"]["template"]["spec"]["template"] = {"spec": {"tolerations": [{"operator": "Exists"}]}}
    row = plan(autoscaler(buffer(1), retire=NODES), target, lobby("a"), node("n1", unschedulable=True))
    assert (row.desired_replicas, row.cordon) == (1, [])


def agones_set(name, image, replicas, created):
    owner = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "game", "controller": True}
    container = {"name": "game", "image": image, "resources": {"requests": {"cpu": "500m"}}}
    return {
        "apiVersion": "agones.dev/v1",
        "kind": "GameServerSet",
        "metadata": {"name": name, "ownerReferences": [owner], "creationTimestamp": ago(hours=created)},
        "spec": {
            "replicas": replicas,
            "template": {"spec": {"health": {}, "template": {"spec": {"containers": [container]}}}},
        },
    }


@pytest.mark.parametrize(("image", "outdated"), [("game:2", "first"), ("game:1", "second")])
def test_a_fleets_old_revision_is_told_by_its_template_even_after_a_rollback(image, outdated):
    scaler, target, *servers = lobbies(5, [lobby(each, 1, revision=each) for each in ("first", "second")], OLD)
    container = {"name": "game", "image": image, "resources": {"requests": {"cpu": 0.5}}}
    target["spec"]["template"]["spec"]["template"] = {"spec": {"containers": [container]}}
    sets = agones_set("first", "game:1", 0, created=5), agones_set("second", "game:2", 0, created=1)
    assert plan(scaler, target, *servers, *sets).cordon == [outdated]


def test_no_old_server_is_cordoned_for_a_revision_that_has_never_been_ready():
    old = [lobby(f"old-{number}", 1, revision="first", age=2) for number in range(3)]
    row = plan(*lobbies(5, [*old, lobby("new", state="Scheduled", revision="second", age=0)], OLD))
    assert (row.cordon, row.reasons[-1]) == (
        [],
        "3 servers to cordon later: no server of the new revision is Ready yet.",
    )


@pytest.mark.parametrize(("batches", "expected"), [(None, 9), ([{"replicas": "30%", "pause": {}}], 2)])
def test_a_set_cordons_old_servers_only_as_far_as_its_batch_goes(batches, expected):
    old = [child(f"old-{number}", "Allocated", revision="old") for number in range(9)]
    target = game_set(10, strategy={"batches": batches})
    assert len(plan(set_autoscaler(buffer(1), retire=OLD), target, *old, child("new")).cordon) == expected


def test_a_set_marks_its_old_allocated_servers_as_overflow():
    old = [child(f"old-{number}", "Allocated", revision="old") for number in range(3)]
    target = game_set(5, allocationOverflow={"labels": {"version": "retired"}})
    revision = set_pass(target).release["revision"]
    assert set_pass(target, *old).overflow == []  # The new revision may not work.
    assert len(set_pass(target, *old, child("new", revision=revision)).overflow) == 3


def test_surplus_takes_the_emptiest_while_the_rest_could_seat_everybody_and_keep_the_buffer():
    servers = [lobby(f"s{players}", players) for players in (1, 2, 3, 4, 5)]
    assert plan(*lobbies(10, servers, SURPLUS)).cordon == ["s1", "s2"]
    assert plan(*lobbies(10, servers, SURPLUS, minReplicas=4)).cordon == ["s1"]
    assert plan(*lobbies(10, [*servers, lobby("idle")], SURPLUS)).cordon == []


def test_the_fullest_surplus_server_is_reopened_before_a_new_one_is_started():
    closed = [cordoned(lobby(f"s{players}", players), "Surplus") for players in (1, 3)]
    row = plan(*lobbies(5, [lobby("full", 9), *closed], SURPLUS))
    assert (row.uncordon, row.desired_replicas) == (["s3"], 3)
    row = plan(*lobbies(20, [lobby("full", 9), *closed], SURPLUS))
    assert (sorted(row.uncordon), row.desired_replicas) == (["s1", "s3"], 4)


@pytest.mark.parametrize("retire", [None, {}, SURPLUS | MAX_AGE])
def test_a_cordon_is_lifted_when_its_rule_or_its_cause_has_gone_but_an_operators_stays(retire):
    reasons = "OldRevision", "LeavingNode", "MaxAge", "Empty", "Maintaining", "Draining"
    servers = [cordoned(lobby(each.lower(), 9), each) for each in reasons]
    row = plan(*lobbies(5, [*servers, cordoned(lobby("manual", 9), "Manual", by="user")], retire))
    assert sorted(row.uncordon) == sorted(each.lower() for each in reasons)


@pytest.mark.parametrize("state", ["Maintaining", "WaitToBeDeleted"])
@pytest.mark.parametrize("retire", [None, {}])
def test_an_ops_state_is_a_cordon_on_a_set_and_on_a_fleet(state, retire):
    marked = lobby("a", 1, annotations={"agones.dev/sdk-ops-state": state})
    row = plan(*lobbies(5, [marked], retire))
    assert (row.cordons[0].reason, row.desired_replicas) == (state, 2)
    assert set_pass(game_set(1), child("a", "Allocated", steer={"ops-state": state})).cordons[0].reason == state


def test_only_a_deadline_removes_a_server_in_use_and_never_one_that_is_kept():
    def removed(retire):
        late, early = (
            cordoned(lobby(name, 3, age=13), "MaxAge", minutes) for name, minutes in (("late", 121), ("b", 119))
        )
        return plan(*lobbies(5, [late, early, cordoned(lobby("kept", 3), "Manual", 999)], retire)).remove

    assert removed(MAX_AGE | {"emptyTimeout": "1s", "startTimeout": "1s"}) == []
    assert removed(MAX_AGE | {"deadline": "2h"}) == ["late"]


@pytest.mark.parametrize(
    ("neglected", "rule", "column"),
    [
        (lobby("x", state="Scheduled", age=34), {"startTimeout": "10m"}, "remove"),
        (
            lobby("x", state="Allocated", age=120, annotations={"agones.dev/last-allocated": ago(days=5)}),
            {"emptyTimeout": "15m"},
            "cordon",
        ),
        (lobby("x", age=24 * 54), {"maxAge": "720h"}, "cordon"),
    ],
)
def test_a_neglected_server_is_named_in_a_warning_and_goes_with_its_rule(neglected, rule, column):
    (field,) = rule
    without, with_rule = (plan(*lobbies(10, [neglected, lobby("z"), lobby("zz", 10)], each)) for each in (None, rule))
    assert any(": x. " in each and f"retire.{field}" in each for each in without.warnings)
    assert not any("retire." in each for each in with_rule.warnings)
    assert "x" in getattr(with_rule, column)


def test_a_server_that_waits_for_a_node_or_shows_no_count_is_left_alone():
    silent = lobby("silent", state="Allocated", age=99)
    del silent["status"]["counters"], silent["status"]["lists"]
    servers = [lobby("pending", node="", state="Starting", age=34), silent]
    row = plan(*lobbies(10, servers, {"startTimeout": "1m", "emptyTimeout": "1m"}))
    assert (row.remove, row.cordon) == ([], [])


def test_a_pause_stops_the_rules():
    scaler, *rest = lobbies(5, [lobby("a", 1), lobby("b", 2), lobby("c", 3)], SURPLUS)
    assert plan(scaler, *rest).cordon
    scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": "scale-down"}
    assert plan(scaler, *rest).cordon == []


@pytest.mark.parametrize(
    ("policy", "spec", "valid"),
    [
        (buffer(1), {}, False),
        (chain(only=buffer(1)), {}, False),
        (chain(only=counter(1)), {}, True),
        (buffer(1), {"scaleDown": {"occupiedKeys": ["players"]}}, True),
    ],
)
def test_empty_timeout_is_refused_without_a_counter_or_list(policy, spec, valid):
    (row,) = validate(load_objects([autoscaler(policy, retire={"emptyTimeout": "15m"}, **spec)])).results
    assert row.valid == valid
    assert valid or "needs a counter or list to go by" in str(row.errors[0])


def test_validate_says_how_far_retire_goes_on_another_platform():
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "game"}
    (row,) = validate(load_objects([autoscaler(buffer(1), scaleTargetRef=reference, retire=MAX_AGE)])).results
    assert any("does nothing on a Deployment" in each for each in row.warnings)
