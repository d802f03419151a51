"""The chart, rendered by the real helm and applied to a real API server. No pod runs: its arguments run a process."""

import json
import re
import subprocess
from contextlib import asynccontextmanager

import pytest
import yaml

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES, Resource
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from tests.support.chart import objects, pod_of
from tests.support.cluster import eventually, new_space
from tests.support.installed import EVERY_PLATFORM, installed_controller
from tests.support.manifests import buffer, every
from tests.support.platforms import PLATFORMS, running_game
from tests.support.workloads import deployment, scaling
from tools.chart import CHART, helm, render
from tools.generate import MANIFEST, manifest

SWITCHES = {
    switch: [name for name, platform in PLATFORMS.items() if platform.switch == switch] for switch in EVERY_PLATFORM
}
EVERYTHING = {
    "platforms": dict.fromkeys(SWITCHES, True),
    "headroom": {"placeholders": True, "capacityBuffers": True},
    "selector": "tier notin (a, b)",
    "image": {"repository": "registry.example/fleetscale", "pullSecrets": ["pull"], "tag": "1"},
    "callouts": {"allowedHosts": ["*.svc"], "secrets": ["prometheus"]},
    "webhook": {"enabled": True, "tlsSecret": "tls"},
    "env": [{"name": "NO_PROXY", "value": "a, b"}],
    "envFrom": [{"secretRef": {"name": "proxy"}}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
    "podAnnotations": {"note": "a: b"},
    "priorityClassName": "system-cluster-critical",
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
    "dashboard": {"enabled": True},
    "history": {"persistence": {"enabled": True}, "readers": [{"kind": "Group", "name": "on-call"}]},
    "networkPolicy": {
        "enabled": True,
        "metricsFrom": [{"podSelector": {}}],
        "extraEgress": [{"ports": [{"port": 9090}]}],
    },
}


def container_of(text):
    return pod_of(text)["containers"][0]


@pytest.fixture
def installed(plane, client, tmp_path):
    """A controller with these values, which must stop cleanly and give up its Lease."""

    @asynccontextmanager
    async def installed(values, may_be_refused=False):
        async with installed_controller(plane, tmp_path / "log", may_be_refused=may_be_refused, **values) as controller:
            yield controller
            assert controller.stop() == 0
        assert "holderIdentity" not in (await client.get(controller.installation.lease_path))["spec"]

    return installed


async def grows_and_shrinks(name, space):
    scaled_down = await space.event_count("ScaledDown")
    async with running_game(name, space, 1) as game:
        await space.create(scaler := scaling(game.target, buffer(3), sync=every(1)))
        await eventually(game.size, (3, 3))
        await game.claim(playing := min(await game.names()))
        await eventually(game.size, (4, 4))
        await space.patch(scaler, {"spec": {"policy": buffer(1)}})
        await eventually(game.size, (2, 2))
        await eventually(lambda: space.event_count("ScaledDown"), scaled_down + 1)
        await eventually(lambda: space.status(scaler, "desiredReplicas"), 2)
        assert playing in await game.names()


def complaints(controller):
    return [line for line in map(json.loads, controller.log.read_text().splitlines()) if line["level"] != "info"]


@pytest.mark.parametrize("switch", SWITCHES)
async def test_each_platform_works_in_one_namespace_with_only_its_own_permissions(
    switch, other_platforms, client, installed
):
    assert SWITCHES[switch]
    assert {name for names in SWITCHES.values() for name in names} == PLATFORMS.keys()
    only = dict.fromkeys(SWITCHES, False) | {switch: True}
    async with (
        new_space(client) as space,
        installed({"platforms": only, "watchNamespace": space.name, "readNodes": False}) as controller,
    ):
        for name in SWITCHES[switch]:
            await grows_and_shrinks(name, space)
            for resource in reversed(space.resources):
                await client.delete(resource.path(space.name))
        assert [each for each in complaints(controller) if "forbidden" in each["message"]] == []


async def test_the_defaults_scale_agones_anywhere_and_allow_nothing_else(other_platforms, space, installed):
    async with installed({}, may_be_refused=True) as controller:
        await grows_and_shrinks("our set of GameServers", space)
        await space.create(off := scaling(deployment(1), buffer(1), name="off"))
        await eventually(lambda: space.reason(off), "PlatformUnavailable")
        assert 'cannot list resource "deployments"' in (await space.condition(off, "AbleToScale"))["message"]
        assert await controller.ready()
        (line,) = [each for each in complaints(controller) if each.get("namespace") == space.name]
        assert (line["kind"], line["name"], line["reason"]) == ("FleetAutoscaler", "off", "PlatformUnavailable")

        reviews = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")
        async with connect(Credentials(controller.kubeconfig)) as account:
            for verb, group, resource, allowed in [
                ("patch", "agones.dev", "gameservers", True),
                ("delete", "agones.dev", "fleets", False),
                ("deletecollection", "agones.dev", "gameservers", False),
                ("patch", "agones.dev", "fleets", False),
                ("patch", "autoscaling.agones.dev", "fleetautoscalers", False),
                ("get", "", "secrets", False),
                ("patch", "", "pods", False),
                ("create", "", "pods", False),
                ("delete", "", "pods", False),
                ("create", "", "podtemplates", False),
                ("create", "coordination.k8s.io", "leases", False),
            ]:
                asked = {"verb": verb, "group": group, "resource": resource, "namespace": space.name}
                review = await account.create(reviews.path(), {"spec": {"resourceAttributes": asked}})
                assert review["status"]["allowed"] == allowed, asked


async def test_with_everything_on_it_applies_under_the_restricted_pod_security_standard(client, space, apply):
    """The Prometheus Operator's CRDs are minimal stand-ins."""
    await create_crds(
        client, [minimal_crd("monitoring.coreos.com", kind, {}) for kind in ("ServiceMonitor", "PrometheusRule")]
    )
    await client.patch(
        NAMESPACES.path(None, space.name), {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
    )
    apply(text := await render(space.name, EVERYTHING), "--dry-run=server")
    by_kind = {each["kind"]: each for each in objects(text)}
    assert {"PodDisruptionBudget", "NetworkPolicy", "ServiceMonitor"} <= by_kind.keys()
    assert by_kind["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert json.loads(by_kind["ConfigMap"]["data"]["fleetscale.json"])["uid"] == "fleetscale"
    assert "--selector=tier notin (a, b)" in container_of(text)["args"]
    assert container_of(text)["securityContext"]["readOnlyRootFilesystem"]


async def test_a_flag_in_extra_args_takes_the_place_of_the_charts():
    extra = ["--log-format=text", "-n", "b", "-ltier=b", "--serve-history", "--allow-callout-host=b.svc"]
    values = {"watchNamespace": "a", "selector": "tier=a", "history": {"serve": False}, "extraArgs": extra}
    values["callouts"] = {"allowedHosts": ["a.svc"]}
    plain = container_of(await render("any", values | {"extraArgs": []}))["args"]
    replaced = {"--log-format=json", "--namespace=a", "--selector=tier=a", "--no-serve-history"}
    assert replaced < set(plain)
    kept = [flag for flag in plain if flag not in replaced]
    assert container_of(await render("any", values))["args"] == kept + extra


async def test_the_environment_and_volumes_reach_the_container():
    text = await render("any", EVERYTHING)
    container = container_of(text)
    assert (container["env"], container["envFrom"]) == (EVERYTHING["env"], EVERYTHING["envFrom"])
    for mounted in (container["volumeMounts"], pod_of(text)["volumes"]):
        assert [each["name"] for each in mounted] == ["tls", "history", "ca"]


def of_kind(text, kind):
    return [manifest for manifest in objects(text) if manifest["kind"] == kind]


async def test_persistence_adds_a_keeper_with_the_claim_and_leaves_the_controller_without(space, apply):
    history = {"persistence": {"enabled": True, "storageClassName": "fast"}, "sizeMiB": 4096}
    apply(text := await render(space.name, {"history": history}), "--dry-run=server")
    assert pod_of(text)["volumes"] == [{"name": "history", "emptyDir": {}}]
    assert {"--history-mib=4096", "--history-claim-class=fast"} <= set(container_of(text)["args"])
    assert f"--history-claim={space.name}/history-fleetscale-0" in container_of(text)["args"]
    (keeper,) = of_kind(text, "StatefulSet")
    pod = keeper["spec"]["template"]["spec"]
    assert pod["volumes"] == [{"name": "history", "persistentVolumeClaim": {"claimName": "history-fleetscale-0"}}]
    assert pod["securityContext"]["fsGroup"] == 65532
    (service, _) = sorted(of_kind(text, "Service"), key=lambda found: found["metadata"]["name"], reverse=True)
    assert not service["spec"]["selector"].items() <= keeper["spec"]["template"]["metadata"]["labels"].items()

    (newer,) = of_kind(await render(space.name, {"history": history, "image": {"tag": "2"}}), "StatefulSet")
    assert newer["metadata"]["name"] != keeper["metadata"]["name"], "or its pod would keep the old image"


@pytest.mark.parametrize("release", ["fleetscale" + "a" * 43, "eu.1"])
async def test_odd_names_and_sizes_give_pods_that_can_start(space, apply, release):
    history = {"persistence": {"enabled": True, "size": "900Ei"}, "sizeMiB": 10**30}
    text = await render(space.name, {"history": history}, release=release)
    # A dot in a Deployment's name gets a warning, and no more.
    apply([manifest for manifest in objects(text) if manifest["kind"] != "Deployment"], "--dry-run=server")
    assert "--history-mib=1048576" in container_of(text)["args"]
    (keeper,) = of_kind(text, "StatefulSet")
    assert re.fullmatch("[-a-z0-9]{1,52}", keeper["metadata"]["name"])


async def test_the_record_listens_on_loopback_and_does_not_keep_a_node_from_being_removed():
    evictable = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
    for annotations, volumes in [({}, "history"), ({evictable: "cache"}, "history,cache")]:
        (workload,) = of_kind(text := await render("any", {"podAnnotations": annotations}), "Deployment")
        assert workload["spec"]["template"]["metadata"]["annotations"] == {evictable: volumes}
    assert "--history-listen=127.0.0.1:8081" in container_of(text)["args"]
    assert "fleetscale-history" in [role["metadata"]["name"] for role in of_kind(text, "Role")]


@pytest.mark.parametrize("user", [1000680000, None])
async def test_the_user_can_be_changed_or_left_to_the_cluster(user):
    text = await render("any", {"podSecurityContext": {"runAsUser": user, "runAsGroup": user}})
    chosen = {"runAsUser": user, "runAsGroup": user} if user else {}
    rest = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    assert pod_of(text)["securityContext"] == rest | chosen


async def test_values_kept_from_an_older_release_give_the_default_pod():
    """Nulls remove the values, as `helm upgrade --reuse-values` does with those that a release never had."""
    newer = (
        "podSecurityContext",
        "securityContext",
        "env",
        "envFrom",
        "extraVolumes",
        "extraVolumeMounts",
        "history",
        "headroom",
    )
    assert pod_of(await render("any", dict.fromkeys(newer))) == pod_of(await render("any"))


async def test_any_release_name_gives_services_of_its_own_that_the_api_server_accepts(space, apply):
    services = []
    for release in ("eu-1", "eu.1", "1eu", "fleetscale.eu", "a" * 51 + ".b", "a" * 51 + ".c"):
        text = await render(space.name, {"webhook": {"enabled": True}}, release=release)
        services += [manifest for manifest in objects(text) if manifest["kind"] == "Service"]
    apply(services, "--dry-run=server")
    names = [each["metadata"]["name"] for each in services]
    assert len(set(names)) == 12
    assert names[:2] == ["eu-1-fleetscale", "eu-1-fleetscale-metrics"]


async def test_the_plain_manifest_is_the_charts_and_applies(apply):
    assert objects(MANIFEST.read_text()) == objects(await manifest()), "run make generate"
    apply(MANIFEST.read_text(), "--force-conflicts")


@pytest.mark.parametrize(
    "values",
    [
        {"platforms": {"agnes": True}},
        {"replicas": "two"},
        {"watchNamespace": "Games"},
        {"env": {"A": "b"}},
        {"history": {"persistence": {"size": "lots"}}},
        {"history": {"readers": [{"kind": "Team", "name": "a"}]}},
    ],
)
async def test_the_schema_refuses_a_mistake_by_name(values):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        await render("any", values)
    assert next(iter(values)) in refusal.value.stderr


async def test_without_an_image_it_says_how_to_build_push_and_name_one():
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        await helm("template", "fleetscale", CHART, "--kube-version", "1.34.0", values={"image": {"tag": "7"}})
    assert "docker build -f deploy/Dockerfile -t REGISTRY/fleetscale:7 .\n" in refusal.value.stderr
    assert "docker push REGISTRY/fleetscale:7\n" in refusal.value.stderr
    assert "--set image.repository=REGISTRY/fleetscale" in refusal.value.stderr


async def test_the_network_policy_lets_dns_out_on_openshifts_port_too():
    (policy,) = [found for found in objects(await render("any", EVERYTHING)) if found["kind"] == "NetworkPolicy"]
    ports = {(port["port"], port.get("protocol")) for rule in policy["spec"]["egress"] for port in rule["ports"]}
    assert {(53, "UDP"), (53, "TCP"), (5353, "UDP"), (5353, "TCP")} <= ports


async def test_it_passes_helms_lint():
    for values in (EVERYTHING, {}):
        assert "0 chart(s) failed" in await helm("lint", "--strict", "--kube-version", "1.34.0", CHART, values=values)
