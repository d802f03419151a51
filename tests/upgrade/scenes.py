"""What the released controller is stopped in the middle of, and how today's has to go on from there.

Most scenes have four servers, of which two are in a match.
"""

from collections import Counter
from functools import partial

from autoscaler.kube.resources import PODS, REVISIONS, SETS
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, GAMESERVERS, state_of
from autoscaler.sandbox.stand_in import name_of
from crds.labels import OUR_SET_LABEL, POOL_LABEL
from tests.support import cluster
from tests.support.cluster import follow, new_servers, steadily
from tests.support.cordons import cordon_of
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every, fleet, game_set, pool, template
from tests.support.stand_ins.workload_stand_in import controller_of
from tests.support.workloads import scaling

# All scenes share one machine.
eventually = partial(cluster.eventually, seconds=90, longest_pause=0.5)
_FOUR = {"Allocated": 2, "Ready": 2}
_THEIR_AUTOSCALER = autoscaler(buffer(2, minReplicas=4, maxReplicas=4), "theirs", api_version=AGONES_KIND)


async def _start_matches(space, *manifests):
    """Creates a target of four servers, and returns the names of the two that it puts in a match."""
    await space.create(*manifests)
    await eventually(space.states, {"Ready": 4})
    matches = set(sorted(await space.names())[:2])
    for name in matches:
        await space.set_status(name, state="Allocated")
    await eventually(lambda: space.status(manifests[0], "allocatedReplicas"), 2)
    return matches


async def _ours(space):
    """Counts by state the servers that our set controls."""
    servers = (await space.servers()).values()
    return dict(Counter(state_of(server) for server in servers if OUR_SET_LABEL in server["metadata"]["labels"]))


async def _await_new_status(space, manifest, spec):
    """Makes an edit that changes nothing here, so that the status read next is one that today's controller wrote."""
    edited = await space.patch(manifest, {"spec": spec})

    async def is_observed():
        return await space.status(manifest, "observedGeneration") >= edited["metadata"]["generation"]

    await eventually(is_observed)


async def _upgrade_changes_no_server(stage, manifest):
    space = stage.space
    names = await space.names()
    async with new_servers(space) as created:
        await stage.upgrade()
        await _await_new_status(
            space, manifest, {"burst": 65} if "template" in manifest["spec"] else {"sync": every(2)}
        )
        await steadily(space.names, names, seconds=3)
    assert not created


async def _delete_and_collect(space, manifest):
    """Deletes an owner in the foreground, so that the garbage collector has done its work once it is gone."""
    await space.client.delete(space.path(manifest), {"propagationPolicy": "Foreground"})
    await eventually(lambda: space.client.items(space.path(manifest).rpartition("/")[0]), [])


async def _release_first_batch(space):
    matches = await _start_matches(space, game_set(4, strategy={"batches": [{"replicas": 1, "pause": {}}]}))
    await space.patch(game_set(), {"spec": {"template": template("game:2")}})
    await eventually(lambda: space.reason(game_set(), "Released"), "Paused")
    await eventually(space.images, {"Allocated game:1": 2, "Ready game:1": 1, "Ready game:2": 1})
    return matches


async def _release_state(space):
    release = await space.status(game_set(), "release")
    revisions = set(map(name_of, await space.client.items(REVISIONS.path(space.name))))
    return revisions, [release.get(key) for key in ("phase", "number", "batch", "revision", "lastGoodRevision")]


async def paused_release(stage):
    space = stage.space
    matches = await _release_first_batch(space)
    before = await _release_state(space)
    await _upgrade_changes_no_server(stage, game_set())
    assert await _release_state(space) == before
    await stage.command("release", "approve", "game")
    await eventually(space.images, {"Allocated game:1": 2, "Ready game:2": 2})
    assert await space.names("Allocated") == matches


async def aborted_release(stage):
    space = stage.space
    await _release_first_batch(space)
    (aborted,) = (name for name, server in (await space.servers()).items() if "game:2" in str(server["spec"]))
    await space.set_status(aborted, state="Allocated")
    await stage.command("release", "abort", "game")

    async def cordon():
        return cordon_of((await space.servers())[aborted])

    await eventually(cordon, "Aborted")
    await eventually(space.images, {"Allocated game:1": 2, "Allocated game:2": 1, "Ready game:1": 1})
    await eventually(lambda: space.reason(game_set(), "Released"), "Aborted")
    before = await _release_state(space)
    await _upgrade_changes_no_server(stage, game_set())
    assert (await _release_state(space), await cordon()) == (before, "Aborted")
    await space.set_status(aborted, state="Shutdown")
    await eventually(space.images, {"Allocated game:1": 2, "Ready game:1": 2})


