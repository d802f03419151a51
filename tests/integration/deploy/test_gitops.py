"""The health check for Flux gives the manual's verdicts, and the manual's advice on `replicas` holds.

The CEL runs in the API server, which has the same interpreter as Flux, and also checks each field's name against our
schema.
"""

import re

import pytest
import yaml

from autoscaler.kube.resources import ApiError, Resource
from tests.support.cluster import eventually, resource_of
from tests.support.health_checks import (
    ARGO,
    CASES,
    FLUX,
    UNSEEN,
)
from tests.support.manifests import game_set
from tests.support.shared import ROOT

CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
IN_FLUX = {"Healthy": "Current", "Progressing": "InProgress", "Suspended": "InProgress", "Degraded": "Failed"}


def trial_of(manifest):
    return manifest | {"apiVersion": "health.test/v1", "kind": f"Trial{manifest['kind']}"}


async def trial_crd(client, check):
    """Returns a kind with our schema, which refuses an object in the name of each expression that holds for it."""
    group, kind = check["apiVersion"].partition("/")[0], check["kind"]
    ours = await client.get(CRDS.path(None, f"{kind.lower()}s.{group}"))
    fields = ours["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    fields["status"]["properties"]["conditions"]["maxItems"] = 10  # The API server wants to know the cost.
    rules = [
        {"rule": re.sub(r"(?<![.\w])(?=(spec|status)\.)", "self.", f"!({text})"), "message": f"<{name}>"}
        for name, text in check.items()
        if name not in ("apiVersion", "kind")
    ]
    schema = {"type": "object", "properties": fields, "x-kubernetes-validations": rules}
    names = {"kind": f"Trial{kind}", "plural": f"trial{kind.lower()}s"}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "metadata": {"name": f"{names['plural']}.health.test"},
        "spec": {"group": "health.test", "scope": "Namespaced", "names": names, "versions": [version]},
    }


@pytest.fixture(scope="module")
async def flux(client):
    """Gives the verdict of Flux's expressions, taken in Flux's order."""

    async def refusal(manifest):
        try:
            await client.create(resource_of(trial_of(manifest)).path("default") + "?dryRun=All", trial_of(manifest))
        except ApiError as error:
            return str(error)
        return ""

    async def flux(manifest):
        generation = manifest["metadata"].get("generation")
        if manifest.get("status", {}).get("observedGeneration", generation) != generation:
            return "InProgress"
        text = await refusal(manifest)
        if "evaluating rule" in text:
            return "Unknown"
        order = {"<inProgress>": "InProgress", "<failed>": "Failed", "<current>": "Current"}
        return next((verdict for name, verdict in order.items() if name in text), text or "InProgress")

    crds = [await trial_crd(client, check) for check in FLUX["spec"]["healthCheckExprs"]]
    for crd in crds:
        await client.create(CRDS.path(), crd)
    for manifest in UNSEEN:
        await eventually(lambda manifest=manifest: flux(manifest), "InProgress")
    yield flux
    for crd in crds:
        await client.delete(CRDS.path(None, crd["metadata"]["name"]))


@pytest.mark.parametrize(("manifest", "verdict"), [each[:2] for each in CASES.values()], ids=CASES)
async def test_flux(flux, manifest, verdict):
    assert await flux(manifest) == IN_FLUX[verdict]


async def test_the_patch_keeps_the_rest_of_argo_cds_settings(kubectl):
    await kubectl("create", "configmap", "argocd-cm", "--from-literal=admin.enabled=false")
    await kubectl("patch", "configmap", "argocd-cm", "--patch-file", ROOT / "deploy/gitops/argocd-cm.yaml")
    patched = yaml.safe_load((await kubectl("get", "configmap", "argocd-cm", "-o", "yaml")).stdout)
    assert patched["data"] == ARGO["data"] | {"admin.enabled": "false"}


CLIENT_SIDE = ("apply",)
SERVER_SIDE = ("apply", "--server-side", "--force-conflicts", "--field-manager=gitops")


class Synced:
    """A set that a GitOps tool applies and an autoscaler resizes."""

    def __init__(self, space, kubectl, write):
        self.space, self.kubectl, self.write = space, kubectl, write

    async def run(self, command, manifest):
        done = await self.kubectl(*command, "-f", self.write([manifest]))
        assert done.returncode == 0, done.stderr

    async def resize(self, replicas):
        await self.space.patch(game_set(), {"spec": {"replicas": replicas}}, "scale")

    async def size_after(self, command, manifest):
        await self.run(command, manifest)
        return (await self.space.get(game_set()))["spec"]["replicas"]


@pytest.fixture
def synced(space, kubectl, write):
    space.resources[resource_of(game_set())] = None
    return Synced(space, kubectl, write)


@pytest.mark.parametrize(
    ("sync", "in_git", "resized", "left"),
    [
        pytest.param(CLIENT_SIDE, None, True, 40, id="client-side, never in Git"),
        pytest.param(SERVER_SIDE, None, True, 40, id="server-side, never in Git"),
        pytest.param(CLIENT_SIDE, 5, True, 0, id="client-side"),
        pytest.param(SERVER_SIDE, 5, False, 0, id="server-side, and the tool wrote last"),
        pytest.param(SERVER_SIDE, 5, True, 40, id="server-side, and the autoscaler wrote last"),
    ],
)
async def test_a_sync_without_replicas(synced, sync, in_git, resized, left):
    await synced.run(sync, game_set(in_git))
    if resized:
        await synced.resize(40)
    assert await synced.size_after(sync, game_set(image="game:2")) == left


async def test_a_replace_without_replicas_empties_the_set(synced):
    await synced.run(CLIENT_SIDE, game_set())
    await synced.resize(40)
    assert await synced.size_after(("replace",), game_set()) == 0


async def test_replicas_leave_a_client_side_manifest_safely(synced):
    await synced.run(CLIENT_SIDE, game_set(5))
    await synced.run(("apply", "set-last-applied"), game_set())
    assert await synced.size_after(CLIENT_SIDE, game_set(image="game:2")) == 5


async def test_replicas_leave_a_server_side_manifest_safely(synced):
    page = (ROOT / "docs/reference/gitops.md").read_text()
    ((size, command),) = re.findall(r"^echo '(.*)' \|\n +kubectl (.*) -f -$", page, re.MULTILINE)
    await synced.run(SERVER_SIDE, game_set(5, "game"))
    await synced.run(command.split(), yaml.safe_load(size.replace("arena", "game")))
    assert await synced.size_after(SERVER_SIDE, game_set(image="game:2")) == 5
    await synced.resize(40)
    assert await synced.size_after(SERVER_SIDE, game_set(image="game:3")) == 40
