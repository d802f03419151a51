"""Answers recorded from Agones, read from one joined dump as a user's would be."""

import json
from datetime import UTC, datetime

import pytest

from autoscaler import load_files, load_objects, order, validate, what_if
from tests.support.shared import expected, vectors


def joined(cases, write):
    items = [each for case in cases for each in case["objects"]]
    return load_files(write(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), "dump.json"))


@pytest.mark.parametrize("as_ours", [False, True])
def test_policy(write, as_ours):
    cases = vectors("policy")
    for each in (each for case in cases for each in case["objects"]):
        if as_ours and each["kind"] == "FleetAutoscaler":
            each["apiVersion"] = "fleetscale.dev/v1"
            each["spec"]["scaleDown"] = {"protectOccupied": False}
    rows = {row.namespace: row for row in what_if(joined(cases, write)).decisions}
    for case in cases:
        row, answer = rows[case["id"]], expected(case)
        assert bool(row.error) == answer.get("error", False), (case["id"], row.error)
        assert row.desired_replicas == answer.get("replicas", row.current_replicas), case["id"]
        if row.applied_policy == "Buffer":
            assert row.limited == answer["limited"], case["id"]


def test_order(write):
    cases = vectors("order")
    orders = {row.namespace: row.order for row in order(joined(cases, write)).orders}
    assert orders == {case["id"]: case["agones"]["order"] for case in cases}


def test_validation():
    for case in vectors("validation"):
        (row,) = validate(load_objects([case["object"]])).results
        refused = case["agones"].get("fields") or []
        if refused == ["spec.policy.schedule.between.end"]:  # An old schedule must not block a deploy.
            assert (row.valid, "has passed" in row.warnings[0]) == (True, True)
            continue
        assert row.valid == expected(case)["valid"], (case["id"], row.errors)
        # Agones's paths have a `policy` after a chain entry that the manifest does not have.
        fields = [field.replace("].policy", "]") for field in refused]
        named = [f for f in fields for error in row.errors if f.startswith(error.field) or error.field.startswith(f)]
        assert named or row.valid or not fields, (case["id"], row.errors)


def test_schedule():
    for case in vectors("schedule"):
        (row,) = what_if(load_objects(case["objects"]), at=datetime.fromisoformat(case["at"])).decisions
        found = {
            "active": row.active,
            "replicas": row.desired_replicas,
            "limited": row.limited,
            "applied": row.applied_policy,
        }
        idle = {"replicas": row.current_replicas, "limited": False, "applied": ""}
        assert (row.error, found) == (None, idle | expected(case)), case["id"]


def test_reconcile(write):
    cases = vectors("reconcile")
    for each in (each for case in cases for each in case["objects"]):
        if each["kind"] == "GameServerSet":
            each["apiVersion"] = "fleetscale.dev/v1"
        for owner in each["metadata"].get("ownerReferences", ()):
            owner["apiVersion"] = "fleetscale.dev/v1"
            each["metadata"]["labels"]["fleetscale.dev/gameserverset"] = owner["name"]
    rows = {row.namespace: row for row in what_if(joined(cases, write), at=datetime(2026, 12, 3, tzinfo=UTC)).sets}
    for case in cases:
        row, answer = rows[case["id"]], case["agones"]
        assert (row.create, row.status) == (answer["create"], answer["status"]), case["id"]
        live = [each for each in case["objects"] if is_live(each)]
        kept = {each["metadata"]["name"] for each in live if is_in_use(each, case["objects"][0])}
        assert kept.isdisjoint(row.remove), case["id"]
        if len(live) - len(row.remove) == len(kept) and not kept.isdisjoint(answer["delete"]):
            continue  # Agones goes on to delete occupied servers, and we stop at them.
        if case.get("note") == "surplus-deferred":
            assert len(row.remove) > len(answer["delete"]) or len(live) - len(row.remove) == len(kept), case["id"]
        else:
            assert len(row.remove) == len(answer["delete"]), case["id"]


def is_live(manifest):
    if manifest["kind"] != "GameServer" or "ownerReferences" not in manifest["metadata"]:
        return False
    return manifest["status"]["state"] != "Shutdown" and "deletionTimestamp" not in manifest["metadata"]


def counts_in(holder):
    counters = {name: counter.get("count", 0) for name, counter in holder.get("counters", {}).items()}
    return counters | {name: len(list_.get("values") or ()) for name, list_ in holder.get("lists", {}).items()}


def is_in_use(server, game_set):
    state = server["status"]["state"]
    start = counts_in(game_set["spec"]["template"]["spec"])
    is_occupied = any(count > start.get(name, 0) for name, count in counts_in(server["status"]).items())
    return state in ("Allocated", "Reserved") or (is_occupied and state not in ("Unhealthy", "Error"))
