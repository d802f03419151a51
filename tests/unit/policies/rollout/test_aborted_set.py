"""What one pass does to a set whose template is aborted, and how its autoscaler counts."""

from datetime import UTC, datetime

import pytest

from crds.gameserverset import Template
from tests.support.decisions import decision, set_pass
from tests.support.manifests import buffer, child, children, counter, game_set, set_autoscaler, slots

ABORTED_AT = datetime(2027, 1, 1, tzinfo=UTC)


def aborted(replicas, *, holds=None, **release):
    """Returns a set and its aborted revision. `holds` is the template's players and capacity."""
    target = game_set(replicas, image="game:2")
    target["spec"]["template"]["spec"] |= slots(*holds) if holds else {}
    bad = Template.model_validate(target["spec"]["template"]).revision
    release |= {"number": 2, "revision": bad, "lastGoodRevision": "good", "quarantined": [bad], "phase": "Aborted"}
    return target | {"status": {"release": release | {"abortedAt": ABORTED_AT.isoformat()}}}, bad


def test_idle_aborted_servers_are_replaced_and_a_match_is_only_cordoned():
    target, bad = aborted(3)
    servers = child("idle", revision=bad), child("match", "Allocated", revision=bad), child("old", revision="good")
    row = set_pass(target, *servers)
    assert (row.release["phase"], row.create, row.remove) == ("Aborted", 1, ["idle"])
    assert f"its revision {bad} was aborted" in row.removals[0].reason
    assert ("match", "Aborted") in [(each.name, each.reason) for each in row.cordons]


@pytest.mark.parametrize(("state", "minute", "removed"), [("Scheduled", 1, 0), ("Scheduled", 2, 2), ("Ready", 1, 2)])
def test_aborted_servers_stay_until_good_ones_are_ready_or_two_minutes_have_passed(state, minute, removed):
    target, bad = aborted(2, awaitsReplacements=True)
    servers = *children(2, revision=bad), *children(2, state, revision="good")
    row = set_pass(target, *servers, at=ABORTED_AT.replace(minute=minute))
    assert (row.create, len(row.remove)) == (0, removed)


def test_a_request_to_abort_shows_before_the_controller_has_seen_it():
    target, bad = aborted(2)
    target["status"]["release"] = {"number": 2, "revision": bad, "fromRevision": "good", "lastGoodRevision": "good"}
    target["metadata"]["annotations"] = {"fleetscale.dev/abort": f"2/{bad}"}
    row = set_pass(target, child("old", revision="good"), child("new", "Scheduled", revision=bad))
    assert (row.release["phase"], row.create, row.remove) == ("Aborted", 1, ["new"])


@pytest.mark.parametrize("holds", [(0, 100), (0, 2), (10, 100), None], ids=["larger", "smaller", "filled", "dropped"])
@pytest.mark.parametrize("just_created", [0, 1])
def test_the_autoscaler_counts_new_servers_at_the_capacity_of_the_good_revision(holds, just_created):
    target, _ = aborted(1 + just_created, holds=holds)
    servers = child("old", revision="good", capacity=10), *children(just_created, "", revision="good")
    row = decision(set_autoscaler(counter(40)), target, *servers)
    assert (row.error, row.desired_replicas) == (None, 4)


@pytest.mark.parametrize(("state", "count", "desired"), [("Allocated", 7, 5), ("Scheduled", 0, 4)])
def test_a_server_that_is_not_ready_shows_the_capacity_of_the_good_revision_too(state, count, desired):
    target, _ = aborted(1, holds=(0, 100))
    row = decision(set_autoscaler(counter(40)), target, child("old", state, revision="good", count=count, capacity=10))
    assert row.desired_replicas == desired


@pytest.mark.parametrize(("maximum", "removed"), [(100, 0), (16, 0), (12, 1), (8, 6)])
def test_aborted_servers_that_stay_open_keep_a_set_within_its_maximum_and_one_surge(maximum, removed):
    target, bad = aborted(8, awaitsReplacements=True)
    scaler = set_autoscaler(buffer(8, maxReplicas=maximum))
    row = set_pass(scaler, target, *children(8, revision=bad), at=ABORTED_AT)
    assert (row.create, len(row.remove)) == (8, removed)
