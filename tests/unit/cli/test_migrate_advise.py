"""`migrate --advise`, whose autoscalers run beside Agones's."""

import asyncio
from functools import partial

import yaml

from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, fleet


def test_it_prints_advisers_and_does_not_say_to_delete_anything(cli, write):
    theirs = autoscaler(buffer(2), api_version=AGONES_KIND)
    theirs["metadata"]["annotations"] = {"meta.helm.sh/release-name": "game"}
    result = cli("migrate", "--advise", "-f", write([theirs, autoscaler(buffer(3), "ours")]))
    assert (result.exit_code, list(yaml.safe_load_all(result.stdout))) == (0, [autoscaler(buffer(2), mode="Advise")])
    assert ("Keep the Agones autoscaler" in result.stderr, "delete" in result.stderr) == (True, False)


def test_one_that_asks_fleetscale_is_left_out(cli, write):
    policy = {"type": "Webhook", "webhook": {"service": {"name": "fleetscale", "namespace": "fleetscale"}}}
    result = cli("migrate", "--advise", "-f", write([autoscaler(policy, api_version=AGONES_KIND)]))
    assert (result.exit_code, result.stdout, "a copy would ask itself" in result.stderr) == (0, "", True)


def test_it_cannot_go_with_fleets(cli, tmp_path):
    result = cli("migrate", "--advise", "--fleets", "--kubeconfig", tmp_path / "absent")
    assert (result.exit_code, result.stdout, "--advise can't go with --fleets" in result.stderr) == (2, "", True)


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
