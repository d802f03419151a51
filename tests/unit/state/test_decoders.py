"""A decoder never raises, and parses an autoscaler's spec only when that has changed."""

import gc
import json
import weakref
from dataclasses import replace

import msgspec
import pytest

from autoscaler.platforms.agones import AGONES_SERVERS
from autoscaler.platforms.registry import OUR_SET, PLATFORMS, SERVER_KINDS
from autoscaler.state import records
from autoscaler.state.node_records import decode_node
from policies.servers import UNREADABLE
from tests.support.manifests import autoscaler, buffer, chain, game_set, node, schedule, server

# The limit of 100, the depths at which Python's recursion ends, and the API server's own limit.
DEPTHS = (101, 400, *range(900, 1001, 10), 9990)


def stored(manifest, levels=1, **metadata):
    """Return the object as a watch brings it, with the text "DEEP" replaced by nested lists."""
    metadata = {"namespace": "ns", "uid": "u", "generation": 3, "resourceVersion": "7"} | metadata
    text = json.dumps(manifest | {"metadata": manifest["metadata"] | metadata})
    return msgspec.Raw(text.replace('"DEEP"', "[" * levels + "]" * levels))


def fail(*_):
    raise ZeroDivisionError("unforeseen")


@pytest.mark.parametrize(
    ("decode", "manifest"),
    [
        (records.decode_server, server("a")),
        (records.decode_autoscaler, autoscaler(buffer(1))),
        (records.decode_agones_autoscaler, autoscaler(buffer(1))),
        (decode_node, node("a", unschedulable=True)),
        (records.decode_key, node("a")),
    ],
)
def test_depth_in_a_part_that_is_not_read_changes_nothing(decode, manifest):
    for levels in DEPTHS:
        assert decode(stored(manifest, levels, managedFields=[{"fieldsV1": {"a": "DEEP"}}])) == decode(stored(manifest))


@pytest.mark.parametrize("levels", DEPTHS)
def test_every_decoder_survives_depth_in_a_part_that_is_read(levels):
    marks = {"annotations": {"lists.fleetscale.dev/a": "DEEP"}}
    spec = {"replicas": 1, "template": {"metadata": marks, "spec": {}}, "reserveGameServerIds": ["DEEP"]}
    raw = stored({"metadata": {"name": "a"} | marks, "spec": spec, "status": {"state": "DEEP"}}, levels)
    results = [
        *(records.decode_target(platform, raw) for platform in PLATFORMS.values()),
        *(records.decode_server(raw, kind) for kind in SERVER_KINDS),
        records.decode_child_set(raw),
        records.decode_autoscaler(raw),
        records.decode_agones_autoscaler(raw),
    ]
    assert {(each.key, each.version) for each in results} == {(("ns", "a"), "7")}


def test_a_set_may_nest_100_levels_and_no_more():
    manifest = game_set(1)
    manifest["spec"]["template"]["spec"]["extra"] = "DEEP"
    assert records.decode_target(OUR_SET, stored(manifest, 96)).record.target
    errors = {records.decode_target(OUR_SET, stored(manifest, levels)).record.error for levels in (97, *DEPTHS)}
    assert errors == {"spec.template: nesting is deeper than the limit of 100 levels"}


def test_a_server_whose_reader_fails_counts_as_in_use():
    record = records.decode_server(stored(server("a")), replace(AGONES_SERVERS, read=fail)).record
    assert (record.state, record.owner.name, record.pinned) == (UNREADABLE, "game", True)


def test_a_target_whose_reader_fails_says_why_and_keeps_its_status():
    raw = stored(game_set(1, status={"release": {"number": 4}}))
    record = records.decode_target(replace(OUR_SET, read=fail), raw).record
    assert (record.target, record.error) == (None, "can't be read: ZeroDivisionError: unforeseen")
    assert record.status == {"release": {"number": 4}}


def test_an_autoscaler_whose_reader_fails_says_why(monkeypatch):
    monkeypatch.setattr(records, "claim_of", fail)
    record = records.decode_autoscaler(stored(autoscaler(buffer(1)))).record
    assert (record.model, record.generation, record.error) == (None, 3, "can't be read: ZeroDivisionError: unforeseen")


def test_an_unchanged_spec_is_not_parsed_again_but_its_annotations_and_status_are_read():
    manifest = autoscaler(buffer(1))
    first = records.decode_autoscaler(stored(manifest)).record
    raw = stored(manifest | {"status": {"asleep": True}}, annotations={"fleetscale.dev/paused": "scale-up"})
    for again in (records.decode_autoscaler(raw).record, records.autoscaler_record(msgspec.json.decode(raw))):
        assert again.model.spec is first.model.spec
        assert (again.paused, again.model.paused_directions) == (("scale-up",), ("scale-up",))
        assert (again.model.was_asleep, first.model.was_asleep) == (True, False)


def test_another_spec_is_parsed_even_under_the_same_generation():
    found = [records.decode_autoscaler(stored(autoscaler(buffer(size)))).record for size in (1, 2)]
    assert [each.model.spec.policy.buffer.buffer_size for each in found] == [1, 2]


def test_a_parsed_spec_goes_with_its_last_record():
    spec = weakref.ref(records.decode_autoscaler(stored(autoscaler(buffer(77)))).record.model.spec)
    gc.collect()
    assert spec() is None


def test_only_the_first_ten_errors_go_into_a_status():
    policy = chain(**{f"e{index}": schedule(buffer(1), "never", "1h") for index in range(64)})
    record = records.decode_autoscaler(stored(autoscaler(policy))).record
    assert (record.error.count("startCron"), record.error.endswith("; and 54 more")) == (10, True)
    assert (record.model, record.target.name) == (None, "game")
