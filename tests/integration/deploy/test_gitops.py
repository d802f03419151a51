"""The health checks for Argo CD and Flux give the page's verdicts, and its advice on `replicas` holds.

The Lua runs on Lua 5.1 with Argo CD's libraries. The CEL runs in the API server, which has the same interpreter as
Flux, and also checks each field's name against our schema.
"""

import re
from typing import get_args

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from autoscaler.kube.resources import ApiError, Resource
from crds.fields.release import Phase
from crds.fleetautoscaler import FleetAutoscalerStatus
from crds.gameserverset import GameServerSetStatus
from tests.support.cluster import eventually, resource_of
from tests.support.manifests import buffer, game_set, set_autoscaler
from tests.support.shared import ROOT

ARGO = yaml.safe_load((ROOT / "deploy/gitops/argocd-cm.yaml").read_text())
FLUX = yaml.safe_load((ROOT / "deploy/gitops/flux-kustomization.yaml").read_text())
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
ADOPT, HAND_BACK = {"adoptFrom": {"fleet": "game"}}, {"handBackTo": {"fleet": "game"}}
IN_FLUX = {"Healthy": "Current", "Progressing": "InProgress", "Suspended": "InProgress", "Degraded": "Failed"}


def condition(kind, holds, reason):
    return {"type": kind, "status": str(holds), "reason": reason, "message": f"About {reason}."}


def observed(manifest, model, **status):
    status["observedGeneration"] = 2
    assert model.model_validate(status).model_dump(exclude_unset=True) == status
    return manifest | {"metadata": manifest["metadata"] | {"generation": 2}, "status": status}


def a_set(phase, *others, unable=None, **spec):
    conditions = [condition("AbleToCreate", not unable, unable or "Ready"), *others]
    if phase:
        conditions.append(condition("Released", phase in ("Finishing", "Complete"), phase))
    release = {"release": {"phase": phase}} if phase else {}
    return observed(game_set(**spec), GameServerSetStatus, conditions=conditions, **release)


def adopting(reason, phase=None, **settings):
    return a_set(phase, condition("Adopted", reason in ("Adopted", "NoFleet"), reason), **ADOPT, **settings)


def handing_back(reason, phase="Complete", **settings):
    return a_set(phase, condition("HandedBack", reason == "HandedBack", reason), **HAND_BACK, **settings)


def a_scaler(holds, reason, *others):
    conditions = [*others, condition("AbleToScale", holds, reason)]
    return observed(set_autoscaler(buffer(2)), FleetAutoscalerStatus, conditions=conditions)


def edited(manifest):
    return manifest | {"metadata": manifest["metadata"] | {"generation": 3}}


def reasons(page, pattern):
    found = re.findall(r"\w+", " ".join(re.findall(pattern, (ROOT / "docs" / page).read_text(), re.MULTILINE)))
    assert found
    return found


PHASES = {
    "Verifying": "Progressing",
    "Stalled": "Degraded",
    "Progressing": "Progressing",
    "Paused": "Suspended",
    "Finishing": "Healthy",
    "Complete": "Healthy",
    "Aborted": "Degraded",
}
ABLE = reasons("operations.md", r"^\| `AbleToScale` true \| (.*) \|")
UNABLE = reasons("operations.md", r"^\| `AbleToScale` false \| (.*) \|")
NO_FAULT = {"Yielding": "Healthy", "TargetNotFound": "Progressing", "TargetDeleting": "Progressing"}

