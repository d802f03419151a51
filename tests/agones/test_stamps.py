"""What Agones's real allocator makes of stamped requests, in each way of writing one."""

import json

import pytest
from google.protobuf import json_format

from autoscaler.gateway.messages import Message, Reply, Result
from autoscaler.gateway.reading import read, server_name
from autoscaler.gateway.schema import WireRequest
from autoscaler.gateway.stamps import STAMP_SECONDS, lookup, stamped
from tests.support.cluster import eventually, new_space
from tests.support.gateway.sockets import PROTOCOLS, Pair, client_of
from tests.support.manifests import fleet
from tests.support.peer.allocator import real_allocator

GAME = {"matchLabels": {"agones.dev/fleet": "game"}}
MATCH = {"labels": {"match": "7"}}
# The field `scheduling`, which the gateway's schema lacks, with the value Distributed.
DISTRIBUTED = bytes([5 << 3, 1])
SPELLINGS = [
    {},
    {"gameServerSelectors": [GAME], "metadata": MATCH, "scheduling": "Distributed"},
    {"requiredGameServerSelector": GAME, "metaPatch": MATCH},
    {"preferredGameServerSelectors": [GAME], "metadata": MATCH, "metaPatch": {"labels": {"match": "unread"}}},
    {"gameServerSelectors": [GAME], "lists": {"players": {"addValues": ["ann"]}}},
]


@pytest.fixture(scope="module")
async def allocator(agones):
    async with real_allocator(agones, "--allocation-batch-wait-time=50ms") as allocator:
        yield allocator


@pytest.fixture
async def space(agones):
    async with new_space(agones.client) as space:
        yield space


@pytest.fixture(params=PROTOCOLS)
async def allocate(request, allocator, space):
    """Yields a function that returns a server's name, or None on a refusal. With no key, it does not stamp."""
    protocol = request.param

    async def allocate(fields, key=None, rewrite=stamped, now=1000):
        fields = fields | {"namespace": space.name}
        body = json.dumps(fields).encode()
        if protocol == "grpc":
            body = json_format.ParseDict(fields, WireRequest(), ignore_unknown_fields=True).SerializeToString()
            body += DISTRIBUTED if "scheduling" in fields else b""
        message = Message(protocol, "POST", "/", (("idempotency-key", key),), body)
        answer = await ask(rewrite(message, *read(message, b""), now).body if key else body)
        assert answer.code in (0, 8), answer
        return None if answer.code else server_name(Reply(Result.ALLOCATED, body=answer.body, status=answer.status))

    async with client_of(
        protocol, allocator.port, allocator.authority, Pair(*[allocator.client_certificate] * 2)
    ) as ask:
        yield allocate


async def test_a_repeated_request_and_its_lookup_get_the_same_server(allocate, space):
    await space.create(fleet(6, capacity=10))
    await eventually(space.states, {"Ready": 6})
    for number, fields in enumerate(SPELLINGS, 1):
        key = str(number)
        assert await allocate(fields, key, lookup) is None
        name = await allocate(fields, key)
        assert await allocate(fields, key, lookup, now=1015) == await allocate(fields, key, now=1015) == name
        assert len(await space.names("Allocated")) == number
        server = (await space.servers())[name]
        assert server["metadata"]["labels"].get("match") == ("7" if MATCH in fields.values() else None)
        assert (server["status"]["lists"]["players"]["values"] or []) == (["ann"] if "lists" in fields else [])


@pytest.mark.parametrize(
    ("others", "others_key", "later"),
    [({"metadata": MATCH}, "b", 0), ({"metadata": {"labels": {"match": "8"}}}, None, 0), ({}, None, STAMP_SECONDS)],
    ids=["another key", "other labels", "no trace but time"],
)
async def test_a_server_that_went_back_to_ready_and_to_somebody_else_is_not_given_again(
    allocate, space, others, others_key, later
):
    await space.create(fleet(1))
    await eventually(space.states, {"Ready": 1})
    name = await allocate({"metadata": MATCH}, "a")
    await space.set_status(name, state="Ready")
    await eventually(lambda: allocate(others, others_key), name)
    for rewrite in (lookup, stamped):
        assert await allocate({"metadata": MATCH}, "a", rewrite, now=1000 + later) is None
