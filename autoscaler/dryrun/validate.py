"""Checks that autoscalers and sets are valid, and warns about likely mistakes in them and their targets."""

import time
from collections.abc import Iterator
from typing import Any

from autoscaler.dryrun.demands import demand_warnings, naming_any
from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.nodes import landing_warnings
from autoscaler.dryrun.pools import pool_warnings
from autoscaler.dryrun.reports import ValidationReport, ValidationRow
from autoscaler.dryrun.sets import set_warnings
from autoscaler.dryrun.stranding import waiting_cautions
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import find_platform, platform_of, servers_of, unsupported
from autoscaler.platforms.templates import part
from autoscaler.reporting.messages import NOTHING_SCALES, ZERO_MAXIMUM
from crds.base import FieldPath
from crds.fields.buffers import BufferPolicy
from crds.fields.schedule import parse_time
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.labels import CORDONED_LABEL
from crds.parsing.problems import shown
from policies.census import Members
from policies.rules.evaluation import keys_named, schedules_in
from policies.scale_down.strategies import strategy_for
from policies.snapshot import SnapshotOf, Target

# A field of the autoscaler, and what is doubtful about it.
_Caution = tuple[FieldPath, str]


def validate(inventory: Inventory, name: str | None = None) -> ValidationReport:
    """Returns a row for each autoscaler, set, pool and FleetDemand, and for anything else that can't be read."""
    manifests = inventory.manifests
    rows = []
    for parsed in inventory.select(manifests.autoscalers, name, "FleetAutoscaler"):
        warnings = warnings_for(inventory, parsed, time.time())
        if parsed.model:
            warnings += _located(parsed, _target_cautions(inventory, parsed.model))
        rows.append(_row(parsed, warnings))
    if not name:
        rows += [_row(game_set, set_warnings(inventory, game_set)) for game_set in inventory.visible(manifests.sets)]
        rows += [_row(pool, pool_warnings(inventory, pool)) for pool in inventory.visible(manifests.pools)]
    demands = inventory.visible(manifests.demands)
    if name:
        demands = naming_any(demands, {(row.namespace, row.name) for row in rows})
    rows += [_row(demand, demand_warnings(inventory, demand, time.time())) for demand in demands]
    rows += [_row(target, []) for target in inventory.visible(inventory.foreign_targets) if target.errors]
    rows += [ValidationRow("", "", "", "", valid=False, errors=[problem]) for problem in inventory.problems]
    return ValidationReport(rows)


def _row(parsed: Parsed[Any], warnings: list[str]) -> ValidationRow:
    return ValidationRow(*parsed.identity, valid=not parsed.errors, errors=parsed.errors, warnings=warnings)


def _located(parsed: Parsed[Any], cautions: Iterator[_Caution]) -> list[str]:
    return [str(parsed.document.problem(path, message)) for path, message in cautions]


def warnings_for(
    inventory: Inventory, parsed: Parsed[FleetAutoscaler], now: float, *, is_reported: bool = False
) -> list[str]:
    """Returns the warnings about an autoscaler that both `what-if` and `validate` show.

    `is_reported` supposes that something says who waits.
    """
    warnings = [str(warning) for warning in parsed.warnings]
    autoscaler = parsed.model
    if autoscaler is None:
        return warnings
    applies = autoscaler.spec.mode == "Apply"
    warnings += _located(parsed, _spec_cautions(autoscaler, now))
    warnings += _located(parsed, waiting_cautions(inventory, autoscaler, is_reported=is_reported))
    warnings += landing_warnings(inventory, parsed, autoscaler.target)
    if conflict := inventory.conflict(autoscaler):
        warnings.append(conflict.message)
    if applies:
        for other in _other_scalers(inventory, autoscaler.target):
            warnings.append(
                f"The {other} also scales {autoscaler.target}. The two would conflict; remove one, or use Advise mode."
            )
    elif _is_unscaled(inventory, autoscaler.target):
        warnings.append(NOTHING_SCALES)
    target = inventory.targets.get(autoscaler.target)
    if target and target.model:
        warnings += map(str, target.warnings)
        if applies:
            warnings += _located(target, _replicas_cautions(autoscaler.target, target.model))
    return warnings


def _replicas_cautions(target: TargetId, model: Any) -> Iterator[_Caution]:
    is_manifest = not model.metadata.uid and model.status is None
    if is_manifest and "replicas" in model.spec.model_fields_set:
        fix = "have your deploy tool ignore it" if platform_of(target).requires_replicas else "leave replicas out"
        yield ("spec", "replicas"), f"each apply of this {target.kind} resets the size that its autoscaler chose; {fix}"


