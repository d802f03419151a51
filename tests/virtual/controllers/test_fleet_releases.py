"""A plain Fleet's releases are judged by how their matches end, and rolled back on request."""

import asyncio
import json

import pytest

from autoscaler.kube.resources import ApiError
from autoscaler.state.informers import LINGER_SECONDS
from crds.conditions import to_timestamp
from crds.labels import CORDONED_LABEL
from tests.support.cordons import image_of
from tests.support.manifests import autoscaler, buffer, counter, game_set, slots, template
from tests.support.virtual_fleets import NEVER_READY, virtual_fleet
from tests.support.virtual_time import in_virtual_time

BAD = "crashes"
ROLL_BACK = {"rollBack": True}
FORBIDDEN = ApiError(403, 'fleets.agones.dev "game" is forbidden: User "us" cannot patch resource "fleets"')


def fate(death=True):
    """Matches last about a minute. Those of an image that begins with BAD die after 6 s."""
    return lambda image, random: (6, death) if image.startswith(BAD) else (random.uniform(50, 70), False)


async def play(matches, seconds, **until):
    await matches.play(seconds, gap=3, **until)


async def fail(matches, image=BAD):
    """Releases an image, and plays until the release is no longer under judgement."""
    await matches.release(image)
    # With a gap of 3 s, each look would come at the very moment of a death, and see its verdict one death late.
    await matches.play(90, gap=4, until=lambda: matches.health()[0] == "False")


def condition_types(matches):
    return {condition["type"] for condition in matches.status["conditions"]}


def stored_images(matches):
    stored = matches.cluster.api.objects["controllerrevisions"].values()
    return sorted(image_of(body["data"]) for body in stored)


@pytest.mark.parametrize(
    ("mode", "death", "reason"),
    [
        ("Apply", True, "ServersBroke"),
        ("Advise", True, "ServersBroke"),
        ("Apply", "crashes unseen", "ServersBroke"),
        ("Advise", "exits", "MatchesCutShort"),
    ],
)
@in_virtual_time
async def test_a_bad_image_is_reported_by_its_fifth_lost_match_and_a_revert_clears_that(mode, death, reason):
    async with virtual_fleet(fate(death), mode=mode, replicas=28) as matches:
        await play(matches, 150)
        assert matches.health() == ("True", "Complete")
        await fail(matches)
        assert matches.health() == ("False", reason)
        assert 3 <= matches.died[BAD] <= 5
        assert matches.warnings() == [reason]
        assert f'condition="ReleaseHealthy",name="scaler",namespace="ns",reason="{reason}"' in await page(matches)
        await play(matches, 30)
        assert (matches.phase, matches.image) == ("Unhealthy", BAD)
        assert not matches.cluster.api.objects["controllerrevisions"]

        await matches.release("game:1")
        assert matches.health() == ("True", "Complete")
        assert "ReleaseHealthy" not in await page(matches)


async def page(matches):
    return (await matches.cluster.manager.exporter.page()).decode()


@in_virtual_time
async def test_a_good_release_is_proven_and_becomes_what_a_roll_back_puts_back_even_after_a_restart():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        cluster = matches.cluster
        await play(matches, 120)
        await matches.release("game:2")
        assert matches.health() == ("Unknown", "Verifying")
        await play(matches, 30)
        assert matches.health() == ("Unknown", "Progressing")
        assert "3 more matches to last" in matches.message
        assert matches.status["release"]["idleAreNew"]
        await play(matches, 90)
        assert matches.health() == ("True", "Complete")
        assert stored_images(matches) == ["game:1", "game:2"]

        # The next template comes while the controller is down, and Agones deletes the last good one's set.
        await cluster.stop()
        await matches.release(BAD)
        await asyncio.sleep(80)
        assert set(matches.images()) == {BAD}
        await cluster.start()
        await play(matches, 60)
        assert cluster.written == ["game:2"]
        assert cluster.target()["spec"]["template"] == template("game:2")
        assert stored_images(matches) == ["game:2"]
        assert matches.warnings() == ["ServersBroke", "RolledBack"]
        assert matches.status["outcomes"]["new"]["broken"] == matches.died[BAD]
        assert "game:2" not in json.dumps(matches.status)


