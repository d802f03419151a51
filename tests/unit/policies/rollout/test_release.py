from datetime import UTC, datetime

import pytest

from crds.gameserverset import Template
from policies.rollout.batches import batch_goal, batch_ready
from tests.support.decisions import order_of, set_pass
from tests.support.manifests import child, children, counter, game_set, set_autoscaler, template

NEW = Template.model_validate(template()).revision


def old(number, state="Ready"):
    return children(number, state, revision="old")


def new(number, state="Ready"):
    return children(number, state, revision=NEW)


def releasing(replicas, *, release=None, **strategy):
    state = {"number": 2, "revision": NEW, "fromRevision": "old", "lastGoodRevision": "old", "skipBatches": False}
    return game_set(replicas, strategy=strategy, status={"release": state | (release or {})})


def kinds(names):
    return ["new" if name.startswith(NEW) else "old" for name in names]


def test_the_revision_hash_never_changes():
    """It is stored on every server, so another hash would replace them all."""
    as_go_writes_it = template() | {"metadata": {"creationTimestamp": None}}
    assert NEW == Template.model_validate(as_go_writes_it).revision == "f26cb23f6a"


@pytest.mark.parametrize(
    ("replicas", "batch", "already", "desired"),
    [
        (10, 3, 0, 3),
        (10, 15, 0, 10),
        (10, "25%", 0, 3),
        (3, "50%", 0, 2),
        (250, "1%", 0, 3),
        (150, "99%", 0, 149),
        (20, "25%", 0, 5),
        (20, "20%", 10, 12),
        (20, "50%", 0, 10),
        (10, 2, 0, 2),
    ],
)
def test_the_ten_examples_of_kruise_rollouts(replicas, batch, already, desired):
    assert batch_goal(batch, replicas, already) == desired
    state = {"proven": True, "alreadyUpdated": already}
    target = releasing(replicas, release=state, batches=[{"replicas": batch, "pause": {}}], type="Recreate")
    target["spec"]["burst"] = 1000
    row = set_pass(target, *old(replicas - already), *new(already))
    assert (row.create, len(row.remove)) == (desired - already, desired - already)


@pytest.mark.parametrize(
    ("goal", "ready", "threshold", "passes"),
    [(10, 7, "25%", True), (10, 6, "25%", False), (2, 0, 2, False), (2, 1, 2, True), (2, 1, 0, False), (0, 0, 0, True)],
)
def test_the_failure_threshold(goal, ready, threshold, passes):
    assert batch_ready(goal, goal, ready, threshold) == passes


def test_a_release_starts_with_the_surge_alone():
    row = set_pass(releasing(10), *old(10))
    assert (row.create, row.remove, row.release["phase"]) == (3, [], "Verifying")
    row = set_pass(releasing(10), *old(10), *new(3, "Scheduled"))
    assert (row.create, row.remove) == (0, [])


def test_a_revision_with_no_ready_server_is_stalled_after_the_deadline():
    target = releasing(10, release={"startedAt": "2027-01-01T00:00:00Z"})
    row = set_pass(target, *old(10), *new(3, "Scheduled"), at=datetime(2027, 1, 1, 0, 10, tzinfo=UTC))
    assert (row.release["phase"], row.remove) == ("Stalled", [])


def test_with_no_surge_the_trial_borrows_one_slot():
    row = set_pass(releasing(10, rollingUpdate={"maxSurge": 0}), *old(10))
    assert (row.create, len(row.remove)) == (1, 1)


def test_recreate_removes_every_idle_old_server_and_no_match():
    row = set_pass(releasing(10, type="Recreate"), *old(6), *old(4, "Allocated"))
    assert (row.create, row.remove) == (6, [each["metadata"]["name"] for each in old(6)])


def test_case_2_the_budget_comes_from_ready_servers_and_waits_for_replacements_agones_3688():
    target, playing = releasing(3414, rollingUpdate={"maxUnavailable": "10%"}), old(3220, "Allocated")
    assert set_pass(target, *playing, *old(194)).remove == []
    assert kinds(set_pass(target, *playing, *old(193), *new(1), *new(193, "Scheduled")).remove) == ["old"] * 19
    assert set_pass(target, *playing, *old(174), *new(1), *new(193, "Scheduled")).remove == []


