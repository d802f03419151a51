"""The night that docs/guide/lobbies.md gives figures for."""

import json
import re
import shlex

import yaml

from tests.support.shared import ROOT


def test_the_pages_night_costs_less_with_its_rules_and_turns_nobody_away(cli, write, monkeypatch):
    monkeypatch.chdir(ROOT)
    page, example = (
        (ROOT / "docs/guide/lobbies.md").read_text(),
        list(yaml.safe_load_all((ROOT / "examples/hub.yaml").read_text())),
    )
    assert yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]) == example[1]
    arguments = [*shlex.split(re.search(r"^fleetscale (simulate .*)", page, re.MULTILINE)[1]), "-o", "json"]
    del example[1]["spec"]["retire"]
    without = [str(write(example)) if each == "examples/hub.yaml" else each for each in arguments]
    ours, plain = (json.loads(cli(*each).stdout)["runs"][0] for each in (arguments, without))
    assert ours["missed"] <= ours["requests"] / 1000
    assert ours["serverHours"] < 0.95 * plain["serverHours"]