@pytest.mark.parametrize("forgets", ["nothing", "the status", "the annotation"])
@in_virtual_time
async def test_a_template_that_git_puts_back_is_not_rolled_back_twice(forgets):
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        cluster = matches.cluster
        await play(matches, 60)
        await matches.release(BAD)
        stored = matches.status
        await play(matches, 60, until=lambda: cluster.written)
        assert matches.health() == ("False", "RolledBack")
        await cluster.stop()
        if forgets == "the status":
            cluster.api.objects["fleetautoscalers"]["scaler"]["status"] = stored
        if forgets == "the annotation":
            cluster.api.edit("fleets", "game", {"metadata": {"annotations": None}})
        await matches.release(BAD)
        await cluster.start()
        await play(matches, 60)
        assert cluster.written == ["game:1"]
        assert matches.health() == ("False", "PutBack")
        assert "something has put it back" in matches.message

        await matches.release("game:1")
        assert matches.health() == ("True", "Complete")
        await fail(matches, f"{BAD}:2")
        await asyncio.sleep(10)
        assert cluster.written == ["game:1", "game:1"]


@in_virtual_time
async def test_a_roll_back_is_reported_for_an_hour():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        await fail(matches)
        await asyncio.sleep(3500)
        assert matches.health() == ("False", "RolledBack")
        await asyncio.sleep(200)
        assert matches.health() == ("True", "Complete")


@in_virtual_time
async def test_a_second_template_in_mid_release_is_compared_with_the_last_good_one():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        await play(matches, 90)
        await matches.release("unproven")
        await play(matches, 15)
        await fail(matches)
        await asyncio.sleep(10)
        assert matches.cluster.written == ["game:1"]


@in_virtual_time
async def test_a_template_that_never_gets_ready_stalls_across_a_restart_and_is_rolled_back():
    async with virtual_fleet(fate(), release={"progressDeadlineSeconds": 100}) as matches:
        await matches.release(NEVER_READY)
        await asyncio.sleep(60)
        await matches.cluster.start()
        await asyncio.sleep(30)
        assert matches.health() == ("Unknown", "Verifying")
        await asyncio.sleep(20)
        assert matches.health() == ("False", "NeverReady")
        await matches.edit({"spec": {"release": ROLL_BACK}})  # Agones's set still has the good template.
        assert (matches.image, matches.phase) == ("game:1", "RolledBack")


@in_virtual_time
async def test_a_fleet_with_no_servers_waits_and_a_first_template_that_never_booted_is_no_way_back():
    async with virtual_fleet(fate(), image=NEVER_READY, release=ROLL_BACK, mode="Advise") as matches:
        await matches.release(BAD)
        await asyncio.sleep(700)
        assert "is untried" in matches.message
        await matches.edit({"spec": {"mode": "Apply"}})
        await play(matches, 60)
        assert "No earlier template is known to be good" in matches.message
        assert matches.image == BAD


@in_virtual_time
async def test_a_release_that_began_before_the_autoscaler_is_judged():
    async with virtual_fleet(fate(), replicas=25, release=ROLL_BACK, start=False) as matches:
        await play(matches, 30)
        await matches.release(BAD)
        await matches.cluster.start()
        await play(matches, 45)
        assert (matches.image, matches.phase) == ("game:1", "RolledBack")


@in_virtual_time
async def test_agones_rewriting_the_template_is_no_release():
    async with virtual_fleet(fate()) as matches:
        (its_set,) = matches.cluster.api.objects["fleetsets"].values()
        matches.cluster.set_template(its_set["spec"]["template"])
        await asyncio.sleep(1)
        assert (matches.phase, matches.status["release"]["number"]) == ("Complete", 0)