def test_case_12_the_buffer_is_counted_over_the_whole_set_agones_2397():
    row = set_pass(releasing(10), *new(4, "Allocated"), *new(3), *old(3, "Allocated"), *old(1))
    assert (row.create, row.remove) == (0, ["old-ready-n1-000"])


def test_case_19_it_scales_while_both_revisions_hold_matches_agones_3287():
    playing = *old(1, "Allocated"), *new(3, "Allocated")
    down, up = set_pass(releasing(2), *playing, *new(6)), set_pass(releasing(10), *playing)
    assert (len(down.remove), down.create, up.remove, up.create) == (6, 0, [], 6)


def test_case_23_a_release_starts_although_every_server_is_allocated_agones_3970():
    assert set_pass(releasing(10), *old(10, "Allocated")).create == 3
    row = set_pass(releasing(10), *old(10, "Allocated"), *new(3))
    assert (row.create, row.remove, row.release["phase"]) == (0, [], "Finishing")


def test_a_timed_pause_ends_by_itself_and_an_open_one_by_its_own_approval():
    def phase(pause, minute=0, approval=""):
        target = releasing(
            10, release={"batchReadyAt": "2027-01-01T00:00:00Z"}, batches=[{"replicas": 3, "pause": pause}]
        )
        target["metadata"]["annotations"] = {"fleetscale.dev/approved": approval}
        return set_pass(target, *old(7), *new(3), at=datetime(2027, 1, 1, 0, minute, tzinfo=UTC)).release["phase"]

    assert [phase({"seconds": 120}, minute) for minute in (1, 2)] == ["Paused", "Progressing"]
    approvals = ("", f"1/{NEW}/1", f"2/{NEW}/1")
    assert [phase({}, 59, approval) for approval in approvals] == ["Paused", "Paused", "Progressing"]


def test_scaling_down_in_a_pause_keeps_the_shares():
    target = releasing(4, batches=[{"replicas": "50%", "pause": {}}])
    assert kinds(order_of(target, *old(5), *new(5)).order[:6]) == ["old", "new"] * 3
    row = set_pass(target, *old(5), *new(5))
    assert (sorted(kinds(row.remove)), row.create) == (["new"] * 3 + ["old"] * 3, 0)


def test_a_revision_that_holds_the_surge_too_gives_it_up_to_the_other():
    target = releasing(6, release={"proven": True}, batches=[{"replicas": "50%", "pause": {}}])
    for fills, plays in ((new, old), (old, new)):
        row = set_pass(target, *plays(5, "Allocated"), *fills(2))
        assert (kinds(row.remove), row.create) == ([fills.__name__], 1)
        row = set_pass(target, *plays(5, "Allocated"), *fills(1), *plays(1, "Scheduled"))
        assert (row.remove, row.create) == ([], 0)


def test_a_paused_release_starts_no_more_servers_when_every_old_one_is_in_use():
    state = {"proven": True, "batchReadyAt": "2027-01-01T00:00:00Z"}
    target = releasing(5, release=state, batches=[{"replicas": "50%", "pause": {}}])
    row = set_pass(target, *old(5, "Allocated"), *new(1))
    assert (row.release["phase"], row.create, row.remove) == ("Paused", 0, [])


def test_an_occupied_old_server_outlasts_the_release():
    target = game_set(3, capacity=10, strategy={"type": "Recreate"})
    members = [
        child(name, revision="old", count=count, capacity=10) for name, count in zip("abc", (4, 0, 0), strict=True)
    ]
    assert set_pass(set_autoscaler(counter(20)), target, *members).remove == ["b", "c"]


def test_servers_of_an_abandoned_revision_give_up_the_surge():
    stuck = children(3, "Scheduled", revision="bad")
    row = set_pass(releasing(10), *old(10), *stuck)
    assert (row.create, row.remove) == (3, [each["metadata"]["name"] for each in stuck])