async def release_on_trial(stage):
    """The released CRD has written its default of 10s into the set. That must not cut the trial short."""
    space = stage.space
    await space.create(game_set(12))
    await eventually(space.states, {"Ready": 12})
    await eventually(lambda: space.reason(game_set(), "Released"), "Complete")

    def cut_off_in_trial(body):
        release = body["status"]["release"]
        stage.is_cut_off |= release["proven"] and release.get("onTrial", False)

    watch = follow(space.client, SETS, space.name, cut_off_in_trial)
    matches = set(sorted(await space.names())[:6])
    for name in matches:
        await space.set_status(name, state="Allocated")
    await space.patch(game_set(), {"spec": {"template": template("game:2")}})
    await eventually(lambda: stage.is_cut_off)
    watch.cancel()
    before = await _release_state(space)

    await stage.upgrade()
    await _await_new_status(space, game_set(), {"burst": 65})
    assert (await space.get(game_set()))["spec"]["strategy"]["abortOn"]["trial"] == "10s"
    assert await _release_state(space) == before
    release = await space.status(game_set(), "release")
    assert (release["trialLimit"], "matches that last 30 min" in release["message"]) == (4, True)
    await stage.command("release", "promote", "game")
    await eventually(space.images, {"Allocated game:1": 6, "Ready game:2": 6})
    assert await space.names("Allocated") == matches


async def hold(stage):
    """The record is checked here too."""
    space = stage.space
    scaler = scaling(game_set(), buffer(2), sync=every(1))
    await space.create(game_set(), scaler)
    await eventually(space.states, {"Ready": 2})
    await stage.command("hold", "scaler", "--min", "4", "--for", "1h", "--reason", "a launch")
    await eventually(space.states, {"Ready": 4})
    held = await space.status(scaler, "hold")
    await space.patch(scaler, {"metadata": {"annotations": None}})  # As a sync from Git does.

    async def has_recorded_the_hold():
        story = await stage.story("scaler")
        return all("a launch" in str(story[part]) for part in ("decisions", "marks"))

    await eventually(has_recorded_the_hold)
    recorded = await stage.story("scaler")
    await _upgrade_changes_no_server(stage, scaler)
    assert await space.status(scaler, "hold") == held
    story = await stage.story("scaler")
    assert [entry for part in ("decisions", "marks") for entry in recorded[part] if entry not in story[part]] == []
    await stage.command("hold", "scaler", "--release")
    await eventually(space.states, {"Ready": 2})


async def cordons(stage, target):
    """One match is cordoned by a rule, and one idle server by hand."""
    space = stage.space
    matches = await _start_matches(space, target(4))
    by_rule, by_hand = min(matches), min(await space.names("Ready"))
    scaler = scaling(target(), buffer(2), sync=every(1), retire={"maxAge": "12h"})
    await space.create(scaler)
    await space.annotate(by_rule, {"fleetscale.dev/ops-state": "Maintaining"})
    await stage.command("cordon", by_hand)

    async def closed():
        servers = (await space.servers()).items()
        return {name: cordon_of(server) for name, server in servers if FLEET_LABEL not in server["metadata"]["labels"]}

    await eventually(closed, {by_rule: "Maintaining", by_hand: "Manual"})
    await eventually(space.states, {"Allocated": 2, "Ready": 3})
    await _upgrade_changes_no_server(stage, scaler)
    assert await closed() == {by_rule: "Maintaining", by_hand: "Manual"}
    await space.annotate(by_rule, {"fleetscale.dev/ops-state": None})
    await stage.command("uncordon", by_hand)
    await eventually(closed, {})
    await eventually(space.states, _FOUR)
    assert await space.names("Allocated") == matches


async def pool_at_its_budget(stage):
    space = stage.space
    scaler = scaling(game_set(), buffer(4), sync=every(1))
    await space.create(pool(maxServers=4, headroom={"servers": 1}))
    await _start_matches(space, game_set(), scaler)
    await eventually(lambda: space.reason(scaler, "AtMaximum"), "PoolLimit")
    await eventually(space.states, _FOUR)
    await _upgrade_changes_no_server(stage, scaler)
    assert await space.reason(scaler, "AtMaximum") == "PoolLimit"
    await space.patch(pool(), {"spec": {"maxServers": 10}})
    await eventually(space.states, {"Allocated": 2, "Ready": 4})

    async def placeholders():
        return len(await space.client.items(PODS.path(space.name), selector=POOL_LABEL))

    await eventually(placeholders, 1)


async def deleted_set(stage):
    """Servers that the released controller made are as safe as today's."""
    space = stage.space
    matches = await _start_matches(space, game_set(4))
    await _upgrade_changes_no_server(stage, game_set())
    await _delete_and_collect(space, game_set())
    await eventually(space.names, matches)


