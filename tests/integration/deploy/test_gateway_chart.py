"""The gateway as the chart runs it: rendered by the real helm, with its own account on a real API server."""

import subprocess
from functools import partial

import aiohttp
import pytest
import yaml

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import DEMANDS, NAMESPACES, SECRETS, Resource
from autoscaler.sandbox.allocator_stand_in import allocator_stand_in
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from tests.support.accounts import ACCOUNTS
from tests.support.chart import objects, pod_of
from tests.support.cluster import eventually
from tests.support.gateway.sockets import request_for
from tests.support.installed_gateway import installed_gateway
from tests.support.manifests import autoscaler, buffer, fleet
from tools.chart import CHART, helm, render

TOKEN = "a-token-for-one-namespace"
RULES = Resource("authorization.k8s.io/v1", "selfsubjectrulesreviews")


def flags_of(text):
    return set(pod_of(text, "gateway")["containers"][0]["args"])


async def test_with_the_charts_flags_and_rights_it_reports_a_held_request_and_a_queue(plane, space, tmp_path):
    await space.create(fleet(0), autoscaler(buffer(1)))

    async def waiting():
        return sorted(demand["spec"]["waiting"] for demand in await space.client.items(DEMANDS.path(space.name)))

    values = {"watchNamespace": space.name, "gateway": {"maxWait": "1s"}, "tokens": {space.name: TOKEN}}
    async with (
        allocator_stand_in(space.client) as allocator,
        installed_gateway(plane, tmp_path / "log", allocator, **values) as gateway,
        aiohttp.ClientSession(gateway.url, connector=aiohttp.TCPConnector(ssl=gateway.client_context())) as session,
    ):

        async def put(body, token=TOKEN):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            async with session.put(f"/demand/{space.name}/scaler", json=body, headers=headers) as response:
                return response.status

        assert await put({"waiting": 9}, token=None) == 401
        launch = {"at": "2999-01-01T00:00:00Z", "requests": 5}
        await eventually(partial(put, {"waiting": 0, "expected": [launch]}), 200)
        assert await put({"waiting": 0}) == 200
        (reported,) = await space.client.items(DEMANDS.path(space.name))
        assert (reported["spec"].get("expected") or None, reported["metadata"]["ownerReferences"][0]["name"]) == (
            None,
            "scaler",
        )

        async with session.post("/gameserverallocation", data=request_for("rest", 1, space.name, "game")) as response:
            assert response.status == 429
        await eventually(waiting, [0, 1])

        async with connect(Credentials(gateway.kubeconfig)) as account:
            for namespace, wanted in [(space.name, {"fleetdemands"}), ("default", set())]:
                review = await account.create(RULES.path(), {"spec": {"namespace": namespace}})
                rules = [
                    rule for rule in review["status"]["resourceRules"] if "selfsubject" not in rule["resources"][0]
                ]
                writing = [rule for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"}]
                assert {name for rule in writing for name in rule["resources"]} == wanted
                assert not {"secrets", "pods", "gameservers"} & {name for rule in rules for name in rule["resources"]}


async def test_with_everything_on_it_applies_and_no_selector_crosses_to_the_controller(client, space, apply):
    """The Prometheus Operator's CRD is a minimal stand-in."""
    await create_crds(client, [minimal_crd("monitoring.coreos.com", "ServiceMonitor", {})])
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
    await client.patch(NAMESPACES.path(None, space.name), restricted)
    service = {"type": "LoadBalancer", "annotations": {"a": "b: c"}, "loadBalancerSourceRanges": ["192.0.2.0/24"]}
    gateway = {"enabled": True, "namespace": "", "service": service, "extraArgs": ["--max-held", "5", "-nother"]}
    values = {
        "gateway": gateway | {"upstream": {"url": "https://allocator.example:9443", "caSecret": "company"}},
        "watchNamespace": space.name,
        "networkPolicy": {"enabled": True},
        "serviceMonitor": {"enabled": True},
        "envFrom": [{"secretRef": {"name": "only-beside-the-controller"}}],
    }
    text = await render(space.name, values, release="fleetscale" + "a" * 43)
    apply(text, "--dry-run=server")
    manifests = objects(text)
    pods = [manifest["spec"]["template"]["metadata"] for manifest in manifests if manifest["kind"] == "Deployment"]
    selectors = [
        (manifest["metadata"], selector.get("matchLabels", selector))
        for manifest in manifests
        if manifest["kind"] != "NetworkPolicy" and (selector := manifest.get("spec", {}).get("selector"))
    ]
    assert len(selectors) == 9
    for metadata, selector in selectors:
        (chosen,) = [pod for pod in pods if selector.items() <= pod["labels"].items()]
        assert ("gateway" in chosen["labels"]["app.kubernetes.io/name"]) == ("-gateway" in metadata["name"])

    egress = [manifest["spec"]["egress"] for manifest in manifests if manifest["kind"] == "NetworkPolicy"]
    assert sum({"ports": [{"port": 8443}, {"port": 9443}]} in rules for rules in egress) == 1
    assert "envFrom" not in pod_of(text, "gateway")["containers"][0]
    named = {flag.partition("=")[0] for flag in flags_of(text) if "=" in flag}
    assert not named & {"--max-held", "--namespace", "--upstream-name"}, "another authority's names are checked"


async def test_by_default_it_uses_agoness_secrets_also_with_values_kept_from_an_older_release():
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())["gateway"]
    text = await render("any", {"gateway": {"enabled": True}})
    # Nulls remove the values, as `helm upgrade --reuse-values` does with those that a release never had.
    assert objects(await render("any", {"gateway": dict.fromkeys(defaults) | {"enabled": True}})) == objects(text)
    secrets = {volume["secret"]["secretName"] for volume in pod_of(text, "gateway")["volumes"][1:]}
    assert secrets == {"allocator-tls", "allocator-client-ca", "allocator-tls-ca"}
    assert {"--upstream-name=", "--client-ca=/secrets/client-ca"} <= flags_of(text)

    unchecked = {"enabled": True, "tls": {"verifyClients": False}, "upstream": {"clientSecret": ""}}
    changed = flags_of(await render("any", {"gateway": unchecked})) ^ flags_of(text)
    names = {flag.partition("=")[0] for flag in changed}
    assert names == {"--disable-mtls", "--client-ca", "--upstream-cert", "--upstream-key"}


