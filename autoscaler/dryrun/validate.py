"""Whether each autoscaler is valid, and what in or around it is likely to be a mistake."""

from collections.abc import Iterator
from typing import Any

from autoscaler.dryrun.inventory import Inventory
from autoscaler.dryrun.reports import ValidationReport, ValidationRow
from autoscaler.platforms.agones import read_fleet, unsupported
from crds.fleetautoscaler import FleetAutoscaler
from crds.manifests.resources import Parsed
from crds.problems import Problem
from policies.evaluation import keys_named


def validate(inventory: Inventory, name: str | None = None) -> ValidationReport:
    """A row for each autoscaler, and one for anything else in the input that could not be read."""
    manifests = inventory.manifests
    rows = [
        _row(each, [*warnings_for(inventory, each), *map(str, _target_faults(inventory, each))])
        for each in inventory.select(manifests.autoscalers, name, "FleetAutoscaler")
    ]
    rows += [_row(each, []) for each in inventory.select(manifests.fleets, None, "Fleet") if each.errors]
    rows += [ValidationRow("", "", "", "", False, [problem]) for problem in manifests.problems]
    return ValidationReport(rows)


def _row(parsed: Parsed[Any], warnings: list[str]) -> ValidationRow:
    identity = parsed.api_version, parsed.kind, parsed.namespace, parsed.name
    return ValidationRow(*identity, not parsed.errors, parsed.errors, warnings)


def warnings_for(inventory: Inventory, parsed: Parsed[FleetAutoscaler]) -> list[str]:
    """What `what-if` and `validate` both warn about."""
    warnings = [str(warning) for warning in parsed.warnings]
    autoscaler = parsed.model
    if autoscaler is None:
        return warnings
    if conflict := inventory.conflict(autoscaler):
        warnings.append(conflict.message)
    fleet = inventory.fleets.get(autoscaler.target)
    if fleet and fleet.model:
        warnings += map(str, fleet.warnings)
        is_manifest = not (fleet.model.metadata.uid or fleet.model.status)
        if is_manifest and fleet.model.spec.replicas is not None and autoscaler.spec.mode == "Apply":
            message = "each apply of this Fleet resets the size that its autoscaler chose; leave replicas out"
            warnings.append(str(fleet.document.problem(("spec", "replicas"), message)))
    return warnings


def _target_faults(inventory: Inventory, parsed: Parsed[FleetAutoscaler]) -> Iterator[Problem]:
    """Errors in `what-if`, but only warnings here: the manifest is sound, and its target may change."""
    autoscaler = parsed.model
    if autoscaler is None:
        return
    target, problem = autoscaler.target, parsed.document.problem
    field = ("spec", "fleetName" if autoscaler.spec.fleet_name else "scaleTargetRef")
    fleet = inventory.fleets.get(target)
    if why := unsupported(target):
        yield problem(field, why)
    elif fleet is None:
        namesakes = inventory.namesakes(target)
        if namesakes or inventory.live:
            yield problem(field, f"{target} was not found" + (f"; {namesakes}" if namesakes else ""))
    elif fleet.model:
        for key in keys_named(autoscaler.spec.policy):
            if key not in read_fleet(fleet.model).template:
                yield problem(("spec", "policy"), f"the server template of {target} has no {key}")
