"""The real controller process on a real API server. Servers are written by hand, or by the stand-in for Agones."""

import asyncio

import pytest

from autoscaler import load_objects, validate
from autoscaler.sandbox.players_stand_in import PlayersStandIn
from tests.support.cluster import eventually, steadily
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, counter, every, fleet, list_policy, server, servers

NEVER = every(3600)
pytestmark = pytest.mark.usefixtures("controller")


async def test_it_grows_on_the_event_and_shrinks_only_on_a_tick(space):
    await space.create(fleet(9), *servers(3), scaler := autoscaler(buffer(3), sync=NEVER))
    await eventually(space.replicas, 3)  # Creation is the first tick.
    await space.set_status("ready-n1-000", state="Allocated")
    await eventually(space.replicas, 4)
    await space.set_status("ready-n1-000", state="Shutdown")
    await steadily(space.replicas, 4)
    await space.patch(scaler, {"spec": {"maxReplicas": 50}})  # So is a change of spec.
    await eventually(space.replicas, 3)


async def test_a_fleet_follows_players_up_and_down(space, agones_stand_in):
    players = PlayersStandIn(space.client, space.name, "game")
    await space.create(fleet(), autoscaler(buffer(4), sync=every(1)))
    await eventually(space.states, {"Ready": 4})
    matches = await asyncio.gather(*(players.start_match() for _ in range(4)))
    await eventually(space.states, {"Ready": 4, "Allocated": 4})
    await asyncio.gather(*map(players.end_match, matches[1:]))
    await eventually(space.replicas, 5)
    await eventually(space.states, {"Ready": 4, "Allocated": 1})
    assert await space.names("Allocated") == {matches[0]}
    assert await space.reason(autoscaler({}), "Conflict") == "NoConflict"


@pytest.mark.parametrize(
    ("policy", "change"),
    [
        (counter, {"counters": {"players": {"count": 6}}}),
        (list_policy, {"lists": {"players": {"values": list("abcdef")}}}),
    ],
)
async def test_counts_grow_it_on_the_event(space, policy, change):
    await space.create(fleet(0, capacity=10), server("a", "Allocated", capacity=10), autoscaler(policy(5), sync=NEVER))
    await eventually(space.replicas, 1)
    await space.set_status("a", **change)
    await eventually(space.replicas, 2)


async def test_it_stops_short_of_an_occupied_server(space):
    members = [server(name, count=count, capacity=10) for name, count in zip("abcd", (0, 2, 0, 0), strict=True)]
    await space.create(fleet(4, capacity=10), *members, scaler := autoscaler(counter(5), sync=every(1)))
    await eventually(space.replicas, 3)
    await eventually(lambda: space.reason(scaler), "Ready")
    assert "protectOccupied holds it at 3" in await space.status(scaler, "reason")
    await space.set_status("b", counters={"players": {"count": 0}}, lists={"players": {"values": []}})
    await eventually(space.replicas, 1)


async def is_scaled(space, scaler):
    return bool(await space.status(scaler, "lastScaleTime"))


async def test_status_and_events_say_what_happened(space):
    # It only advises until it has seen both servers. Otherwise it might grow in two steps.
    await space.create(fleet(1), *servers(2, "Allocated"), scaler := autoscaler(buffer(3), mode="Advise", sync=NEVER))
    await eventually(lambda: space.status(scaler, "desiredReplicas"), 5)
    await space.patch(scaler, {"spec": {"mode": "Apply"}})
    await eventually(lambda: is_scaled(space, scaler))
    await eventually(lambda: space.reason(scaler, "ReleaseHealthy"), "Complete")
    status = await space.status(scaler)
    assert status.pop("lastScaleTime")
    assert status.pop("release")["phase"] == "Complete"
    assert [(each["type"], each["status"]) for each in status.pop("conditions")] == [
        ("AbleToScale", "True"),
        ("AtMinimum", "False"),
        ("AtMaximum", "False"),
        ("Conflict", "False"),
        ("Degraded", "False"),
        ("Starved", "False"),
        ("ReleaseHealthy", "True"),
    ]
    assert status.pop("observedTime")
    assert status == {
        "observedGeneration": 2,
        "target": "Fleet/game",
        "currentReplicas": 2,
        "desiredReplicas": 5,
        "unclampedReplicas": 5,
        "ableToScale": True,
        "scalingLimited": False,
        "lastAppliedPolicy": "Buffer",
        "reason": "2 Allocated + a buffer of 3 = 5.",
    }
    event = f"Scaled Fleet {space.name}/game from 1 to 5. 2 Allocated + a buffer of 3 = 5."
    await eventually(lambda: space.events("ScaledUp"), [event])


