"""A release's gate on a real Prometheus, which scrapes an error rate for each revision."""

import pytest
from aiohttp import web

from autoscaler.sandbox.prometheus import running_prometheus
from crds.gameserverset import Template
from tests.support.cluster import eventually, steadily
from tests.support.manifests import game_set, template
from tests.support.responder import responding

pytestmark = pytest.mark.usefixtures("controller", "agones_stand_in")
ERROR_RATES = {"game:1": 0.9, "good": 0.02, "bad": 0.021}


def exposition(_):
    rates = {Template.model_validate(template(image)).revision: rate for image, rate in ERROR_RATES.items()}
    return web.Response(text="".join(f'errors{{revision="{each}"}} {rate}\n' for each, rate in rates.items()))


@pytest.fixture(scope="module")
async def url():
    async with responding() as exporter:
        exporter.reply = exposition
        async with running_prometheus([exporter.address]) as url:
            await eventually(lambda: len(exporter.reviews) > 1)
            yield url


async def gated_set(space, url):
    """Returns a function that releases an image, and returns the release once it has reached a phase."""
    gate = {"url": url, "query": 'errors{revision="$revision"}', "above": 0.02}
    await space.create(game_set(4, strategy={"abortOn": {"prometheus": gate}}))
    await eventually(lambda: space.status(game_set(), "readyReplicas"), 4)

    async def stands():
        release = await space.status(game_set(), "release")
        return release["revision"], release["phase"]

    async def release(image, phase):
        await space.patch(game_set(), {"spec": {"template": template(image)}})
        await eventually(stands, (Template.model_validate(template(image)).revision, phase))
        return await space.status(game_set(), "release")

    return release


async def keeps_serving_the_old_revision(space):
    async def stands():
        return await space.reason(game_set(), "Released"), (await space.images())["Ready game:1"] >= 3

    await steadily(stands, ("Paused", True), seconds=0.6)


async def test_each_revision_is_judged_by_its_own_series(space, url):
    release = await gated_set(space, url)
    aborted = await release("bad", "Aborted")
    assert (aborted["abortReason"], "gave 0.021, which is above 0.02" in aborted["message"]) == ("Prometheus", True)
    await eventually(space.images, {"Ready game:1": 4})
    await release("good", "Complete")
    await eventually(space.images, {"Ready good": 4})


async def test_a_revision_with_no_series_is_paused(space, url):
    release = await gated_set(space, url)
    paused = await release("silent", "Paused")
    assert (paused["pausedBy"], "no result" in paused["gateFault"]) == ("Prometheus", True)
    await keeps_serving_the_old_revision(space)
    assert await space.events("ReleasePaused") == [f"{paused['message']} The gate's fault: {paused['gateFault']}."]


async def test_a_prometheus_that_has_stopped_pauses_the_release_until_the_gate_names_one_that_answers(space, url):
    async with running_prometheus() as stopped:
        pass
    release = await gated_set(space, stopped)
    assert (await release("good", "Paused"))["pausedBy"] == "Prometheus"
    await keeps_serving_the_old_revision(space)
    await space.patch(game_set(), {"spec": {"strategy": {"abortOn": {"prometheus": {"url": url}}}}})
    await eventually(space.images, {"Ready good": 4})
