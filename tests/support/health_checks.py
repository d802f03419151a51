"""The health checks for Argo CD and Flux, and the objects on which they must give the manual's verdicts."""

import re
from typing import get_args

import yaml

from crds.fields.release import Phase
from crds.fleetautoscaler import FleetAutoscalerStatus
from crds.gameserverset import GameServerSetStatus
from tests.support.manifests import buffer, demand, game_set, set_autoscaler
from tests.support.shared import ROOT

ARGO = yaml.safe_load((ROOT / "deploy/gitops/argocd-cm.yaml").read_text())
FLUX = yaml.safe_load((ROOT / "deploy/gitops/flux-kustomization.yaml").read_text())
ADOPT, HAND_BACK = {"adoptFrom": {"fleet": "game"}}, {"handBackTo": {"fleet": "game"}}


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


def a_fleets_release(holds, reason, able=(True, "Ready")):
    return a_scaler(*able, condition("ReleaseHealthy", holds, reason))


def a_demand(holds, reason):
    return demand() | {"status": {"conditions": [condition("Accepted", holds, reason)]}}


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
ABLE = reasons("reference/status.md", r"^\| `AbleToScale` true \| (.*) \|")
UNABLE = reasons("reference/status.md", r"^\| `AbleToScale` false \| (.*) \|")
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
    "a Fleet's release is proven": (a_fleets_release(True, "Complete"), "Healthy", "Ready"),
    "a Fleet's release awaits matches": (a_fleets_release("Unknown", "Progressing"), "Healthy", "Ready"),
    **{
        f"a Fleet's release fails with {reason}": (a_fleets_release(False, reason), "Degraded", reason)
        for reason in ("ServersBroke", "MatchesCutShort", "NeverReady", "PutBack")
    },
    "a Fleet's release was rolled back": (a_fleets_release(False, "RolledBack"), "Healthy", "RolledBack"),
    "a bad release under an autoscaler that yields": (
        a_fleets_release(False, "ServersBroke", able=(False, "Yielding")),
        "Degraded",
        "ServersBroke",
    ),
    "a roll-back under a failing autoscaler": (
        a_fleets_release(False, "RolledBack", able=(False, "PolicyFailed")),
        "Degraded",
        "PolicyFailed",
    ),
    **{f"demand {each}": (a_demand(True, each), "Healthy", each) for each in ("Counted", "Lapsed")},
    **{f"demand {each}": (a_demand(False, each), "Progressing", each) for each in ("AutoscalerNotFound", "Deleting")},
    **{
        f"demand {each}": (a_demand(False, each), "Degraded", each) for each in ("InvalidSpec", "DatedAhead", "TooMany")
    },
}
UNSEEN = [game_set(), set_autoscaler(buffer(2)), demand()]