def pause(cluster, is_on):
    annotations = {"fleetscale.dev/paused": "scale-down" if is_on else None}
    cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": annotations}})


def advise(cluster, is_on):
    cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"mode": "Advise" if is_on else "Apply"}})


def rival(cluster, is_on):
    if is_on:
        cluster.api.put("rivals", autoscaler(buffer(4), "theirs", api_version="autoscaling.agones.dev/v1"))
    else:
        cluster.api.remove("rivals", "theirs")


def move(cluster, is_on):
    if is_on:
        cluster.api.put("gameserversets", game_set(0, "heir", adoptFrom={"fleet": "game"}))
    else:
        cluster.api.remove("gameserversets", "heir")


def forbid(cluster, is_on):
    cluster.refusal = FORBIDDEN if is_on else None


def deny(cluster, is_on):
    cluster.refusal = ApiError(403, "admission denied the image game:1 with TOKEN=hunter2") if is_on else None


def stale_counts(cluster, is_on):
    cluster.is_counting = not is_on
    cluster._fill("game")


@pytest.mark.parametrize(
    ("obstruct", "words"),
    [
        (pause, "the autoscaler is paused"),
        (advise, "does nothing in Advise mode"),
        (rival, "another autoscaler is in charge"),
        (move, "the move of the set heir"),
        (forbid, "Set the chart's rollBackFleets: true"),
        (deny, "refused with 403"),
        (stale_counts, "for Agones to count"),
    ],
)
@in_virtual_time
async def test_a_roll_back_says_what_it_waits_for_and_goes_ahead_once_that_is_over(obstruct, words):
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        obstruct(matches.cluster, True)
        await fail(matches)
        await asyncio.sleep(40)
        assert (matches.image, matches.health()) == (BAD, ("False", "ServersBroke"))
        assert words in matches.message
        assert "hunter2" not in json.dumps(matches.status)
        obstruct(matches.cluster, False)
        await asyncio.sleep(25)
        assert matches.cluster.written == ["game:1"]
        assert "MissingPermission" not in condition_types(matches)


@in_virtual_time
async def test_a_missing_permission_shows_before_any_release():
    async with virtual_fleet(fate()) as matches:
        forbid(matches.cluster, True)
        await matches.edit({"spec": {"release": ROLL_BACK}})
        assert "rollBackFleets: true" in matches.cluster.condition("MissingPermission")["message"]
        await matches.edit({"spec": {"release": None}})
        assert "MissingPermission" not in condition_types(matches)


@in_virtual_time
async def test_a_template_that_cannot_be_stored_is_reported_and_still_put_back():
    async def over_quota(path, body):
        if path.endswith("/controllerrevisions"):
            raise ApiError(403, "exceeded quota")
        return await create(path, body)

    async with virtual_fleet(fate()) as matches:
        create = matches.cluster.api.create
        matches.cluster.api.create = over_quota
        await matches.edit({"spec": {"release": ROLL_BACK}})
        assert "refused with 403" in matches.message
        await fail(matches)
        await asyncio.sleep(20)
        assert matches.cluster.written == ["game:1"]


@pytest.mark.parametrize("mode", ["Advise", "Apply"])
@in_virtual_time
async def test_pods_that_may_not_be_watched_are_named_during_a_release(mode):
    async with virtual_fleet(fate(), mode=mode, replicas=8) as matches:
        matches.cluster.api.forbidden = {"pods"}
        await matches.release("game:2")
        await asyncio.sleep(5)
        assert matches.cluster.condition("MissingPermission")["reason"] == "GamesUnwatched"


