"""A stamp adds to a request, and changes nothing that was in it. tests/agones has what the allocator makes of it."""

import json

import pytest

from autoscaler.gateway.messages import Message
from autoscaler.gateway.reading import read
from autoscaler.gateway.schema import WireRequest
from autoscaler.gateway.stamps import LABEL_PREFIX, lookup, stamped
from tests.support.gateway.requests import FULL_JSON
from tests.support.gateway.sockets import field, request_for


def rewritten(body, protocol="rest", rewrite=stamped):
    message = Message(protocol, "POST", "/", (), body)
    return rewrite(message, *read(message, b""), 1000).body


def test_json_keeps_all_its_fields_even_those_that_we_do_not_know():
    sent = FULL_JSON | {"counters": {}, "new": [2**63 - 1, "é"], "metadata": {"labels": {"a": "b"}, "new": 1}}
    fields = json.loads(rewritten(json.dumps(sent).encode()))
    del fields["gameServerSelectors"][0]
    for number in range(4):
        del fields["metadata"]["labels"][f"{LABEL_PREFIX}{number}"]
    assert fields == sent


def test_protobuf_keeps_all_its_fields_even_those_that_we_do_not_know():
    sent = request_for("grpc", "a") + field(9, "priority") + field(8, field(3, "players"))
    wire = WireRequest.FromString(rewritten(sent, "grpc"))
    del wire.gameServerSelectors[0]
    wire.metadata.labels.clear()
    assert wire == WireRequest.FromString(sent)


@pytest.mark.parametrize("rewrite", [stamped, lookup])
@pytest.mark.parametrize("body", [b'{"metadata": 0}', b'{"metaPatch": []}', b'{"metadata": {"labels": "a"}}'])
def test_malformed_metadata_is_not_mended(body, rewrite):
    with pytest.raises(ValueError, match="not an object"):
        rewritten(body, rewrite=rewrite)
