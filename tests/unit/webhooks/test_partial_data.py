"""Replies on partial data. A stand-in answers in the forms of Thanos and VictoriaMetrics."""

import json

import pytest

from autoscaler.callouts.rounds import one_round
from crds.fields.policy import Policy
from tests.support.manifests import prometheus
from webhooks import ScaleRequest
from webhooks.client.callouts import Caller
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http

SEVEN = {"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, "7"]}]}}


@pytest.fixture
def reply_to(responder):
    """Gives the reply that the policies get when the server adds these keys to its answer."""

    async def read_secret(_):
        return {"token": "s3cret"}

    async def reply_to(**keys):
        responder.reply = json.dumps(SEVEN | keys).encode()
        nodes = Policy.model_validate(prometheus("up", responder.url, secretName="login")).nodes
        async with Http(HostRules()) as http:
            request = ScaleRequest("", "game", "ns")
            replies = await one_round(Caller(http, read_secret), request, lambda got: () if got else nodes, {})
        return replies[nodes[0].path]

    return reply_to


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"warnings": ["store eu is down"]}, "store eu is down"), ({"isPartial": True}, "marks its reply as partial")],
)
async def test_a_reply_on_partial_data_keeps_its_value_and_says_why(reply_to, keys, reason):
    reply = await reply_to(**keys)
    assert reply.value == 7
    assert reason in reply.partial


async def test_a_reply_on_whole_data_is_a_plain_number(reply_to):
    assert await reply_to(warnings=[], isPartial=False, infos=["metric might not be a counter"]) == 7


async def test_a_warning_is_cut_short_and_holds_no_secret_or_control_character(reply_to):
    reason = (await reply_to(warnings=["\x1b[2J\nBearer s3cret" + "\0" * 10_000])).partial
    assert reason.isprintable()
    assert "s3cret" not in reason
    assert len(reason) < 300