@pytest.mark.parametrize("is_watched", [True, False])
@in_virtual_time
async def test_a_fleet_is_not_rolled_back_for_a_week_after_a_ready_server_had_players(is_watched):
    async with virtual_fleet(fate(), capacity=8) as matches:
        cluster = matches.cluster
        await matches.release(BAD, 8)
        await play(matches, 30)
        await asyncio.sleep(15)
        lobby = cluster.servers("Ready")[0]["metadata"]["name"]
        if not is_watched:
            cluster.api.silence_watch("gameservers")
        cluster.api.edit("gameservers", lobby, {"status": slots(2, 8)})
        await matches.edit({"spec": {"release": ROLL_BACK}})
        await asyncio.sleep(20)
        assert "Ready servers take players" in matches.message

        # It is empty again, but somebody may join as before.
        cluster.api.edit("gameservers", lobby, {"status": slots(3, 8)})
        cluster.api.mend_watch("gameservers")
        cluster.api.edit("gameservers", lobby, {"status": slots(0, 8)})
        await asyncio.sleep(90)
        await cluster.stop()
        await cluster.start()
        await asyncio.sleep(20)
        assert not cluster.written
        assert matches.warnings() == ["ServersBroke"]

        await cluster.stop()
        matches.status["release"]["playersOnReadyAt"] = to_timestamp(cluster.clock.now() - 7 * 86400)
        await cluster.start()
        await asyncio.sleep(5)
        assert cluster.written == ["game:1"]


@in_virtual_time
async def test_players_on_ready_servers_are_named_before_a_release_and_remembered_in_it():
    async with virtual_fleet(fate(), capacity=8, release=ROLL_BACK) as matches:
        cluster = matches.cluster
        lobby = cluster.servers("Ready")[0]["metadata"]["name"]
        cluster.api.edit("gameservers", lobby, {"status": slots(1, 8)})
        cluster.api.edit("gameservers", lobby, {"status": slots(0, 8)})
        await asyncio.sleep(2)
        assert "Ready servers take players" in matches.message
        await cluster.start()
        await matches.release(BAD, 8)
        await play(matches, 45)
        assert (matches.phase, cluster.written) == ("Unhealthy", [])


@in_virtual_time
async def test_players_who_are_left_on_a_server_after_its_match_only_delay_a_roll_back():
    async with virtual_fleet(fate(), capacity=8) as matches:
        cluster = matches.cluster
        await matches.release(BAD, 8)
        await play(matches, 30)
        await asyncio.sleep(15)
        name = cluster.servers("Ready")[0]["metadata"]["name"]
        allocated = {"annotations": {"agones.dev/last-allocated": to_timestamp(cluster.clock.now())}}
        cluster.api.edit("gameservers", name, {"metadata": allocated, "status": slots(2, 8) | {"state": "Allocated"}})
        cluster.api.edit("gameservers", name, {"status": {"state": "Ready"}})
        await matches.edit({"spec": {"release": ROLL_BACK}})
        assert "a Ready server has players" in matches.message
        cluster.api.edit("gameservers", name, {"status": slots(0, 8)})
        await asyncio.sleep(5)
        assert cluster.written == ["game:1"]


async def join_after_roll_back(matches):
    """Seats the first player ever on a Ready server, just after the write. Returns the server's name."""
    cluster = matches.cluster
    await matches.release(BAD, 8)
    await asyncio.sleep(10)  # With a match on the good revision, the stand-in removes all bad servers at once.
    await play(matches, 30)
    await asyncio.sleep(15)
    await matches.edit({"spec": {"release": ROLL_BACK}})
    assert cluster.written == ["game:1"]
    name = cluster.servers("Ready")[0]["metadata"]["name"]
    cluster.api.edit("gameservers", name, {"status": slots(1, 8)})
    await asyncio.sleep(60)
    assert cluster.dropped == []
    assert matches.images("Ready").keys() == {"game:1"}
    return name


@in_virtual_time
async def test_a_server_that_is_joined_during_a_roll_back_is_reserved_until_it_is_empty_even_after_a_restart():
    async with virtual_fleet(fate(), capacity=8) as matches:
        cluster = matches.cluster
        name = await join_after_roll_back(matches)
        good = cluster.servers("Ready")[0]["metadata"]["name"]
        cluster.api.edit("gameservers", good, {"status": slots(1, 8)})
        await matches.ask("promote")
        await cluster.start()
        await asyncio.sleep(60)
        assert matches.images("Reserved") == {BAD: 1}

        cluster.api.edit("gameservers", name, {"status": slots(0, 8)})
        await asyncio.sleep(31)
        cluster._fill("game")
        assert BAD not in matches.images()
        assert cluster.dropped == []


