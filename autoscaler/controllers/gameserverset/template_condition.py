"""Says in a set's status what is wrong in its template. The API server drops a misspelt field without a word."""

from dataclasses import dataclass, field
from functools import lru_cache

from autoscaler.reporting.conditions import condition
from crds.conditions import Condition
from crds.gameserverset import GameServerSetSpec, Template

_MAX_FAULTS = 5


@dataclass(frozen=True)
class _Revision:
    """Stands for a template in the cache. Each write of a set's status brings a new copy of the same one."""

    hash: str
    server_kind: str
    template: Template = field(compare=False)


def template_conditions(spec: GameServerSetSpec) -> tuple[Condition, ...]:
    """Returns the condition TemplateValid as false, or nothing if the template has no fault that we can see."""
    return _conditions(_Revision(spec.template.revision, spec.server_kind, spec.template))


@lru_cache(maxsize=4096)
def _conditions(revision: _Revision) -> tuple[Condition, ...]:
    template = revision.template
    cautions = template.pod_cautions() if revision.server_kind == "Pod" else template.agones_cautions()
    faults = [f"spec.template.{path}: {message}" for path, message in cautions]
    if not faults:
        return ()
    if len(faults) > _MAX_FAULTS:
        faults[_MAX_FAULTS:] = ["`fleetscale validate` lists the rest"]
    return (condition("TemplateValid", False, "BadTemplate", " | ".join(faults)),)
