"""The history routes of a real controller: what they refuse, and what they keep to themselves."""

import asyncio
import base64
import os

import aiohttp
import pytest
from aiohttp import web

from autoscaler.history.answers import ROOT
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import (
    autoscaler,
    buffer,
    chain,
    every,
    fleet,
    largest,
    prometheus,
    template,
    wasm,
    webhook,
)

PARTS = ("", "/story", "/timeline", "/demand")


@pytest.fixture(scope="module")
async def served(plane, client, tmp_path_factory):
    log = tmp_path_factory.mktemp("routes") / "log"
    async with (
        new_space(client) as space,
        installed_controller(
            plane, log, watchNamespace=space.name, callouts={"secrets": ["hush-secret"]}
        ) as controller,
        aiohttp.ClientSession(controller.history_url) as session,
    ):
        await space.create(fleet(0), autoscaler(buffer(1)))
        await eventually(space.replicas, 1)
        yield space, session
    assert "Traceback" not in log.read_text()


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("story?seconds=soon", "seconds must be a number"),
        ("story?seconds=", "seconds must be a number"),
        ("story?seconds=-1", "seconds must be a number"),
        ("story?end=nan", "end must be a number"),
        ("demand?start=1e999", "start must be a number"),
        ("story?seconds=0", "the range must be above 0"),
        ("timeline?start=0&end=5e-324", "the range must be above 0"),
        ("demand?start=20&end=10", "the range must be above 0"),
        ("demand?seconds=1296001", "at most 1296000 s"),
        ("story?start=1&seconds=1", "not both"),
        ("story?since=12h", "the parameters of this route are start, end, seconds"),
        ("story?leader=no", "leader must be true"),
        *((f"timeline?points={each}", "from 1 to 720") for each in ("0", "721", "1.5", "many", "9" * 5000)),
    ],
    ids=lambda each: each[:30],
)
async def test_a_bad_parameter_is_refused_by_name(served, query, words):
    space, session = served
    response = await session.get(f"{ROOT}/{space.name}/scaler/{query}")
    assert (response.status, words in (await response.json())["message"]) == (400, True)


@pytest.mark.parametrize("part", PARTS)
async def test_they_only_read_and_know_only_real_names(served, part):
    space, session = served
    for method in ("POST", "PUT", "PATCH", "DELETE"):
        assert (await session.request(method, f"{ROOT}/{space.name}/scaler{part}")).status == 405
    for name in ("nobody", "it's", "%00", "%ff", "é" * 300):
        assert (await session.get(f"{ROOT}/{space.name}/{name}{part}")).status == 404
    for edge in ("?start=0&end=1", "?end=253402300799") if part else ():
        assert (await session.get(f"{ROOT}/{space.name}/scaler{part}{edge}")).status in (200, 400)


async def test_no_template_secret_or_callout_address_is_given_away(served, responder):
    """Each callout works, and then fails with an answer that quotes its request. Port 1 never answers."""
    space, session = served
    url, dead, is_failing = f"{responder.url}/hush-path?key=hush-key", "http://127.0.0.1:1/hush-path", False

    def reply(request):
        if is_failing:
            return web.Response(status=500, text=f"hush-reply: {request.url} {dict(request.headers)}")
        result = {"resultType": "scalar", "result": [0, "5"]}
        is_query = "query" in request.path
        return web.json_response({"status": "success", "data": result, "warnings": ["hush"]}) if is_query else 5

    responder.reply = reply
    labels = {"fleetscale.dev/credentials": "true"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hush-secret", "labels": labels}}
    await space.create(secret | {"data": {"token": base64.b64encode(b"hush-token").decode()}})
    asking = {"targetPerServer": 1, "maxReplicas": 9, "secretName": "hush-secret"}
    asking["headers"] = [{"name": "X-Scope-OrgID", "value": "hush-tenant"}]
    query = prometheus("hush_query", f"http://{responder.address}/hush-path", **asking)
    policies = {
        "hook": webhook(url),
        "query": query,
        "dead": prometheus("hush_query", dead, **asking),
        "plugin": wasm(dead),
        "chain": chain(a=webhook(url), b=query, c=webhook(dead), last=buffer(1)),
        "max": largest(a=webhook(dead), b=query, last=buffer(1)),
    }
    scalers = [autoscaler(policy, name, fleetName=name, sync=every(1)) for name, policy in policies.items()]
    await space.create(*(fleet(7, name, template=template("hush-image")) for name in policies), *scalers)

    async def everything():
        paths = [ROOT, *(f"{ROOT}/{space.name}/{name}{part}" for name in policies for part in PARTS)]
        return "".join([await (await session.get(path, raise_for_status=True)).text() for path in paths])

    async def shows(words):
        text = await everything()
        assert not [each for each in ("hush", "127.0.0.1", "Bearer") if each in text], text
        return words in text

    await eventually(lambda: shows("answers 5"))
    await eventually(lambda: shows("The query gives 5"))
    await space.patch(fleet(name="chain"), {"spec": {"template": template("hush-image:2")}})
    is_failing = True
    await eventually(lambda: shows("Held at 7, because Webhook"))
    await eventually(lambda: space.reason(scalers[1]), "PolicyFailed")
    await eventually(lambda: shows("The template changed"))
    assert "127.0.0.1" in str(await space.status(scalers[2])), "status does have what is looked for"


async def test_the_routes_can_be_turned_off(plane, space, cli, tmp_path):
    await space.create(fleet(0), autoscaler(buffer(1)))
    values = {"watchNamespace": space.name, "history": {"serve": False}}
    async with installed_controller(plane, tmp_path / "log", **values) as controller:
        result = await asyncio.to_thread(
            cli, "status", "--controller", controller.history_url, "--kubeconfig", os.devnull
        )
    assert (result.exit_code, "--no-serve-history" in result.stderr) == (2, True)
