"""`fleetscale hold` on a real API server."""

import asyncio
import json
import time
from functools import partial

import pytest

from crds.conditions import from_timestamp
from tests.support.cluster import eventually
from tests.support.holds import HOLD, held
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, counter, fleet, webhook

HOUR = ("--for", "1h")


@pytest.fixture
def run(cli, plane, space):
    def run(*arguments):
        return asyncio.to_thread(cli, "hold", *arguments, "-n", space.name, "--kubeconfig", plane.kubeconfig)

    return run


@pytest.fixture
def no_wait(monkeypatch):
    monkeypatch.setattr("autoscaler.operations.hold._CONFIRM_SECONDS", 0.0)


async def written(space, scaler):
    return (await space.get(scaler))["metadata"].get("annotations", {}).get(HOLD)


async def test_a_hold_survives_a_forced_apply_a_replace_and_a_restart(
    run, plane, space, kubectl, write, tmp_path, monkeypatch
):
    monkeypatch.setattr("autoscaler.operations.hold._CONFIRM_SECONDS", 30.0)
    controller = partial(installed_controller, plane, tmp_path / "log", watchNamespace=space.name)
    await space.create(fleet(2), scaler := autoscaler(buffer(2)))

    async def sync(size, *command):
        """Stores another buffer, and returns the Fleet's size once the controller has decided on that."""
        assert (await kubectl(*command, "-f", write([autoscaler(buffer(size))]))).returncode == 0
        await eventually(partial(space.status, scaler, "unclampedReplicas"), size)
        return await space.replicas()

    async with controller():
        result = await run("scaler", "--min", 9, *HOUR, "--reason", "launch")
        stored = await space.status(scaler, "hold")
        assert (result.exit_code, result.stderr, stored["min"], stored["reason"]) == (0, "", 9, "launch")
        assert result.stdout == f"Holding {space.name}/scaler at 9 servers or more until {stored['until']}.\n"
        await eventually(space.replicas, 9)
        assert await sync(3, "apply", "--server-side", "--force-conflicts") == 9
        assert await written(space, scaler)
        assert await sync(4, "replace") == 9
        assert await written(space, scaler) is None
    async with controller():
        assert await sync(5, "replace") == 9
        result = await run("scaler", "--release")
        assert (result.stdout.startswith("Released the hold of 9"), result.stderr) == (True, "")
        assert await space.status(scaler, "hold") is None
        await eventually(space.replicas, 5)
        await eventually(partial(space.event_count, "HoldEnded"), 1)


@pytest.mark.usefixtures("no_wait")
async def test_it_writes_one_annotation_under_its_own_manager_and_says_that_nobody_confirmed(run, space):
    await space.create(scaler := autoscaler(buffer(2)))
    before = time.time()
    result = await run(f"{space.name}/scaler", "--min", 9, *HOUR)
    metadata = (await space.get(scaler))["metadata"]
    (ours,) = (each["fieldsV1"] for each in metadata["managedFields"] if each["manager"] == "fleetscale-hold")
    assert (ours, metadata["generation"]) == ({"f:metadata": {"f:annotations": {".": {}, f"f:{HOLD}": {}}}}, 1)
    assert before <= from_timestamp(json.loads(metadata["annotations"][HOLD])["until"]) - 3600 <= time.time() + 1
    assert (result.exit_code, "no controller has confirmed the hold" in result.stderr) == (0, True)


@pytest.mark.usefixtures("no_wait")
@pytest.mark.parametrize(
    ("scaler", "setting"),
    [
        (autoscaler(buffer(2), maxReplicas=8), "spec.maxReplicas 8"),
        (autoscaler(counter(5, maxCapacity=85)), "maxCapacity 85"),
    ],
)
async def test_above_the_maximum_it_needs_force(run, space, scaler, setting):
    await space.create(fleet(2, capacity=10), scaler)
    refused = await run("scaler", "--min", 9, *HOUR)
    assert (refused.exit_code, await written(space, scaler)) == (1, None)
    assert all(each in refused.stderr for each in ("maximum of 8", setting, "--force"))
    assert (await run("scaler", "--min", 8, *HOUR)).exit_code == 0
    assert "replaces the hold of 8" in (await run("scaler", "--min", 9, *HOUR, "--force")).stdout
    assert json.loads(await written(space, scaler))["forced"] is True


@pytest.mark.usefixtures("no_wait")
@pytest.mark.parametrize(
    ("objects", "said"),
    [
        ([held(autoscaler(buffer(2)), None, **{"fleetscale.dev/paused": "scale-up"})], "scale-up is paused"),
        ([autoscaler(buffer(2), mode="Advise"), autoscaler(buffer(2), api_version=AGONES_KIND)], "has no effect"),
        ([autoscaler(buffer(2), mode="Advise"), autoscaler(webhook(), api_version=AGONES_KIND)], "only while Agones's"),
    ],
)
async def test_it_says_what_keeps_the_hold_from_acting(run, space, objects, said):
    await space.create(*objects)
    assert said in (await run("scaler", "--min", 9, *HOUR)).stderr


@pytest.mark.usefixtures("no_wait")
@pytest.mark.parametrize(("reason", "warns"), [("Yielding", True), ("TargetNotFound", True), ("PolicyFailed", False)])
async def test_it_says_that_the_autoscaler_is_blocked(run, space, reason, warns):
    await space.create(scaler := autoscaler(buffer(2)))
    conditions = [{"type": "AbleToScale", "status": "False", "reason": reason}]
    await space.patch(scaler, {"status": {"conditions": conditions}}, "status")
    assert (
        f"no effect while the autoscaler reports {reason}" in (await run("scaler", "--min", 9, *HOUR)).stderr
    ) == warns


@pytest.mark.usefixtures("no_wait")
@pytest.mark.parametrize("since", ["2999-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
async def test_a_release_ends_a_hold_from_a_clock_that_is_ahead(run, space, since):
    await space.create(scaler := autoscaler(buffer(2)))
    await space.patch(scaler, {"status": {"hold": {"min": 9, "until": since, "since": since}}}, "status")
    assert "no controller has confirmed the release" in (await run("scaler", "--release")).stderr
    assert "has no hold" in (await run("scaler", "--release")).stdout


@pytest.mark.usefixtures("no_wait")
async def test_control_characters_in_a_reason_stay_text(run, space):
    await space.create(autoscaler(buffer(2)))
    await run("scaler", "--min", 9, *HOUR, "--reason", "a\x1b[2J\nb\udcff")
    assert r"(a\x1b[2J\nb\udcff)" in (await run("scaler", "--release")).stdout


async def test_only_one_of_our_autoscalers_can_be_held(run, space):
    await space.create(autoscaler(buffer(2), api_version=AGONES_KIND))
    result = await run("scaler", "--min", 9, *HOUR)
    assert (result.exit_code, f"there is no autoscaler {space.name}/scaler" in result.stderr) == (1, True)
