"""Whether each autoscaler is valid, and what in or around it is likely to be a mistake."""

from collections.abc import Iterator
from typing import Any

from autoscaler.dryrun.inventory import Inventory
from autoscaler.dryrun.reports import ValidationReport, ValidationRow
from autoscaler.platforms.registry import unsupported
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from crds.manifests.resources import Parsed
from crds.problems import Problem
from policies.evaluation import keys_named
from policies.sets.plan import NAME_TAKEN


def validate(inventory: Inventory, name: str | None = None) -> ValidationReport:
    """A row for each autoscaler and set, and one for anything else in the input that could not be read."""
    manifests = inventory.manifests
    rows = [
        _row(each, [*warnings_for(inventory, each), *map(str, _target_faults(inventory, each))])
        for each in inventory.select(manifests.autoscalers, name, "FleetAutoscaler")
    ]
    rows += [
        _row(each, _set_warnings(inventory, each)) for each in inventory.select(manifests.sets, None, "set") if not name
    ]
    rows += [_row(each, []) for each in inventory.select(manifests.fleets, None, "Fleet") if each.errors]
    rows += [ValidationRow("", "", "", "", False, [problem]) for problem in manifests.problems]
    return ValidationReport(rows)


def _row(parsed: Parsed[Any], warnings: list[str]) -> ValidationRow:
    identity = parsed.api_version, parsed.kind, parsed.namespace, parsed.name
    return ValidationRow(*identity, not parsed.errors, parsed.errors, warnings)


def _set_warnings(inventory: Inventory, parsed: Parsed[GameServerSet]) -> list[str]:
    clash = TargetId.fleet(parsed.namespace, parsed.name) in inventory.targets
    return [*map(str, parsed.warnings), *[NAME_TAKEN] * clash]


def warnings_for(inventory: Inventory, parsed: Parsed[FleetAutoscaler]) -> list[str]:
    """What `what-if` and `validate` both warn about."""
    warnings = [str(warning) for warning in parsed.warnings]
    autoscaler = parsed.model
    if autoscaler is None:
        return warnings
    if conflict := inventory.conflict(autoscaler):
        warnings.append(conflict.message)
    target = inventory.targets.get(autoscaler.target)
    if target and target.model:
        warnings += map(str, target.warnings)
        is_manifest = not target.model.metadata.uid and target.model.status is None
        if is_manifest and "replicas" in target.model.spec.model_fields_set and autoscaler.spec.mode == "Apply":
            message = f"each apply of this {target.kind} resets the size that its autoscaler chose; leave replicas out"
            warnings.append(str(target.document.problem(("spec", "replicas"), message)))
    return warnings


def _target_faults(inventory: Inventory, parsed: Parsed[FleetAutoscaler]) -> Iterator[Problem]:
    """Errors in `what-if`, but only warnings here: the manifest is sound, and its target may change."""
    autoscaler = parsed.model
    if autoscaler is None:
        return
    target, problem = autoscaler.target, parsed.document.problem
    field = ("spec", "fleetName" if autoscaler.spec.fleet_name else "scaleTargetRef")
    if why := unsupported(target):
        yield problem(field, why)
    elif target not in inventory.targets:
        namesakes = inventory.namesakes(target)
        if namesakes or inventory.live:
            yield problem(field, f"{target} was not found" + (f"; {namesakes}" if namesakes else ""))
    elif found := inventory.target(target):
        for key in keys_named(autoscaler.spec.policy):
            if key not in found.template:
                yield problem(("spec", "policy"), f"the server template of {target} has no {key}")