@pytest.mark.parametrize(
    "status", [{"state": "Allocated"}, {"state": "Reserved", "reservedUntil": "2030-01-01T00:00:00Z"}]
)
@in_virtual_time
async def test_a_state_that_the_game_sets_on_a_server_that_we_reserved_stays(status):
    async with virtual_fleet(fate(), capacity=8) as matches:
        name = await join_after_roll_back(matches)
        matches.cluster.api.edit("gameservers", name, {"status": status | slots(0, 8)})
        await asyncio.sleep(60)
        server = matches.cluster.api.objects["gameservers"][name]
        assert server["status"]["state"] == status["state"]
        assert "fleetscale.dev/reserved" not in server["metadata"]["labels"]


@in_virtual_time
async def test_players_who_join_a_reserved_server_and_stay_when_it_is_ready_again_are_remembered():
    async with virtual_fleet(fate(), capacity=8, release=ROLL_BACK) as matches:
        name = matches.cluster.servers("Ready")[0]["metadata"]["name"]
        for status in ({"state": "Reserved"}, slots(2, 8), {"state": "RequestReady"}, {"state": "Ready"}, slots(0, 8)):
            matches.cluster.api.edit("gameservers", name, {"status": status})
        await asyncio.sleep(2)
        assert "Ready servers take players" in matches.message


@in_virtual_time
async def test_an_autoscaler_that_is_made_again_does_not_take_a_template_that_was_put_back_for_good():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        cluster = matches.cluster
        await fail(matches)
        await asyncio.sleep(20)
        await matches.release(BAD)
        await asyncio.sleep(80)
        cluster.api.remove("fleetautoscalers", "scaler")
        cluster.add(autoscaler(buffer(4), release=ROLL_BACK))
        await play(matches, 45)
        assert (matches.health(), cluster.written) == (("False", "PutBack"), ["game:1"])


@in_virtual_time
async def test_templates_go_with_an_autoscaler_whose_roll_back_was_turned_off_unseen():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        await matches.cluster.stop()
        deleting = {"deletionTimestamp": to_timestamp(matches.cluster.clock.now()), "finalizers": ["orphan"]}
        await matches.edit({"metadata": deleting, "spec": {"release": None}})
        assert stored_images(matches) == ["game:1"]
        await matches.cluster.start()
        await asyncio.sleep(2)
        assert stored_images(matches) == []


@in_virtual_time
async def test_a_fix_that_comes_just_before_the_write_is_not_overwritten():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        matches.cluster.before_write = lambda: matches.cluster.set_template(template("fixed"))
        await matches.release(BAD)
        await play(matches, 45)
        assert (matches.image, matches.phase, matches.cluster.written) == ("fixed", "Progressing", [])


@in_virtual_time
async def test_a_stored_template_that_was_changed_is_never_run():
    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        await matches.cluster.stop()
        (stored,) = matches.cluster.api.objects["controllerrevisions"].values()
        stored["data"] = template("other")
        await matches.release(BAD)
        await asyncio.sleep(5)
        await matches.cluster.start()
        await play(matches, 45)
        assert matches.image == BAD
        assert "the last good one had gone" in matches.message


@in_virtual_time
async def test_of_two_autoscalers_one_rolls_back_and_both_say_so():
    async with virtual_fleet(fate(), autoscaler(buffer(4), "second", release=ROLL_BACK), release=ROLL_BACK) as matches:
        await fail(matches)
        await asyncio.sleep(10)
        assert matches.cluster.written == ["game:1"]
        assert matches.health() == matches.health("second") == ("False", "RolledBack")