async def test_advice_is_reported_and_never_written(space):
    await space.create(fleet(9), server("a"), scaler := autoscaler(buffer(2), mode="Advise", sync=NEVER))
    await eventually(lambda: space.status(scaler, "desiredReplicas"), 2)
    await space.set_status("a", state="Allocated")
    await eventually(lambda: space.status(scaler, "desiredReplicas"), 3)
    assert (await space.replicas(), await space.reason(scaler)) == (9, "Advising")
    await space.patch(scaler, {"spec": {"mode": "Apply"}})
    await eventually(space.replicas, 3)


async def test_a_missing_target_is_named_and_picked_up_when_it_comes(space):
    await space.create(scaler := autoscaler(list_policy(60), sync=NEVER))
    await eventually(lambda: space.reason(scaler), "TargetNotFound")
    await space.create(fleet(capacity=50))
    await eventually(space.replicas, 2)
    await eventually(lambda: space.reason(scaler), "Ready")


async def test_a_policy_with_no_answer_is_a_condition_and_one_event(space):
    await space.create(fleet(7), scaler := autoscaler(counter(5), sync=every(1)))
    await eventually(lambda: space.reason(scaler), "PolicyFailed")
    await steadily(space.replicas, 7, seconds=1.5)
    assert await space.event_count("PolicyFailed") == 1


async def test_a_deleted_or_moved_autoscaler_lets_go(space):
    await space.create(fleet(0), fleet(0, "other"), scaler := autoscaler(buffer(2), sync=every(1)))
    await eventually(space.replicas, 2)
    await space.patch(scaler, {"spec": {"fleetName": "other"}})
    await eventually(lambda: space.replicas("other"), 2)
    await space.delete(scaler)
    await space.create(server("a", "Allocated"), server("b", "Allocated", owner="other"))
    await steadily(lambda: asyncio.gather(space.replicas(), space.replicas("other")), [2, 2])


async def test_case_24_the_oldest_autoscaler_acts_and_both_report_the_conflict(space):
    await space.create(fleet(0), first := autoscaler(buffer(2), "a", sync=every(1)))
    await eventually(space.replicas, 2)
    await space.create(second := autoscaler(buffer(5), "b", sync=every(1)))
    for scaler in (first, second):
        await eventually(lambda scaler=scaler: space.reason(scaler, "Conflict"), "SecondAutoscaler")
    await steadily(space.replicas, 2, seconds=1.5)
    assert (await space.reason(first), await space.reason(second)) == ("Ready", "Yielding")
    await space.delete(first)
    await eventually(space.replicas, 5)
    await eventually(lambda: space.reason(second, "Conflict"), "NoConflict")


async def test_it_yields_to_an_agones_autoscaler_and_never_writes_to_it(space):
    await space.create(fleet(0), ours := autoscaler(buffer(2), sync=every(1)))
    await eventually(space.replicas, 2)
    await space.create(theirs := autoscaler(buffer(9), api_version=AGONES_KIND))
    await eventually(lambda: space.reason(ours), "Yielding")
    await space.patch(fleet(), {"spec": {"replicas": 9}})
    await steadily(space.replicas, 9, seconds=1.5)
    assert await space.status(theirs) == {}


async def test_case_25_a_fleet_that_is_being_deleted_is_not_scaled(space):
    held = fleet(2)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    await space.create(held)
    await space.delete(held)
    await space.create(scaler := autoscaler(buffer(5)))
    await eventually(lambda: space.reason(scaler), "TargetDeleting")
    assert await space.replicas() == 2
    await space.patch(held, {"metadata": {"finalizers": None}})


async def test_case_31_conditions_tell_the_minimum_from_the_maximum(space):
    scaler = autoscaler(buffer(2, minReplicas=3, maxReplicas=4), sync=NEVER)

    async def limits():
        conditions = [(await space.condition(scaler, kind)).get("status") for kind in ("AtMinimum", "AtMaximum")]
        return *conditions, await space.status(scaler, "unclampedReplicas")

    await space.create(fleet(0), scaler)
    await eventually(limits, ("True", "False", 2))
    await space.create(*servers(3, "Allocated"))
    await eventually(limits, ("False", "True", 5))
    assert await space.replicas() == 4


async def test_case_5_a_second_writer_of_replicas_is_named_and_its_manifest_draws_a_warning_agones_3229(space):
    scaler = autoscaler(buffer(5), sync=NEVER)
    (row,) = validate(load_objects([fleet(0), scaler])).results
    assert row.warnings == [
        "spec.replicas: each apply of this Fleet resets the size that its autoscaler chose; leave replicas out"
    ]
    await space.create(fleet(0), scaler)
    await eventually(space.replicas, 5)
    await space.client.patch(space.path(fleet()) + "?fieldManager=argocd", {"spec": {"replicas": 0}})
    await eventually(lambda: space.reason(scaler, "Conflict"), "AnotherWriter")
    assert "argocd changed replicas from 5 to 0" in (await space.condition(scaler, "Conflict"))["message"]
    await eventually(space.replicas, 5)
