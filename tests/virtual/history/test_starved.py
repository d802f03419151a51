"""What the condition Starved blames, in virtual time. The pods' statuses and the Events are written by the tests."""

import asyncio

import pytest

from autoscaler.history.reader import Reader
from tests.support.manifests import autoscaler, buffer, fleet, game_set, set_autoscaler
from tests.support.record import controllers_of, story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time
from tests.support.workloads import clone_set, deployment, scaling

QUOTA = 'Error creating: pods "x" is forbidden: exceeded quota: batch, requested: pods=1'
NEVER = 10**6


def serve_events(cluster, *events):
    """Answers every list of Events with these, whatever it selects."""
    get = cluster.api.get

    async def with_events(path):
        return {"items": list(events)} if "/events?" in path else await get(path)

    cluster.api.get = with_events


def replica_set(name, owner):
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": owner, "uid": owner, "controller": True}
    return {"metadata": {"name": name, "ownerReferences": [reference]}, "spec": {"replicas": 2}}


@pytest.mark.parametrize(
    ("target", "about", "is_blamed"),
    [
        (fleet(2), ("batch/v1", "Job", "game-backup", "u"), False),
        (fleet(2), ("apps/v1", "ReplicaSet", "game-abc", "u"), False),
        (deployment(2), ("batch/v1", "Job", "game", "u"), False),
        (deployment(2), ("apps/v1", "StatefulSet", "game-abc", "u"), False),
        (deployment(2), ("apps/v1", "ReplicaSet", "game-backup", "u"), False),
        (deployment(2), ("apps/v1", "ReplicaSet", "game-abc", "u"), True),
        (clone_set(2), ("apps.kruise.io/v1alpha1", "CloneSet", "game-backup", "u"), False),
        (clone_set(2), ("apps.kruise.io/v1alpha1", "CloneSet", "game", "an earlier one"), False),
        (clone_set(2), ("apps.kruise.io/v1alpha1", "CloneSet", "game", "game"), True),
    ],
)
@in_virtual_time
async def test_a_quota_is_blamed_only_if_it_refused_the_targets_own_servers(target, about, is_blamed):
    async with virtual_cluster() as cluster:
        subject = dict(zip(("apiVersion", "kind", "name", "uid"), about, strict=True))
        serve_events(cluster, {"reason": "FailedCreate", "involvedObject": subject, "message": QUOTA})
        cluster.api.put("replicasets", replica_set("game-abc", "game"))
        cluster.api.put("replicasets", replica_set("game-backup", "other"))
        cluster.api.put(target["kind"].lower() + "s", target)
        cluster.add(scaling(target, buffer(2)))
        await asyncio.sleep(60)

        starved = cluster.condition("Starved")
        assert starved["reason"] == "CreationRefused"
        assert ("exceeded quota: batch" in starved["message"]) == is_blamed


@pytest.mark.parametrize("field", ["adoptFrom", "handBackTo"])
@in_virtual_time
async def test_a_set_that_is_empty_because_of_a_move_is_not_starved(field):
    async with virtual_cluster(fleet(2)) as cluster:
        # With the set's controller held still, the set stays as empty as it is before or after a move.
        cluster.manager.sets.queue.add = cluster.manager.sets.queue.add_within = lambda *_, **__: None
        cluster.api.put("gameserversets", game_set(2, "new", **{field: {"fleet": "game"}}))
        cluster.add(scaling(game_set(name="new"), buffer(2)))
        await asyncio.sleep(120)

        assert cluster.servers(owner="new") == []
        assert cluster.condition("Starved")["status"] == "False"
        assert (await story_of(cluster)).shortages == []


@pytest.mark.parametrize(("fleet_has_room", "shortages"), [(True, 0), (False, 1)])
@in_virtual_time
async def test_a_set_that_hands_back_runs_out_only_if_the_fleet_has_no_room_either(fleet_has_room, shortages):
    manifests = fleet(int(fleet_has_room), "old"), game_set(2), set_autoscaler(buffer(2))
    async with virtual_cluster(*manifests) as cluster:
        await asyncio.sleep(10)
        cluster.manager.sets.queue.add = cluster.manager.sets.queue.add_within = lambda *_, **__: None
        cluster.api.edit("gameserversets", "game", {"spec": {"handBackTo": {"fleet": "old"}}})
        await asyncio.sleep(1)
        while cluster.join():
            pass
        await asyncio.sleep(30)

        assert len((await story_of(cluster)).shortages) == shortages


def waiting(reason, message="", containers="containerStatuses"):
    return {containers: [{"name": "game", "state": {"waiting": {"reason": reason, "message": message}}}]}


