"""A server with the set's own template is no old one, however it came. The API server and Agones are stand-ins."""

import asyncio

import pytest

from autoscaler.kube.resources import ApiError
from crds.gameserverset import Template
from crds.labels import AGONES_SET_LABEL, OUR_SET_LABEL, REVISION_LABEL
from tests.support.cordons import cordon_of
from tests.support.manifests import buffer, game_set, set_autoscaler, template
from tests.support.moves import OVERFLOW
from tests.support.virtual_moves import ADOPT, HAND_BACK, add_fleet, cluster_for_moves
from tests.support.virtual_time import in_virtual_time


def revision_of(image):
    return Template.model_validate(template(image)).revision


def edit_set(cluster, **spec):
    cluster.api.edit("gameserversets", "game", {"spec": spec})


def release_of(cluster):
    return cluster.api.objects["gameserversets"]["game"]["status"]["release"]


def standing(cluster, names):
    """Returns each revision that these servers have, with whether they have overflow marks and a cordon."""
    servers = [cluster.api.objects["gameservers"][name] for name in names]
    labels = [server["metadata"]["labels"] for server in servers]
    return {
        (own[REVISION_LABEL], "overflow" in own, bool(cordon_of(server)))
        for own, server in zip(labels, servers, strict=True)
    }


def note_cordons(cluster):
    """Returns a list that gets the name of each server that is cordoned, however briefly."""
    cordoned = []
    put = cluster.api.put

    def put_and_note(plural, body):
        if plural == "gameservers" and cordon_of(body):
            cordoned.append(body["metadata"]["name"])
        return put(plural, body)

    cluster.api.put = put_and_note
    return cordoned


@pytest.mark.parametrize("is_running", [True, False])
@in_virtual_time
async def test_the_set_gets_the_fleets_template_only_after_it_has_its_servers(is_running):
    async with cluster_for_moves() as cluster:
        matches = add_fleet(cluster, "game:2", matches=200)
        cluster.add(game_set(0, **ADOPT))
        await asyncio.sleep(5)
        cordoned = note_cordons(cluster)
        cluster.add(set_autoscaler(buffer(2, maxReplicas=500)))
        await asyncio.sleep(5)
        if not is_running:
            await cluster.stop()

        cluster.api.delays["ns"] = 1  # So that some matches have the new label long before the others.
        edit_set(cluster, template=template("game:2"), allocationOverflow=OVERFLOW)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"retire": {"oldRevisions": True}}})
        if not is_running:
            await cluster.start()
        await asyncio.sleep(120)

        assert standing(cluster, matches) == {(revision_of("game:2"), False, False)}
        assert not set(cordoned) & set(matches)
        assert release_of(cluster)["phase"] == "Complete"


@in_virtual_time
async def test_a_wrong_image_that_is_corrected_replaces_no_idle_server():
    async with cluster_for_moves() as cluster:
        cluster.startups = lambda: 10**6
        idle = add_fleet(cluster, "game:2", matches=4)
        for name in idle:
            cluster.api.edit("gameservers", name, {"status": {"state": "Ready"}})
        cluster.add(game_set(0, image="mistyped", **ADOPT))
        await asyncio.sleep(10)
        assert release_of(cluster)["phase"] == "Verifying"

        edit_set(cluster, template=template("game:2"))
        await asyncio.sleep(10)

        assert [server["metadata"]["name"] for server in cluster.servers()] == idle
        release = release_of(cluster)
        assert (release["phase"], release["lastGoodRevision"]) == ("Complete", revision_of("game:2"))
        assert not release.get("previousRevision")


@in_virtual_time
async def test_servers_of_a_template_that_the_set_had_earlier_get_that_revision():
    async with cluster_for_moves(game_set(0)) as cluster:
        await asyncio.sleep(1)
        edit_set(cluster, template=template("game:2"))
        await asyncio.sleep(1)
        matches = add_fleet(cluster, "game:1", matches=2)
        edit_set(cluster, **ADOPT)
        await asyncio.sleep(10)

        assert standing(cluster, matches) == {(revision_of("game:1"), False, False)}
        assert len(cluster.api.objects["controllerrevisions"]) == 2


@pytest.mark.parametrize(("status", "is_relabelled"), [(503, True), (403, False)])
@in_virtual_time
async def test_a_failed_relabelling_is_tried_again_and_a_refused_one_stops_nothing(status, is_relabelled):
    async with cluster_for_moves() as cluster:
        matches = add_fleet(cluster, "game:2", matches=2)
        cluster.add(game_set(0, **ADOPT))
        await asyncio.sleep(10)
        patch = cluster.api.patch
        until = cluster.clock.now() + (5 if is_relabelled else 100)

        async def fail_relabelling(path, change):
            is_such = isinstance(change, dict) and REVISION_LABEL in change.get("metadata", {}).get("labels", {})
            if is_such and cluster.clock.now() < until:
                raise ApiError(status, "no")
            return await patch(path, change)

        cluster.api.patch = fail_relabelling
        edit_set(cluster, template=template("game:2"), allocationOverflow=OVERFLOW, replicas=4)
        await asyncio.sleep(30)

        assert len(cluster.servers("Ready")) == 2
        assert (standing(cluster, matches) == {(revision_of("game:2"), False, False)}) == is_relabelled


@in_virtual_time
async def test_a_match_that_comes_back_from_a_fleet_with_another_template_has_its_revision():
    async with cluster_for_moves(game_set(0, allocationOverflow=OVERFLOW)) as cluster:
        edit_set(cluster, replicas=2)
        await asyncio.sleep(5)
        match = cluster.join()
        add_fleet(cluster, "game:2")
        edit_set(cluster, **HAND_BACK)
        await asyncio.sleep(5)
        assert cluster.api.objects["gameservers"][match]["metadata"]["labels"][AGONES_SET_LABEL] == "game-older"

        await cluster.stop()
        edit_set(cluster, **ADOPT)
        await cluster.start()
        await asyncio.sleep(20)

        assert OUR_SET_LABEL in cluster.api.objects["gameservers"][match]["metadata"]["labels"]
        assert standing(cluster, [match]) == {(revision_of("game:1"), False, False)}