def _is_unscaled(inventory: Inventory, target: TargetId) -> bool:
    """Whether nothing is known to size a target in the cluster. Files may just leave the other autoscaler out."""
    if not inventory.live or target not in inventory.targets or not platform_of(target).sees_other_autoscalers:
        return False
    return not (inventory.acting_on(target) or _other_scalers(inventory, target))


def _other_scalers(inventory: Inventory, target: TargetId) -> list[str]:
    """Names the objects of other kinds that scale this target, such as an HPA or KEDA's."""
    found = []
    for body in inventory.scalers_of_other_kinds:
        reference = body["spec"]["scaleTargetRef"]
        api_version = reference.get("apiVersion")
        group = str(api_version).rpartition("/")[0] if api_version else target.group
        kind = reference.get("kind") or "Deployment"  # That is KEDA's default.
        namespace = part(body, "metadata", "namespace") or inventory.namespace or "default"
        if (group, kind, namespace, reference.get("name")) == target:
            found.append(f"{body.get('kind')} {part(body, 'metadata', 'name')}")
    return found


def _spec_cautions(autoscaler: FleetAutoscaler, now: float) -> Iterator[_Caution]:
    spec = autoscaler.spec
    # An ended schedule is only a warning, so that it can't block a deploy.
    for node, schedule in schedules_in(spec.policy):
        if schedule.between.end and parse_time(schedule.between.end) < now:
            path = ("spec", "policy", *node.path, "schedule", "between", "end")
            yield path, "has passed, so this schedule never applies again"
    platform = find_platform(autoscaler.target)
    if spec.retire and platform and not platform.servers.can_cordon:
        message = (
            f"does nothing on a {autoscaler.target.kind}, whose servers we can neither hide from its matchmaker nor "
            f"remove one by one. There, a server is not spare if it is outside allocatable, or if you give "
            f"it the label {CORDONED_LABEL}"
        )
        yield ("spec", "retire"), message
    if autoscaler.hold_sources.asks_too_much(now):
        yield ("metadata", "annotations"), autoscaler.hold_sources.problem_at(now)
    if spec.max_replicas == 0:
        yield ("spec", "maxReplicas"), ZERO_MAXIMUM
    block = spec.policy.block
    asks_for_zero = (
        isinstance(block, BufferPolicy) and block.min_replicas == 0 and "min_replicas" in block.model_fields_set
    )
    is_hand_written = not autoscaler.metadata.uid
    if asks_for_zero and is_hand_written and spec.scale_to_zero is None:
        message = "0 does not mean that the fleet empties, since the buffer always stays; for that, set scaleToZero"
        yield ("spec", "policy", "buffer", "minReplicas"), message


def _target_cautions(inventory: Inventory, autoscaler: FleetAutoscaler) -> Iterator[_Caution]:
    """Yields the ways in which the target does not suit its autoscaler.

    `what-if` treats them as errors. Here they are warnings, since the manifest is valid and its target may change.
    """
    target_id = autoscaler.target
    field = ("spec", "fleetName" if autoscaler.spec.fleet_name else "scaleTargetRef")
    if why := unsupported(target_id):
        yield field, why
    elif target_id not in inventory.targets:
        if hint := inventory.namesakes(target_id):
            yield field, f"{target_id} was not found; {hint}"
        elif inventory.live:
            yield field, f"{target_id} was not found"
    elif target := inventory.target(target_id):
        if refusal := strategy_for(SnapshotOf(target, Members())).refusal(autoscaler.spec):
            yield field, refusal[1]
        yield from _template_cautions(inventory, autoscaler, target)


def _template_cautions(inventory: Inventory, autoscaler: FleetAutoscaler, target: Target) -> Iterator[_Caution]:
    spec = autoscaler.spec
    template = f"the server template of {target.id}"
    for key in keys_named(spec.policy, target.template):
        if key not in target.template:
            yield ("spec", "policy"), f"{template} has no {key}"
    labels = spec.retire.remove_labels if spec.retire else None
    if labels and servers_of(target).can_cordon and target.server_labels().keys().isdisjoint(labels):
        message = f"{template} has none of these, so a cordon may hide nothing from the matchmaker"
        yield ("spec", "retire", "removeLabels"), message
    present = {key.name for key in (*target.template, *inventory.snapshot(target).members.capacity)}
    for name in spec.scale_down.occupied_keys or ():
        if name not in present:
            yield ("spec", "scaleDown", "occupiedKeys"), f"{template} has no counter or list {shown(name)}"