# Each has the object, Argo CD's verdict, and the reason that its message must give.
CASES = {
    **{phase: (a_set(phase), PHASES[phase], phase) for phase in get_args(Phase)},
    "an edit of a healthy set": (edited(a_set("Complete")), "Progressing", None),
    "a revert of an aborted release": (edited(a_set("Aborted")), "Progressing", None),
    "servers fail": (a_set("Complete", unable="ServersFailing"), "Degraded", "ServersFailing"),
    "servers fail in a pause": (a_set("Paused", unable="ServersFailing"), "Degraded", "ServersFailing"),
    "invalid from the start": (a_set(None, unable="InvalidSpec"), "Degraded", "InvalidSpec"),
    "no release yet": (a_set(None), "Progressing", None),
    "waits for the autoscaler": (adopting("WaitingForAutoscaler"), "Healthy", "WaitingForAutoscaler"),
    "waits in a pause": (adopting("WaitingForAutoscaler", "Paused"), "Healthy", "WaitingForAutoscaler"),
    "waits when aborted": (adopting("WaitingForAutoscaler", "Aborted"), "Degraded", "Aborted"),
    "waited, now blocked": (adopting("WaitingForAutoscaler", unable="InvalidSpec"), "Degraded", "InvalidSpec"),
    "adopting": (adopting("Adopting"), "Progressing", "Adopting"),
    "adopting when released": (adopting("Adopting", "Complete"), "Progressing", "Adopting"),
    "adoption refused": (adopting("Refused", "Complete"), "Degraded", "Refused"),
    "adoption not reported": (a_set("Complete", **ADOPT), "Progressing", None),
    **{f"adopted, {phase}": (adopting("Adopted", phase), PHASES[phase], phase) for phase in get_args(Phase)},
    "no Fleet left": (adopting("NoFleet", "Complete"), "Healthy", "Complete"),
    **{each: (handing_back(each), "Progressing", each) for each in ("WaitingForFleet", "FillingFleet", "HandingBack")},
    "handing back when aborted": (handing_back("HandingBack", "Aborted"), "Progressing", "HandingBack"),
    "handing back, blocked": (handing_back("HandingBack", unable="InvalidSpec"), "Degraded", "InvalidSpec"),
    "hand-back refused": (handing_back("Refused"), "Degraded", "Refused"),
    "hand-back not reported": (a_set("Complete", **HAND_BACK), "Progressing", None),
    **{f"handed back, {each}": (handing_back("HandedBack", each), "Healthy", "HandedBack") for each in get_args(Phase)},
    "handed back, failing": (handing_back("HandedBack", unable="ServersFailing"), "Healthy", "HandedBack"),
    # A set that can't be read keeps its old conditions.
    "once handed back, now invalid": (
        a_set("Complete", condition("HandedBack", True, "HandedBack"), unable="InvalidSpec"),
        "Degraded",
        "InvalidSpec",
    ),
    **{f"autoscaler {each}": (a_scaler(True, each), "Healthy", each) for each in ABLE},
    **{f"autoscaler {each}": (a_scaler(False, each), NO_FAULT.get(each, "Degraded"), each) for each in UNABLE},
    "an edit of a failing autoscaler": (edited(a_scaler(False, "PolicyFailed")), "Progressing", None),
    "an autoscaler with warnings": (
        a_scaler(True, "Ready", condition("Degraded", True, "EntryFailed"), condition("Conflict", False, "NoConflict")),
        "Healthy",
        "Ready",
    ),
}
UNSEEN = [game_set(), set_autoscaler(buffer(2))]


def argo(manifest):
    lua = LuaRuntime()
    script = ARGO["data"][f"resource.customizations.health.fleetscale.dev_{manifest['kind']}"]
    lua.globals().obj = lua.table_from(manifest, recursive=True)
    lua.execute('debug.setmetatable("", nil); string, math, io, debug, coroutine, os, python = nil')
    return dict(lua.execute(script))


@pytest.mark.parametrize(("manifest", "verdict", "reason"), CASES.values(), ids=CASES)
def test_argo_cd(manifest, verdict, reason):
    health = argo(manifest)
    assert health["status"] == verdict
    assert health["message"] == f"{reason}: About {reason}." if reason else "yet" in health["message"]


@pytest.mark.parametrize("manifest", UNSEEN, ids=lambda each: each["kind"])
def test_argo_cd_waits_for_a_status(manifest):
    assert argo(manifest)["status"] == "Progressing"


@pytest.mark.parametrize("message", [{}, {"message": ""}])
def test_argo_cd_needs_no_message(message):
    for manifest, kind in [(a_set(None), "Released"), (a_scaler(True, "Ready"), "AbleToScale")]:
        manifest["status"]["conditions"] = [{"type": kind, "status": "True", "reason": "Fine"} | message]
        assert argo(manifest) == {"status": "Healthy", "message": "Fine"}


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


def test_flux_is_told_to_wait():
    """Otherwise it never evaluates the expressions."""
    assert FLUX["spec"]["wait"] is True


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
    page = (ROOT / "docs/gitops.md").read_text()
    ((size, command),) = re.findall(r"^echo '(.*)' \|\n +kubectl (.*) -f -$", page, re.MULTILINE)
    await synced.run(SERVER_SIDE, game_set(5, "game"))
    await synced.run(command.split(), yaml.safe_load(size.replace("arena", "game")))
    assert await synced.size_after(SERVER_SIDE, game_set(image="game:2")) == 5
    await synced.resize(40)
    assert await synced.size_after(SERVER_SIDE, game_set(image="game:3")) == 40