@in_virtual_time
async def test_a_promote_accepts_a_release_that_was_called_bad():
    async with virtual_fleet(fate()) as matches:
        await fail(matches)
        await matches.ask("promote")
        await play(matches, 30)
        release = matches.status["release"]
        assert (matches.health(), release["lastGoodRevision"]) == (("True", "Complete"), release["revision"])


@in_virtual_time
async def test_old_lobbies_are_opened_again_when_the_new_revision_is_bad():
    def closed():
        return [body for body in matches.cluster.servers("Allocated") if CORDONED_LABEL in body["metadata"]["labels"]]

    def lobbies(image, _):
        return (6, True) if image == BAD else (10_000, False)

    policy = counter(32, maxCapacity=800)
    async with virtual_fleet(lobbies, capacity=8, policy=policy, retire={"oldRevisions": True}) as matches:
        await play(matches, 9)
        await matches.release(BAD, 8)
        await asyncio.sleep(90)
        assert len(closed()) == 3
        await play(matches, 30)
        assert (matches.phase, closed()) == ("Unhealthy", [])


@in_virtual_time
async def test_between_releases_matches_cost_no_request():
    async def requests(*, is_judging):
        async with virtual_fleet(lambda *_: (58, False), start=False, mode="Advise", replicas=8) as matches:
            cluster = matches.cluster
            if not is_judging:
                cluster.arrange = lambda controllers: controllers.remove(
                    next(one for one in controllers if "fleet_releases" in one.queues)
                )
            await cluster.start()
            await asyncio.sleep(1)
            before = cluster.api.writes + cluster.api.lists.total()
            await matches.play(900, gap=15)  # At each tick as many are in use, so status stays the same.
            assert bool(matches.status.get("outcomes", {}).get("usualSeconds")) == is_judging
            return cluster.api.writes + cluster.api.lists.total() - before

    assert await requests(is_judging=True) <= await requests(is_judging=False)


@in_virtual_time
async def test_the_release_goes_from_status_with_the_fleet():
    async with virtual_fleet(fate()) as matches:
        await fail(matches)
        await asyncio.sleep(LINGER_SECONDS + 1)
        assert matches.cluster.api.side_watches["pods"] == []
        await matches.release("game:2")
        await asyncio.sleep(1)
        assert len(matches.cluster.api.side_watches["pods"]) == 1
        await matches.edit({"spec": {"fleetName": "another"}})
        assert not {"release", "outcomes", "ReleaseHealthy"} & {*matches.status, *condition_types(matches)}
        await asyncio.sleep(LINGER_SECONDS + 1)
        assert matches.cluster.api.side_watches["pods"] == []


@in_virtual_time
async def test_a_template_that_a_webhook_changes_as_it_is_put_back_is_no_new_release():
    async def stamping(path, patch):
        for operation in patch if path.endswith("/fleets/game") else ():
            if operation["path"] == "/spec/template":
                operation["value"] = operation["value"] | {"metadata": {"annotations": {"stamp": "1"}}}
        return await plain(path, patch)

    async with virtual_fleet(fate(), release=ROLL_BACK) as matches:
        plain = matches.cluster.api.patch
        matches.cluster.api.patch = stamping
        await fail(matches)
        await asyncio.sleep(20)
        assert (matches.image, matches.health()) == ("game:1", ("False", "RolledBack"))
        assert matches.status["outcomes"]["new"]["broken"] >= 3
        assert stored_images(matches) == ["game:1"]


@in_virtual_time
async def test_two_advisers_each_warn_once_whatever_restarts_and_edits_follow():
    async with virtual_fleet(fate(), autoscaler(buffer(4), "second", mode="Advise"), mode="Advise", replicas=28) as m:
        await fail(m)
        await m.cluster.start()
        m.cluster.api.edit("fleets", "game", {"metadata": {"labels": {"team": "a"}}, "spec": {"replicas": 20}})
        await asyncio.sleep(20)
        assert m.warnings() == m.warnings("second") == ["ServersBroke"]
        assert (m.phase, m.status["release"]["number"]) == ("Unhealthy", 1)