def place_starting_servers(cluster, status):
    for body in cluster.servers("Starting"):
        name = body["metadata"]["name"]
        cluster.api.edit("gameservers", name, {"status": {"state": "Scheduled", "nodeName": "n1"}})
        cluster.api.put("pods", {"metadata": {"name": name}, "status": status})


@pytest.mark.parametrize(
    ("status", "said"),
    [
        (waiting("ErrImagePull", 'pulling "private/game:2": private/game:2: not found'), "ErrImagePull (not found)."),
        (waiting("ImagePullBackOff", 'Back-off pulling image "private/game:2"'), "ImagePullBackOff."),
        (waiting("CreateContainerConfigError", 'secret "private" not found'), "CreateContainerConfigError"),
        (waiting("CrashLoopBackOff", containers="initContainerStatuses"), "CrashLoopBackOff."),
        (waiting("ContainerCreating"), "FailedMount (not found)."),
    ],
)
@in_virtual_time
async def test_the_kubelets_reason_is_given_for_servers_that_cannot_start(status, said):
    async with virtual_cluster(fleet(0), autoscaler(buffer(1)), startup_seconds=NEVER) as cluster:
        await asyncio.sleep(1)
        place_starting_servers(cluster, status)
        name = cluster.servers()[0]["metadata"]["name"]
        mount = {"reason": "FailedMount", "involvedObject": {"uid": name}, "message": 'secret "private" not found'}
        serve_events(cluster, mount)
        await asyncio.sleep(30)

        starved = cluster.condition("Starved")
        assert (starved["status"], starved["reason"]) == ("True", "ServersFailing")
        assert f"The pod {name} can't start. The kubelet said: {said}" in starved["message"]
        (shortage,) = (await story_of(cluster)).shortages
        assert said in shortage["explanation"]
        assert "private" not in str(await controllers_of(cluster).overview(None))
        (row,) = (await Reader(controllers_of(cluster), cluster.api, "ns").overview(None)).autoscalers
        (shown,) = (trouble.message for trouble in row.troubles if trouble.reason == "Starved")
        assert ("private" in shown, "kubectl" in shown) == (said != "CrashLoopBackOff.", False)

        cluster.api.edit("gameservers", name, {"status": {"state": "Ready"}})
        await asyncio.sleep(2)
        assert cluster.condition("Starved")["status"] == "False"


@in_virtual_time
async def test_a_refusals_own_words_are_shown_with_the_users_rights_and_never_reach_the_record():
    message = 'admission webhook "private" denied the request: \x1b[2Jno'
    about = {"apiVersion": "agones.dev/v1", "kind": "GameServer"}
    async with virtual_cluster(fleet(1), autoscaler(buffer(1)), startup_seconds=NEVER) as cluster:
        await asyncio.sleep(100)
        cluster.join()
        await asyncio.sleep(1)
        serve_events(cluster, {"involvedObject": about, "message": message})
        (name,) = (body["metadata"]["name"] for body in cluster.servers("Starting"))
        cluster.api.edit("gameservers", name, {"status": {"state": "Error"}})
        await asyncio.sleep(5)
        (row,) = (await Reader(controllers_of(cluster), cluster.api, "ns").overview(None)).autoscalers
        (shown,) = (trouble.message for trouble in row.troubles if trouble.reason == "Starved")
        assert shown.endswith('"private" denied the request: \\x1b[2Jno."')
        assert "private" not in str(await controllers_of(cluster).overview(None))

        for body in cluster.servers("Error") + cluster.servers("Starting"):
            cluster.api.edit("gameservers", body["metadata"]["name"], {"status": {"state": "Ready"}})
        await asyncio.sleep(60)
        past = str([await controllers_of(cluster).overview(None), await story_of(cluster)])
        assert ("Starved ended" in past, "private" in past) == (True, False)


@in_virtual_time
async def test_a_bad_image_is_trouble_while_servers_are_still_spare_and_a_slow_pull_is_not():
    async with virtual_cluster(fleet(3), autoscaler(buffer(3)), startup_seconds=NEVER) as cluster:
        cluster.join()
        await asyncio.sleep(1)
        place_starting_servers(cluster, waiting("ContainerCreating"))
        await asyncio.sleep(100)
        assert (await controllers_of(cluster).overview(None)).autoscalers[0].troubles == []

        (slow,) = cluster.servers("Scheduled")
        cluster.api.edit("pods", slow["metadata"]["name"], {"status": waiting("ImagePullBackOff")})
        await asyncio.sleep(20)

        (trouble,) = (await controllers_of(cluster).overview(None)).autoscalers[0].troubles
        assert trouble.reason == "Starved"
        assert "ImagePullBackOff" in trouble.message
