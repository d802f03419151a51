"""FleetDemands on the real API server, with the controller and the roles that the chart installs."""

import asyncio
import time

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import DEMANDS, ApiError, Resource
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import parse
from crds import fleetdemand
from crds.fleetdemand import FleetDemand, to_micro_timestamp
from tests.support.accounts import ACCOUNTS, token_of
from tests.support.cluster import eventually, steadily
from tests.support.installed import install_chart, installed_controller
from tests.support.manifests import autoscaler, buffer, demand, every, fleet
from tests.support.platforms import running_game
from tests.support.workloads import scaling

RBAC = "rbac.authorization.k8s.io"
ROLES = Resource(f"{RBAC}/v1", "roles")
BINDINGS = Resource(f"{RBAC}/v1", "rolebindings")
NOON = "2027-01-01T12:00:00Z"


def renewal(waiting):
    return {"spec": {"waiting": waiting, "renewTime": to_micro_timestamp(time.time())}}


async def test_the_api_server_and_the_model_agree_and_name_the_field(client):
    ramp = {"at": NOON, "requests": 1, "over": "1h30m"}
    count = {"seconds": fleetdemand.MAX_WAIT_SECONDS, "requests": fleetdemand.MAX_TOTAL_REQUESTS}
    good = [
        {},
        {"waiting": fleetdemand.MAX_REQUESTS, "renewTime": "2027-01-01T12:00:00.123456789+05:30"},
        {"waiting": 4, "renewTime": NOON, "longestWaitSeconds": 2, "parties": [{"players": 4, "requests": 1}]},
        {"expected": [ramp] * fleetdemand.MAX_EXPECTED},
        {"expected": [ramp | {"over": "0s"}]},
        {"totals": {"since": NOON, "served": [count] * fleetdemand.MAX_WAIT_COUNTS}},
    ]
    bad = [
        ("autoscaler", {"autoscaler": "elsewhere/scaler"}),
        ("renewTime", {"waiting": 1}),
        *(("waiting", {"waiting": number, "renewTime": NOON}) for number in (-1, 10**6 + 1, 1.5, "3")),
        *(("renewTime", {"renewTime": text}) for text in ("now", "2027-01-01", "2027-01-01T12:00:00")),
        *(("ttlSeconds", {"ttlSeconds": number}) for number in (0, 601)),
        *(("over", {"expected": [ramp | {"over": text}]}) for text in ("", "1d", "-5m", "10")),
        ("requests", {"expected": [ramp | {"requests": -1}]}),
        ("expected", {"expected": [ramp] * (fleetdemand.MAX_EXPECTED + 1)}),
        ("players", {"parties": [{"players": 1, "requests": 1}]}),
        ("since", {"totals": {}}),
        ("wating", {"wating": 3}),
    ]
    path = DEMANDS.path("default") + "?dryRun=All&fieldValidation=Strict"
    for spec in good:
        stored = await client.create(path, demand(**spec))
        assert parse(Document(stored), FleetDemand).errors == []
    for field, spec in bad:
        with pytest.raises(ApiError, match=field):
            await client.create(path, demand(**spec))
        assert field in parse(Document(demand(**spec)), FleetDemand).error_text


async def test_a_matchmaker_with_only_the_charts_role_wakes_a_deployment_in_its_namespace(
    plane, other_platforms, space, tmp_path
):
    async with (
        installed_controller(plane, tmp_path / "log", platforms={"deployments": True}) as controller,
        running_game("Deployment", space, 1) as game,
    ):
        scaler = scaling(game.target, buffer(1), sync=every(1), scaleToZero={"idleSeconds": 1})
        await space.create(scaler)
        await space.client.create(ACCOUNTS.path(space.name), {"metadata": {"name": "matchmaker"}})
        role = f"{controller.installation.namespace}:fleetscale:report-demand"
        binding = {
            "metadata": {"name": "matchmaker"},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": "matchmaker", "namespace": space.name}],
        }
        await space.client.create(BINDINGS.path(space.name), binding)
        token = await token_of(space.client, space.name, "matchmaker")
        await eventually(game.size, (0, 0))

        space.resources[DEMANDS] = None
        line = demand(at=time.time(), waiting=6)
        async with connect(Credentials(plane.write_kubeconfig(tmp_path / "user", {"token": token}))) as matchmaker:
            await matchmaker.create(DEMANDS.path(space.name), line)
            await eventually(lambda: space.replicas(resource=Resource("apps/v1", "deployments")), 7)
            await eventually(lambda: space.reason(line, "Accepted"), "Counted")
            await eventually(lambda: space.reason(scaler, "DemandReported"), "Reported")
            for attempt in (
                matchmaker.create(DEMANDS.path("default"), line),
                matchmaker.patch(space.path(line, "status"), {"status": {}}),
                matchmaker.patch(space.path(scaler), {"spec": {"maxReplicas": 5000}}),
            ):
                with pytest.raises(ApiError, match="HTTP 403"):
                    await attempt
        assert await space.events("OutdatedCRD") == []


async def test_two_shards_write_each_verdict_once(plane, space, proxy, tmp_path):
    scalers = [autoscaler(buffer(1), name, fleetName=name) for name in "ab"]
    for scaler, name in zip(scalers, "ab", strict=True):
        scaler["metadata"]["labels"] = {"shard": name}
    await space.create(fleet(1, "a"), fleet(1, "b"), *scalers)
    written = []
    proxy.on_patched = lambda request, body: body["kind"] == "FleetDemand" and written.append(body["metadata"]["name"])

    def shard(name):
        values = {"watchNamespace": space.name, "selector": f"shard={name}"}
        return installed_controller(plane, tmp_path / name, proxy=proxy, **values)

    async def verdicts():
        return [await space.reason(line, "Accepted") for line in lines]

    async with shard("a"), shard("b"):
        lines = [demand(name, name, at=time.time(), waiting=3) for name in ("a", "b", "nobody")]
        await space.create(*lines)
        await eventually(verdicts, ["Counted", "Counted", "AutoscalerNotFound"])
        for line in lines:
            await space.patch(line, renewal(8))
        await eventually(lambda: asyncio.gather(space.replicas("a"), space.replicas("b")), [9, 9])
    assert sorted(written) == ["a", "b", "nobody"]


async def test_under_an_older_charts_role_it_scales_as_before_until_the_right_comes(plane, space, tmp_path):
    installation = await install_chart(plane, watchNamespace=space.name)
    path = ROLES.path(space.name, f"{installation.namespace}:fleetscale")
    rules = (await space.client.get(path))["rules"]
    await space.client.patch(path, {"rules": [rule for rule in rules if "fleetdemands" not in str(rule)]})
    line = demand(at=time.time(), waiting=6, ttlSeconds=600)
    await space.create(fleet(5), autoscaler(buffer(2), sync=every(1)), line)

    async with installation.running(tmp_path / "log", may_be_refused=True) as controller:
        await eventually(space.replicas, 2)
        await steadily(lambda: space.reason(line, "Accepted"), "NotSeen", 0.3)
        assert "Going on without fleetdemands" in controller.log.read_text()
        await space.client.patch(path, {"rules": rules})
        await eventually(space.replicas, 8)
        await eventually(lambda: space.reason(line, "Accepted"), "Counted")