async def adoption(stage, taken, cut=None, *, waiting=False):
    """`taken` counts the servers that the set controls when the released controller is stopped."""
    space = stage.space
    matches = await _start_matches(space, fleet(4), _THEIR_AUTOSCALER)
    names = await space.names()
    await space.create(game_set(adoptFrom={"fleet": "game"}))
    await eventually(lambda: space.reason(game_set(), "Adopted"), "WaitingForAutoscaler")
    if cut:
        stage.cut_off_at(*cut)
    if not waiting:
        await space.delete(_THEIR_AUTOSCALER)
        await eventually(lambda: stage.is_cut_off if cut else _is_true(space, "Adopted"))
    await eventually(lambda: _ours(space), taken)

    await stage.upgrade()
    await _await_new_status(space, game_set(), {"burst": 65})
    if waiting:
        assert (await space.reason(game_set(), "Adopted"), await space.names()) == ("WaitingForAutoscaler", names)
        await space.delete(_THEIR_AUTOSCALER)
    await eventually(lambda: _is_true(space, "Adopted"))
    await eventually(lambda: space.status(fleet(), "replicas"), 0)
    await _delete_and_collect(space, fleet())
    await eventually(space.states, _FOUR)
    # A Fleet that was left at its size refills itself, and the set may keep those. It has to start none of its own.
    assert {name.rpartition("-")[0] for name in await space.names()} == {min(names).rpartition("-")[0]}
    assert (await _ours(space), await space.names("Allocated")) == (_FOUR, matches)
    assert await space.replicas(resource=SETS) == 4


async def hand_back(stage, kept, cut=None, *, reason=None):
    """The released controller is stopped at `cut`, or else at this reason. `kept` counts what the set has then."""
    space = stage.space
    matches = await _start_matches(space, game_set(4))
    await space.patch(game_set(), {"spec": {"handBackTo": {"fleet": "game"}}})
    await eventually(lambda: space.reason(game_set(), "HandedBack"), "WaitingForFleet")

    def cut_off_at_reason(body):
        stage.is_cut_off |= any(condition["reason"] == reason for condition in body["status"]["conditions"])

    if reason == "WaitingForFleet":
        await _upgrade_changes_no_server(stage, game_set())
        await space.create(fleet(0))
    else:
        if cut:
            stage.cut_off_at(*cut)
        watch = follow(space.client, SETS, space.name, cut_off_at_reason)
        await space.create(fleet(0))
        await eventually(lambda: stage.is_cut_off)
        watch.cancel()
        await eventually(lambda: _ours(space), kept)
        await stage.upgrade()

    await _await_new_status(space, game_set(), {"burst": 66})
    await eventually(lambda: _is_true(space, "HandedBack"))
    await _delete_and_collect(space, game_set())
    await eventually(space.states, _FOUR)
    assert await space.names("Allocated") == matches
    servers = await space.client.items(GAMESERVERS.path(space.name))
    assert {controller_of(server).get("apiVersion") for server in servers if name_of(server) in matches} == {
        "agones.dev/v1"
    }


async def _is_true(space, kind):
    return (await space.condition(game_set(), kind)).get("status") == "True"


_SERVER, _FLEET = "/gameservers/", "/fleets/"
SCENES = {
    "a paused release": paused_release,
    "a release on trial": release_on_trial,
    "an aborted release": aborted_release,
    "a hold, and its record": hold,
    "cordons on a set": partial(cordons, target=game_set),
    "cordons on a Fleet": partial(cordons, target=fleet),
    "a pool at its budget": pool_at_its_budget,
    "a set that is then deleted": deleted_set,
    "adoption: waiting for the autoscaler": partial(adoption, taken={}, waiting=True),
    "adoption: one idle server taken": partial(adoption, taken={"Ready": 1}, cut=(_SERVER, 1)),
    "adoption: idle servers taken": partial(adoption, taken={"Ready": 2}, cut=(_FLEET, 0)),
    "adoption: Fleet scaled to 0": partial(adoption, taken={"Ready": 2}, cut=(_SERVER, 2)),
    "adoption: one match taken": partial(adoption, taken={"Ready": 2, "Allocated": 1}, cut=(_SERVER, 3)),
    "adoption: done": partial(adoption, taken=_FOUR),
    "hand-back: waiting for the Fleet": partial(hand_back, kept=_FOUR, reason="WaitingForFleet"),
    "hand-back: some have a second owner": partial(hand_back, kept=_FOUR, cut=(_SERVER, 2)),
    "hand-back: one match given": partial(hand_back, kept={"Ready": 2, "Allocated": 1}, cut=(_SERVER, 5)),
    "hand-back: matches given": partial(hand_back, kept={"Ready": 2}, cut=(_FLEET, 0)),
    "hand-back: filling the Fleet": partial(hand_back, kept={"Ready": 2}, reason="FillingFleet"),
    "hand-back: one idle server removed": partial(hand_back, kept={"Ready": 1}, cut=(_SERVER, 7)),
    "hand-back: done": partial(hand_back, kept={}, reason="HandedBack"),
}
