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
        deferred = case.get("note") == "surplus-deferred"
        assert len(row.remove) > len(answer["delete"]) if deferred else len(row.remove) == len(answer["delete"]), case[
            "id"
        ]
