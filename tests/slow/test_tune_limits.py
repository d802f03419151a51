"""`tune` keeps what the user has written, and says when that decides the result."""

import yaml

from autoscaler import load_objects
from autoscaler.simulation.simulate import Scenario
from autoscaler.simulation.tune import tune
from autoscaler.traces.trace import Trace
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, schedule

HOUR = 3600
WAVES = Trace([each * 3 * HOUR for each in range(7)], [5, 40, 5, 40, 5, 35, 5])
QUICK = Scenario(best_buffer=False)


def tuned(scaler, target="99%"):
    return tune(load_objects([scaler]), WAVES, QUICK, target_success=target)


def test_the_limits_stay_and_todays_policy_is_shown():
    tuning = tuned(autoscaler(buffer(1, minReplicas=25, maxReplicas=90), api_version=AGONES_KIND))
    limits = tuning.manifest["spec"]["policy"]["buffer"]
    assert (limits["minReplicas"], limits["maxReplicas"]) == (25, 90)
    assert "The minimum of 25 servers binds" in tuning.warnings[0]
    assert tuning.today.missed > tuning.candidates[0].tuned.missed
    assert tuning.candidates[0].tuned.saving.share < 0


def test_a_schedule_stays_beside_the_policy_that_is_tuned():
    evening = {"id": "evening"} | schedule(buffer(30), cron="0 18 * * *", duration="2h")
    tuning = tuned(autoscaler({"type": "Max", "max": [evening, {"id": "usual"} | buffer(1)]}))
    kept, usual = tuning.manifest["spec"]["policy"]["max"]
    assert (kept, usual["id"], usual == {"id": "usual"} | buffer(1)) == (evening, "usual", False)


def test_a_maximum_that_no_setting_gets_past_is_named():
    tuning = tuned(autoscaler(buffer(5, maxReplicas=42)), "99.9%")
    assert (tuning.manifest, "The maximum of 42 servers binds" in " ".join(tuning.warnings)) == (None, True)


def test_no_further_nine_repeats_a_setting():
    tuning = tuned(autoscaler(buffer(5), api_version=AGONES_KIND), "99.9%")
    settings = [each.summary for each in (tuning.candidates[0], *tuning.nines)]
    assert len(set(settings)) == len(settings)


def test_a_setting_that_misses_on_the_rest_of_the_trace_is_exit_1(cli, tmp_path):
    rows = (f"2026-03-01 {hour:02}:00,{10 if hour < 8 else 300}" for hour in range(11))
    (path := tmp_path / "launch.csv").write_text("\n".join(rows))
    result = cli("tune", "--trace", path, "--no-best-buffer")
    assert (result.exit_code, "MISSES the target" in result.stdout) == (1, True)
    assert yaml.safe_load(result.stdout)["kind"] == "FleetAutoscaler"
