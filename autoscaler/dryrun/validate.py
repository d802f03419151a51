"""Checks that autoscalers and sets are valid, and warns about likely mistakes in them and their targets."""

import time
from collections.abc import Iterator
from typing import Any

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.nodes import landing_warnings
from autoscaler.dryrun.pools import pool_warnings
from autoscaler.dryrun.reports import ValidationReport, ValidationRow
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import platform_of, unsupported
from autoscaler.platforms.templates import part
from autoscaler.reporting.messages import NOTHING_SCALES, ZERO_MAXIMUM
from crds.fields.buffers import BufferPolicy
from crds.fields.schedule import parse_time
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from crds.labels import CORDONED_LABEL
from crds.parsing.problems import Problem, shown
from policies.census import Members
from policies.rollout.plan import NAME_TAKEN
from policies.rules.evaluation import keys_named, schedules_in
from policies.scale_down.strategies import strategy_for
from policies.snapshot import SnapshotOf

# The CRDs of these API groups require `replicas`, so a manifest can't leave it out.
_NEED_REPLICAS = ("game.kruise.io/", "carrier.ocgi.dev/")


def validate(inventory: Inventory, name: str | None = None) -> ValidationReport:
    """Return a row for each autoscaler, set and pool, and one for anything else in the input that could not be read."""
    manifests = inventory.manifests
    rows = [
        _row(each, [*warnings_for(inventory, each, time.time()), *map(str, _target_faults(inventory, each))])
        for each in inventory.select(manifests.autoscalers, name, "FleetAutoscaler")
    ]
    rows += [
        _row(each, _set_warnings(inventory, each)) for each in inventory.select(manifests.sets, None, "set") if not name
    ]
    pools = inventory.select(manifests.pools, None, "") if not name else []
    rows += [_row(each, list(pool_warnings(inventory, each))) for each in pools]
    rows += [
        _row(each, []) for each in inventory.select([*manifests.fleets, *inventory.workloads], None, "") if each.errors
    ]
    rows += [ValidationRow("", "", "", "", False, [problem]) for problem in inventory.problems]
    return ValidationReport(rows)


def _row(parsed: Parsed[Any], warnings: list[str]) -> ValidationRow:
    identity = parsed.api_version, parsed.kind, parsed.namespace, parsed.name
    return ValidationRow(*identity, not parsed.errors, parsed.errors, warnings)


def _set_warnings(inventory: Inventory, parsed: Parsed[GameServerSet]) -> list[str]:
    has_pods = parsed.model is not None and parsed.model.spec.server_kind == "Pod"
    fleet = parsed.typed.spec.fleet if parsed.typed else ""
    # A set may share its name with the Fleet that it exchanges servers with.
    clash = TargetId.fleet(parsed.namespace, parsed.name) in inventory.targets and not has_pods and fleet != parsed.name
    warnings = [*map(str, parsed.warnings), *[NAME_TAKEN] * clash, *map(str, _shared_fleet(inventory, parsed))]
    return warnings + set_landing_warnings(inventory, parsed)


def set_landing_warnings(inventory: Inventory, parsed: Parsed[GameServerSet]) -> list[str]:
    return _landing_warnings(inventory, parsed, TargetId.our_set(parsed.namespace, parsed.name))


def _landing_warnings(inventory: Inventory, parsed: Parsed[Any], target: TargetId) -> list[str]:
    named = parsed.model.spec.leave_nodes_with if parsed.model else None
    messages = landing_warnings(named, inventory.target(target)) if named else ()
    return [str(parsed.document.problem(("spec", "leaveNodesWith"), message)) for message in messages]


def _shared_fleet(inventory: Inventory, parsed: Parsed[GameServerSet]) -> Iterator[Problem]:
    """Yield a warning if other sets name the Fleet that this one adopts from or hands back to."""
    if parsed.typed is None or not (fleet := parsed.typed.spec.fleet):
        return
    others = [
        each.name
        for each in inventory.sets
        if each.namespace == parsed.namespace and each.name != parsed.name
        if each.typed and each.typed.spec.fleet == fleet
    ]
    if others:
        field = "adoptFrom" if parsed.typed.spec.adopt_from else "handBackTo"
        message = (
            f"{fleet} is also named by the set {', '.join(others[:5])}, so they would compete for the Fleet's size and "
            "its servers; name it in one set only"
        )
        yield parsed.document.problem(("spec", field, "fleet"), message)


def warnings_for(inventory: Inventory, parsed: Parsed[FleetAutoscaler], now: float) -> list[str]:
    """Return the warnings about an autoscaler that both `what-if` and `validate` show."""
    warnings = [str(warning) for warning in parsed.warnings]
    autoscaler = parsed.model
    if autoscaler is None:
        return warnings
    warnings += map(str, _spec_cautions(parsed, autoscaler, now))
    warnings += _landing_warnings(inventory, parsed, autoscaler.target)
    if conflict := inventory.conflict(autoscaler):
        warnings.append(conflict.message)
    warnings += _other_scalers(inventory, autoscaler) if autoscaler.spec.mode == "Apply" else []
    if _is_unscaled(inventory, autoscaler):
        warnings.append(NOTHING_SCALES)
    target = inventory.targets.get(autoscaler.target)
    if target and target.model:
        warnings += map(str, target.warnings)
        is_manifest = not target.model.metadata.uid and target.model.status is None
        if is_manifest and "replicas" in target.model.spec.model_fields_set and autoscaler.spec.mode == "Apply":
            fix = (
                "have your deploy tool ignore it"
                if target.api_version.startswith(_NEED_REPLICAS)
                else "leave replicas out"
            )
            message = f"each apply of this {target.kind} resets the size that its autoscaler chose; {fix}"
            warnings.append(str(target.document.problem(("spec", "replicas"), message)))
    return warnings


