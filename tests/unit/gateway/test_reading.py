"""What the gateway reads of a request, in each spelling that the allocator accepts."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autoscaler.gateway.messages import Message
from autoscaler.gateway.reading import read
from autoscaler.gateway.request import Action, CounterFilter, Expression, ListFilter, Request, Selector
from tests.support.gateway.requests import FULL_JSON, FULL_REQUEST
from tests.support.gateway.sockets import PROTOCOLS, entry, field, request_for


def reading(body, protocol="rest", client=b""):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return read(Message(protocol, "POST", "/", (), data), client)


def only(**fields):
    return Request("", (Selector(**fields),))


def test_every_field_that_decides_on_a_server_is_read():
    assert reading(FULL_JSON).request == FULL_REQUEST


def test_both_protocols_give_the_same_request():
    expected = Request("games", (Selector(labels=(("agones.dev/fleet", "duel"),)),))
    assert [reading(request_for(protocol), protocol).request for protocol in PROTOCOLS] == [expected] * 2


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"gameServerState": "ALLOCATED"}, only(allocated=True)),
        ({"gameServerState": 1}, only(allocated=True)),
        ({"gameServerState": "Allocated"}, only()),
        ({"gameServerState": 7, "matchLabels": None, "new": [1]}, only()),
        ({"match_labels": {"a": "b"}}, only()),
        ({"matchExpressions": [{"key": "a", "operator": 3}]}, only(expressions=(Expression("a", "DoesNotExist"),))),
        ({"matchExpressions": [{"key": "a", "operator": 9}]}, only(expressions=(Expression("a", "In"),))),
        ({"counters": {"a": {"minCount": "4", "maxCount": 5.0}}}, only(counters=(CounterFilter("a", 4, 5),))),
        ({"lists": {"a": {"minAvailable": "1e1"}}}, only(lists=(ListFilter("a", min_available=10),))),
    ],
)
def test_json_spellings(selector, expected):
    assert reading({"gameServerSelectors": [selector]}).request == expected


def test_an_empty_body_is_an_empty_request_and_what_follows_the_object_is_ignored():
    assert reading(b" \n").request == reading(b" {} and more").request == Request("")


def test_the_deprecated_selectors_count_only_without_the_new_ones():
    old = {
        "preferredGameServerSelectors": [{"matchLabels": {"a": "1"}}],
        "requiredGameServerSelector": {"matchLabels": {"a": "2"}},
    }
    assert [selector.labels for selector in reading(old).request.selectors] == [(("a", "1"),), (("a", "2"),)]
    assert reading({**old, "gameServerSelectors": [{}]}).request == only()


def test_a_decrement_adds_a_negative_number():
    change = {"counters": {"a": {"action": "Decrement", "amount": "2"}}}
    assert reading(change).request.counters == (Action("a", -2),)


def test_a_retry_has_the_same_key_though_its_maps_are_in_another_order():
    first, second = entry(1, "a", "1"), entry(1, "b", "2")
    for number in (6, 7, 8):
        keys = {reading(field(number, *pair), "grpc").key for pair in ((first, second), (second, first))}
        assert len(keys) == 1
    assert reading(b'{"metadata":{"a":1,"b":2},"c":1}').key == reading(b'{"c": 1, "metadata": {"b":2, "a":1}}').key


def test_any_difference_gives_another_key_even_in_a_field_that_we_do_not_know():
    readings = [
        *(reading(body) for body in ({}, {"new": 1}, {"metadata": {"a": 1}}, {"metaPatch": {"a": 1}})),
        *(reading(body, "grpc") for body in (b"", field(14, "new"), field(7, entry(1, "a", "1")))),
        reading({}, client=b"another"),
    ]
    assert len({item.key for item in readings}) == len(readings)


@pytest.mark.parametrize("body", [b"[]", b"null", b"{", b"\xff", b'{"namespace": 1}', b"[" * 100_000], ids=len)
def test_what_is_no_request_is_unreadable(body):
    assert reading(body) is None


_KEYS = st.sampled_from(["gameServerSelectors", "counters", "lists", "amount", "matchLabels", "gameServerState", "a"])
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
_JUNK = st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2))


@settings(max_examples=60)
@given(st.dictionaries(_KEYS, _JUNK, max_size=2), st.binary(max_size=20))
def test_junk_is_read_or_not_but_never_raises(fields, data):
    for result in (reading(fields), reading(data, "grpc")):
        assert result is None or result.request.selectors
