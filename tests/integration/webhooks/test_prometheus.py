"""A real Prometheus that asks for a password and scrapes a small exporter."""

import base64
from fractions import Fraction

import pytest
from aiohttp import web

from autoscaler.sandbox.prometheus import running_prometheus
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, every, fleet, prometheus
from tests.support.responder import responding
from webhooks.client.errors import CalloutError

LOGIN = {"username": "scaler", "password": "hunter2-test"}
BCRYPT = "$2b$04$Ps5W3m7qgeK9qOSWBxYx0uBnDsM/rbEsldB/5C1b/1h3kslHIeP0y"


@pytest.fixture(scope="module")
async def url():
    async with responding() as exporter:
        exporter.reply = lambda _: web.Response(text='queued{mode="duel"} 30\nqueued{mode="team"} 11\n')
        async with running_prometheus([exporter.address], {"scaler": BCRYPT}, ":".join(LOGIN.values())) as url:
            await eventually(lambda: len(exporter.reviews) > 1)
            yield url


@pytest.fixture
def query(ask, url):
    ask.secrets["login"] = LOGIN
    return lambda text: ask(prometheus(text, url, secretName="login"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sum(queued)", 41),
        ('queued{mode=~"du.*|&#%+"}', 30),
        ("scalar(sum(queued)) / 10", Fraction("4.1")),
        ("absent_one or vector(0)", 0),
    ],
)
async def test_one_number(query, text, value):
    assert await query(text) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("absent_one", "no result"),
        ("queued", "2 series"),
        ("vector(0) / 0", "gives nan"),
        ("vector(1) / 0", "gives inf"),
        ("-sum(queued)", "gives -41"),
        ('queued{mode="duel"}[1m]', "a range"),
        ('"text"', "not that of a Prometheus query for a number"),
        ("sum(", "the query was refused: .*parse error"),
    ],
)
async def test_anything_else_is_an_error_and_never_zero(query, text, cause):
    with pytest.raises(CalloutError, match=cause):
        await query(text)


async def test_case_33_the_controller_follows_a_query_with_no_dead_band_kubernetes_116984(plane, space, url, tmp_path):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login"},
        "stringData": LOGIN | {"password": "wrong-one"},
    }
    scaler = autoscaler(prometheus("sum(queued)", url, secretName="login"), sync=every(1))
    await space.create(secret, fleet(10), scaler)

    async def says(text):
        return text in (await space.status(scaler, "reason") or "")

    values = {"watchNamespace": space.name, "callouts": {"secrets": ["login"]}}
    async with installed_controller(plane, tmp_path / "log", **values) as controller:
        await eventually(lambda: says("needs the label fleetscale.dev/credentials"))
        await space.patch(secret, {"metadata": {"labels": {"fleetscale.dev/credentials": "true"}}})
        await eventually(lambda: says("HTTP 401"))
        told = str(await space.status(scaler))
        assert await space.replicas() == 10
        await space.patch(secret, {"stringData": LOGIN})
        await eventually(space.replicas, 11)
    told += controller.log.read_text() + str(await space.events("PolicyFailed"))
    for password in ("wrong-one", LOGIN["password"]):
        assert password not in told
        assert base64.b64encode(f"scaler:{password}".encode()).decode() not in told