async def test_releases_of_one_name_in_two_namespaces_share_nothing_beside_agones():
    names, selectors = [], []
    for team in ("red", "blue", "fleetscale"):
        manifests = objects(await render(team, {"gateway": {"enabled": True}, "watchNamespace": team}))
        shared = [manifest for manifest in manifests if manifest["metadata"].get("namespace") == "agones-system"]
        names += [(manifest["kind"], manifest["metadata"]["name"]) for manifest in shared]
        selectors += [str(manifest["spec"]["selector"]) for manifest in shared if manifest["kind"] == "Deployment"]
    assert len(set(names)) == len(names)
    assert len(set(selectors)) == 3
    assert {("Service", "fleetscale-gateway"), ("Service", "fleetscale-red-gateway")} <= set(names)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"gateway": {"tls": {"clientCASecret": ""}}}, "gateway.tls.clientCASecret is empty"),
        ({"gateway": {"upstream": {"url": "agones-allocator"}}}, "/gateway/upstream/url"),
        ({"gateway": {}, "platforms": {"agones": False}}, "gateway.enabled needs platforms.agones"),
    ],
)
async def test_a_missing_value_is_refused_by_name(values, words):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        await render("any", values | {"gateway": values["gateway"] | {"enabled": True}})
    assert words in refusal.value.stderr


async def test_an_install_is_refused_while_a_secret_is_not_where_the_pods_would_be(plane, space):
    await space.client.create(ACCOUNTS.path(space.name), {"metadata": {"name": "default"}})
    for name in ("allocator-client-ca", "allocator-tls"):
        await space.client.create(SECRETS.path(space.name), {"metadata": {"name": name}})
    values = {"image": {"repository": "fleetscale"}, "gateway": {"enabled": True, "namespace": space.name}}
    flags = ["--kubeconfig", plane.kubeconfig, "--namespace", space.name, "--dry-run=server", "--skip-crds"]
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        await helm("install", "try", CHART, *flags, values=values)
    assert f"names the Secret allocator-tls-ca, which is not in the namespace {space.name}" in refusal.value.stderr
    await space.client.create(SECRETS.path(space.name), {"metadata": {"name": "allocator-tls-ca"}})
    notes = await helm("install", "try", CHART, *flags, values=values)
    assert f"Give matchmakers try-fleetscale-gateway.{space.name}.svc:443" in notes
