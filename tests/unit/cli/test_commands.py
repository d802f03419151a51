import json
import platform
import subprocess
import sys

import pytest
import yaml

from autoscaler.manifests.definitions import definitions
from tests.support.manifests import autoscaler, buffer, fleet, server, servers

DUMP = [autoscaler(buffer(1)), fleet(3, status={"replicas": 3}), server("lone", node="n0"), *servers(2)]
IDENTITY = {"apiVersion": "fleetscale.dev/v1", "kind": "FleetAutoscaler", "namespace": "default", "name": "scaler"}


def test_what_if_json_has_the_promised_keys(cli):
    result = cli("what-if", "-f", "-", "-o", "json", stdin=json.dumps(DUMP))
    assert (result.exit_code, result.json["sets"]) == (0, [])
    promised = IDENTITY | {
        "currentReplicas": 3,
        "desiredReplicas": 1,
        "limited": False,
        "active": True,
        "appliedPolicy": "Buffer",
        "remove": ["lone", "ready-n1-000"],
        "reasons": ["0 Allocated + a buffer of 1 = 1."],
        "warnings": [],
        "error": None,
    }
    assert {key: result.json["decisions"][0][key] for key in promised} == promised


def test_order_and_validate_json(cli, write):
    (row,) = cli("order", "-f", write(DUMP), "-o", "json").json["orders"]
    assert (row["kind"], row["order"]) == ("Fleet", ["lone", "ready-n1-000", "ready-n1-001"])
    assert list(row["reasons"]) == row["order"]
    result = cli("validate", "-f", path := write([autoscaler(buffer(-1))]), "-o", "json")
    error = {
        "field": "spec.policy.buffer.bufferSize",
        "message": "bufferSize can't be negative",
        "file": path,
        "line": 10,
    }
    assert result.json == {"results": [IDENTITY | {"valid": False, "errors": [error], "warnings": []}]}
    assert result.exit_code == 1


def test_set_shows_before_and_after(cli, write):
    lines = cli("what-if", "-f", write(DUMP), "--set", "policy.buffer.bufferSize=3").stdout.splitlines()
    assert lines[0].split()[-2:] == ["BEFORE", "AFTER"]
    assert lines[1].endswith("3        1 (-2)  3 (no change)")
    assert "  Frees    n0" in lines


def test_a_name_picks_one_and_a_bad_object_hides_no_other(cli, write):
    path = write([autoscaler(buffer(-1), "bad"), *DUMP])
    both = cli("what-if", "-f", path, "-o", "json")
    assert both.exit_code == 1
    assert [(row["desiredReplicas"], bool(row["error"])) for row in both.json["decisions"]] == [(3, True), (1, False)]
    assert cli("what-if", "scaler", "-f", path).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--set", "policy"], "--set takes PATH=VALUE"),
        (["--set", "minReplicas="], "set it to null"),
        (["--set", "minReplicas=[1"], "not valid YAML"),
        (["--count", "players=-1"], "not negative"),
        (["scalre"], "did you mean scaler?"),
    ],
)
def test_bad_arguments_are_exit_2(cli, write, arguments, says):
    result = cli("what-if", "-f", write(DUMP), *arguments)
    assert (result.exit_code, says in result.stderr) == (2, True)


@pytest.mark.parametrize("command", ["what-if", "order", "validate"])
def test_a_missing_file_is_exit_2_alone_and_exit_1_beside_a_good_one(cli, write, command):
    alone = cli(command, "-f", "nowhere.yaml", "-o", "json")
    assert (alone.exit_code, alone.stderr) == (2, "error: nowhere.yaml: can't be read: No such file or directory\n")
    beside = cli(command, "-f", "nowhere.yaml", "-f", write(DUMP))
    assert (beside.exit_code, "default/" in beside.stdout, "nowhere.yaml" in beside.output) == (1, True, True)


@pytest.mark.parametrize("command", ["what-if", "order", "validate"])
def test_text_from_manifests_cannot_control_the_terminal(cli, write, command):
    name = "[red]x\x1b]0;title\x07\nforged"
    output = cli(command, "-f", write([*DUMP, server(name, node=name), autoscaler(buffer(1), name)])).output
    assert r"[red]x\x1b]0;title\x07\nforged" in output
    assert "\x1b" not in output


def test_crds_prints_them_all(cli):
    by_name = sorted(definitions(), key=lambda each: each["metadata"]["name"])
    assert list(yaml.safe_load_all(cli("crds").stdout)) == by_name


def test_run_refuses_a_bad_address(cli):
    result = cli("run", "--listen", "8080")
    assert (result.exit_code, "is not HOST:PORT" in result.stderr) == (2, True)


def test_what_if_on_files_loads_no_cluster_library(write):
    command = [sys.executable, "-X", "importtime", "-m", "autoscaler", "what-if", "-f", write(DUMP)]
    imported = {
        line.split()[-1]
        for line in subprocess.check_output(command, stderr=subprocess.STDOUT, text=True).splitlines()
        if line
    }
    assert "pydantic" in imported
    assert not imported & {"kubernetes", "aiohttp", "apscheduler", "rich"}


def test_the_demo_shows_a_what_if_where_there_are_no_binaries(cli, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = cli("demo")
    assert result.exit_code == 0
    assert "can't run here" in result.stdout
    assert "12 Allocated + a buffer of 6 = 18." in result.stdout