def _is_unscaled(inventory: Inventory, autoscaler: FleetAutoscaler) -> bool:
    """Whether nothing sizes the Fleet or set that is advised on. Files may just leave the other autoscaler out."""
    target = autoscaler.target
    if not inventory.live or autoscaler.spec.mode != "Advise" or target not in inventory.targets:
        return False
    return not (
        platform_of(target).hand_off or inventory.acting_on(target) or any(_other_scalers(inventory, autoscaler))
    )


def _other_scalers(inventory: Inventory, autoscaler: FleetAutoscaler) -> Iterator[str]:
    """Yield a warning for each object of another kind that scales the same target, such as an HPA or KEDA's."""
    target = autoscaler.target
    for body in inventory.scalers_of_other_kinds:
        ref = body["spec"]["scaleTargetRef"]
        namespace = part(body, "metadata", "namespace") or inventory.namespace or "default"
        # KEDA takes a Deployment where none is said.
        group, kind = (
            str(ref.get("apiVersion") or f"{target.group}/").rpartition("/")[0],
            ref.get("kind") or "Deployment",
        )
        if (group, kind, namespace, ref.get("name")) == (target.group, target.kind, target.namespace, target.name):
            other = f"{body.get('kind')} {part(body, 'metadata', 'name')}"
            yield f"The {other} also scales {target}. The two would conflict; remove one, or use Advise mode."


def _spec_cautions(parsed: Parsed[FleetAutoscaler], autoscaler: FleetAutoscaler, now: float) -> Iterator[Problem]:
    spec = autoscaler.spec
    # An ended schedule is only a warning, so that it can't block a deploy.
    for node, schedule in schedules_in(spec.policy):
        if schedule.between.end and parse_time(schedule.between.end) < now:
            path = ("spec", "policy", *node.path, "schedule", "between", "end")
            yield parsed.document.problem(path, "has passed, so this schedule never applies again")
    if spec.retire and not unsupported(autoscaler.target) and platform_of(autoscaler.target).hand_off:
        message = (
            f"does nothing on a {autoscaler.target.kind}, whose servers we can neither hide from its matchmaker nor "
            f"remove one by one. There, a server is not spare if it is outside allocatable, or if you give "
            f"it the label {CORDONED_LABEL}"
        )
        yield parsed.document.problem(("spec", "retire"), message)
    if autoscaler.hold_sources.asks_too_much(now):
        yield parsed.document.problem(("metadata", "annotations"), autoscaler.hold_sources.problem_at(now))
    if spec.max_replicas == 0:
        yield parsed.document.problem(("spec", "maxReplicas"), ZERO_MAXIMUM)
    buffer, written_by_hand = spec.policy.block, not autoscaler.metadata.uid
    asks_for_zero = (
        isinstance(buffer, BufferPolicy) and buffer.min_replicas == 0 and "min_replicas" in buffer.model_fields_set
    )
    if asks_for_zero and written_by_hand and spec.scale_to_zero is None:
        message = "0 does not mean that the fleet empties, since the buffer always stays; for that, set scaleToZero"
        yield parsed.document.problem(("spec", "policy", "buffer", "minReplicas"), message)


def _target_faults(inventory: Inventory, parsed: Parsed[FleetAutoscaler]) -> Iterator[Problem]:
    """Yield the ways in which the target does not suit its autoscaler.

    `what-if` treats them as errors. Here they are warnings, since the manifest is valid and its target may change.
    """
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
        if refused := strategy_for(SnapshotOf(found, Members())).refusal(autoscaler.spec):
            yield problem(field, refused[1])
        for key in keys_named(autoscaler.spec.policy, found.template):
            if key not in found.template:
                yield problem(("spec", "policy"), f"the server template of {target} has no {key}")
        labels = autoscaler.spec.retire.remove_labels if autoscaler.spec.retire else None
        if labels and not platform_of(target).hand_off and found.server_labels().keys().isdisjoint(labels):
            message = (
                f"the server template of {target} has none of these, so a cordon may hide nothing from the matchmaker"
            )
            yield problem(("spec", "retire", "removeLabels"), message)
        present = {key.name for key in (*found.template, *inventory.snapshot(found).members.capacity)}
        for name in autoscaler.spec.scale_down.occupied_keys or ():
            if name not in present:
                message = f"the server template of {target} has no counter or list {shown(name)}"
                yield problem(("spec", "scaleDown", "occupiedKeys"), message)
