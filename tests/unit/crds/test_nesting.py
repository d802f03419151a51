"""In a dry run, an object that nests too deeply is reported and hides no other."""

import json

import pytest

from autoscaler import load_files, load_objects, validate, what_if
from crds.parsing.nesting import cut_deep_parts
from tests.support.manifests import autoscaler, buffer, fleet, game_set, server

TOO_DEEP = "nesting is deeper than the limit of 100 levels"


def errors(inventory):
    return [error for row in validate(inventory).results for error in row.errors]


@pytest.mark.parametrize("levels", [200, 1100, 10_000])
def test_a_deep_object_in_a_json_dump_is_reported_at_its_line(write, levels):
    deep = {"extra": "DEEP"}
    items = [server("a", "Allocated") | deep, game_set(1, "deep") | deep, autoscaler(buffer(2)), fleet(1)]
    text = '{"kind": "List", "items": [\n' + ",\n".join(map(json.dumps, items)) + "]}"
    inventory = load_files(write(text.replace('"DEEP"', "[\n" * levels + "]" * levels), "dump.json"))
    assert [(each.message, each.line) for each in errors(inventory)] == [(TOO_DEEP, 3 + levels)]
    assert what_if(inventory).decisions[0].desired_replicas == 3


def test_a_deep_or_circular_dict_is_reported():
    deep, circular = game_set(1, "deep"), game_set(1, "circular")
    for _ in range(2000):
        deep["spec"]["template"]["spec"] = {"extra": deep["spec"]["template"]["spec"]}
    circular["spec"]["template"]["spec"]["extra"] = [circular, circular]
    inventory = load_objects([autoscaler(buffer(2)), deep, circular])
    assert list(map(str, errors(inventory))) == [f"object 2: {TOO_DEEP}", f"object 3: {TOO_DEEP}"]


def test_a_cut_passes_over_brackets_and_quotes_in_text():
    texts = ["[" * 300, '\\"' + "{" * 300, "]}\\", '"']
    written = json.dumps(texts)
    data = f'{{"before": {written}, "deep": {"[" * 2000}{written}{"]" * 2000}, "after": {written}}}'
    found = json.loads(cut_deep_parts(data.encode()))
    assert (found["before"], found["after"]) == (texts, texts)
