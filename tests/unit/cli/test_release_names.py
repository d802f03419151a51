"""`fleetscale release` finds the set or the Fleet that a name means. The API server is a stand-in."""

import pytest

from autoscaler.cli.output.release import release_json
from autoscaler.kube.resources import ObjectKey
from autoscaler.operations import release as requests
from autoscaler.operations.refusal import Refused
from autoscaler.platforms.fleet_templates import fleet_revision
from crds.labels import PROMOTE
from tests.support.api_stand_in import ApiStandIn
from tests.support.manifests import autoscaler, buffer, fleet, game_set, set_autoscaler

PLURALS = {"Fleet": "fleets", "GameServerSet": "gameserversets", "FleetAutoscaler": "fleetautoscalers"}
REVISION = fleet_revision(fleet(1)["spec"]["template"])
DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "game"}
HANDED_BACK = {"conditions": [{"type": "HandedBack", "status": "True", "reason": "HandedBack"}]}


def judge(name="scaler", number=2, phase="Unhealthy", uid="game", **spec):
    release = {"number": number, "revision": REVISION, "fleetUid": uid, "phase": phase}
    return autoscaler(buffer(1), name, **spec) | {"status": {"release": release}}


def api_with(*manifests):
    api = ApiStandIn(lambda old, new: None)
    for manifest in manifests:
        api.put(PLURALS[manifest["kind"]], manifest)
    return api


def key(name="game"):
    return ObjectKey("ns", name)


@pytest.mark.parametrize(
    ("objects", "name", "fleet_only", "kind"),
    [
        ([fleet(1), judge()], "game", False, "Fleet"),
        ([fleet(1), judge(mode="Advise")], "scaler", False, "Fleet"),
        ([game_set(), set_autoscaler(buffer(1))], "scaler", False, "GameServerSet"),
        ([fleet(1), judge(), game_set(adoptFrom={"fleet": "game"})], "game", False, "GameServerSet"),
        ([fleet(1), judge(), game_set(adoptFrom={"fleet": "game"})], "game", True, "Fleet"),
        ([fleet(1), judge(), game_set(handBackTo={"fleet": "game"})], "game", False, "GameServerSet"),
        ([fleet(1), judge(), game_set(handBackTo={"fleet": "game"}, status=HANDED_BACK)], "game", False, "Fleet"),
        ([fleet(1), game_set(handBackTo={"fleet": "game"}, status=HANDED_BACK)], "game", False, "GameServerSet"),
    ],
)
async def test_a_name_means_whichever_has_the_servers(objects, name, fleet_only, kind):
    state = await requests.read_release(api_with(*objects), key(name), fleet_only=fleet_only)
    assert (state.target.kind, state.target.name) == (kind, "game")


@pytest.mark.parametrize(
    ("objects", "name", "words"),
    [
        ([], "game", "ns/game was not found"),
        ([fleet(1), judge(fleetName="other")], "game", "has no autoscaler of fleetscale's"),
        (
            [autoscaler(buffer(1), scaleTargetRef=DEPLOYMENT)],
            "scaler",
            "sizes the Deployment ns/game, which is neither",
        ),
    ],
)
async def test_what_has_no_release_is_refused(objects, name, words):
    with pytest.raises(Refused, match=words):
        await requests.read_release(api_with(*objects), key(name))


async def test_the_status_of_an_earlier_fleet_of_the_same_name_does_not_count():
    api = api_with(fleet(1), judge(phase="Complete", uid="earlier"))
    assert (await requests.read_release(api, key())).view.message == "The controller has yet to see it."


async def test_the_json_has_the_matches_but_not_what_is_saved_for_a_restart():
    scaler = judge()
    scaler["status"]["outcomes"] = {"release": 2, "new": {"broken": 3}, "saved": "{}"}
    report = release_json(await requests.read_release(api_with(fleet(1), scaler), key()))
    assert (report["phase"], report["outcomes"]["new"]["broken"]) == ("Unhealthy", 3)
    assert (report["matches"][0]["total"]["broken"], "saved" in report["outcomes"]) == (3, False)


@pytest.mark.parametrize("verb", ["abort", "retry", "pause", "resume", "approve", "undo"])
async def test_a_verb_for_sets_says_so_on_a_fleet(verb):
    options = {"to": None, "in_batches": False} if verb == "undo" else {}
    with pytest.raises(Refused, match=f"`release {verb}` is only for a GameServerSet"):
        await getattr(requests, verb)(api_with(fleet(1), judge()), key(), **options)


async def test_promote_reaches_every_autoscaler_that_judges_the_fleet():
    api = api_with(fleet(1), judge(), judge("adviser", 7, mode="Advise"))
    await requests.promote(api, key())
    asked = {name: body["metadata"]["annotations"][PROMOTE] for name, body in api.objects["fleetautoscalers"].items()}
    assert asked == {"scaler": f"2/{REVISION}", "adviser": f"7/{REVISION}"}
    with pytest.raises(Refused, match="waits for nothing"):
        await requests.promote(api_with(fleet(1), judge(phase="Complete")), key())
