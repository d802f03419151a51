"""Long runs of the simulator: the reference figures, and whole searches by `tune`."""

import json

import pytest
import yaml

from autoscaler.traces.csv_trace import read_csv
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    buffer,
    set_autoscaler,
)
from tests.support.shared import SHARED
from tests.virtual.simulation.test_simulate import EXAMPLE, HOUR, runs


def test_tune_prints_the_cheapest_as_a_manifest_and_checks_it(cli, write):
    path = write([autoscaler(buffer(1), api_version=AGONES_KIND, namespace="games")])
    result = cli("tune", "-f", path, *EXAMPLE, "--target", "99%", "-o", "json")
    tuning = result.json
    hours = [each["tuned"]["serverHours"] for each in (*tuning["candidates"][:1], *tuning["nines"])]
    assert (result.exit_code, hours == sorted(hours)) == (0 if tuning["holds"] else 1, True)
    assert [each["targetSuccess"] for each in tuning["nines"]] == ["99.9%", "99.99%"]
    assert all(each["tuned"]["missed"] <= each["tuned"]["requests"] / 100 for each in tuning["candidates"])
    assert tuning["holds"] == (tuning["check"]["missed"] <= tuning["check"]["requests"] / 100)
    assert tuning["manifest"]["metadata"] == {"name": "scaler", "namespace": "games"}
    assert "Adaptive" not in json.dumps(tuning)  # Agones could not run it.


def test_tunes_whole_output_can_be_applied(cli, write):
    text = cli("tune", *EXAMPLE[:4], "--last", "8h", "--price", "1").stdout
    assert "Adaptive, aiming at" in text
    assert yaml.safe_load(text)["kind"] == "FleetAutoscaler"
    assert cli("validate", "-f", write(text)).exit_code == 0


def test_the_reference_figures_for_agones_and_adaptives_saving():
    if not (path := SHARED / "traces/runescape.csv").exists():
        pytest.skip("needs ../shared/traces")
    scalers = [
        autoscaler(buffer(40), "integer", api_version=AGONES_KIND),
        autoscaler(buffer("10%", minReplicas=5), "percent", api_version=AGONES_KIND),
        set_autoscaler(adaptive()),
    ]
    integer, percent, ours = runs(read_csv(str(path)), *scalers, last_seconds=72 * HOUR, peak_servers=500)
    assert [integer.idle_server_hours, percent.idle_server_hours] == pytest.approx([1539, 1604], rel=0.05)
    assert ours.idle_server_hours <= 0.75 * 1539
    assert ours.missed <= ours.requests / 1000
