"""What `fleetscale migrate` prints works on a real API server."""

import asyncio
import shlex
from functools import partial

import pytest

from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, SET_REF, autoscaler, buffer, fleet, game_set


async def test_an_adviser_neither_yields_nor_writes_until_a_plain_migrate(cli, plane, space, kubectl, write, tmp_path):
    async def apply(*flags):
        result = await asyncio.to_thread(cli, "migrate", *flags, "-n", space.name, "--kubeconfig", plane.kubeconfig)
        assert (await kubectl("apply", "-f", write(result.stdout))).returncode == 0

    ours = autoscaler(buffer(5))
    await space.create(target := fleet(2), autoscaler(buffer(5), api_version=AGONES_KIND))
    version = (await space.get(target))["metadata"]["resourceVersion"]
    await apply("--advise")
    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name):
        await eventually(partial(space.status, ours, "desiredReplicas"), 5)
        assert (await space.reason(ours), await space.reason(ours, "Conflict")) == ("Advising", "NoConflict")
        await apply()
        await eventually(partial(space.reason, ours), "Yielding")
    assert (await space.get(target))["metadata"]["resourceVersion"] == version
    await space.delete(ours)


@pytest.mark.parametrize("made_by", [["create"], ["apply"], ["apply", "--server-side", "--field-manager=other"]])
async def test_kubectl_applies_it_over_our_autoscaler_however_that_was_made(cli, kubectl, space, write, made_by):
    scaler = autoscaler(buffer(2))
    assert (await kubectl(*made_by, "-f", write([scaler]))).returncode == 0
    try:
        migrated = cli("migrate", "--fleets", "-f", write([fleet(7), scaler]))
        done = await kubectl("apply", "-f", write(migrated.stdout))
        assert done.returncode == 0, done.stderr
        spec = (await space.get(scaler))["spec"]
        assert (spec["scaleTargetRef"], "fleetName" in spec) == (SET_REF, False)
    finally:
        await kubectl("delete", "fsa,fss", "--all")


async def test_the_printed_commands_work_on_what_is_in_a_cluster(cli, plane, space, kubectl, write):
    """No controller runs, so the test sets the condition."""
    await space.create(fleet(2), autoscaler(buffer(2), api_version=AGONES_KIND))
    result = cli("migrate", "--fleets", "-n", space.name, "--kubeconfig", plane.kubeconfig)
    try:
        assert (await kubectl("apply", "-f", write(result.stdout))).returncode == 0
        adopted = {"type": "Adopted", "status": "True", "reason": "Adopted", "message": ""}
        status = {"conditions": [adopted | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
        await space.patch(game_set(), {"status": status}, "status")
        for line in result.stderr.splitlines():
            if line.strip().startswith("kubectl"):
                assert (await kubectl(*shlex.split(line)[1:])).returncode == 0, line
        left = await kubectl("get", "-o", "name", "fleets,fleetautoscalers.autoscaling.agones.dev,fsa,fss")
        assert left.stdout.split() == ["fleetautoscaler.fleetscale.dev/scaler", "gameserverset.fleetscale.dev/game"]
    finally:
        await kubectl("delete", "fsa,fss", "--all")
