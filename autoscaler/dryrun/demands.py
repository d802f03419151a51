"""Gives each autoscaler of a dry run its FleetDemands, and says why one does not count."""

from collections.abc import Collection, Iterable, Iterator

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.reports import DemandRow
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.templates import part
from crds.base import API_VERSION, FieldPath
from crds.conditions import LAST_TIME, to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetdemand import MAX_PER_AUTOSCALER, FleetDemand, FleetDemandSpec
from crds.parsing.problems import closest
from policies.waiting.report import Report, report_of
from policies.wording import lasted

# No real name can be like this.
_ASSUMED = "(assumed)"


def counting_for(inventory: Inventory, autoscaler: FleetAutoscaler) -> dict[str, FleetDemandSpec]:
    """Returns the valid FleetDemands that count for an autoscaler, by name."""
    if autoscaler.is_agones_kind:
        return {}
    named = inventory.demands_naming(autoscaler.metadata.namespace, autoscaler.metadata.name)
    return {parsed.name: parsed.model.spec for parsed in named[:MAX_PER_AUTOSCALER] if parsed.model}


def reports_for(
    inventory: Inventory, autoscaler: FleetAutoscaler, now: float, waiting: int | None
) -> dict[str, Report]:
    """Returns an autoscaler's reports, by name. `waiting` takes the place of all that they say of who waits."""
    reports = {}
    for name, spec in counting_for(inventory, autoscaler).items():
        report = report_of(spec)
        if waiting is not None or not _is_fresh(spec, now):
            report = Report(expected=report.expected)
        reports[name] = report
    if waiting is not None and not autoscaler.is_agones_kind:
        reports[_ASSUMED] = Report(waiting, now)
    return reports


def _is_fresh(spec: FleetDemandSpec, now: float) -> bool:
    return spec.lapses_at is not None and now < spec.lapses_at and not spec.is_dated_ahead(now)


def has_reporter(inventory: Inventory, autoscaler: FleetAutoscaler) -> bool:
    """Whether anything says who waits. In a file, a report is bound to have lapsed."""
    specs = counting_for(inventory, autoscaler).values()
    return any(_is_fresh(spec, inventory.read_at) if inventory.live else spec.waiting is not None for spec in specs)


def report_notes(inventory: Inventory, autoscaler: FleetAutoscaler, waiting: int | None) -> Iterator[str]:
    """Yields a note if who waits is assumed, or can't be known."""
    if autoscaler.is_agones_kind:
        if waiting is not None:
            yield f"--waiting changes nothing here: only an autoscaler of {API_VERSION} is told who waits."
        return
    if waiting is not None:
        yield f"Assumed a fresh report of {waiting} waiting, in place of any other."
    if refusal := inventory.manifests.demands_refusal:
        yield f"No FleetDemand is counted, so the controller may choose more: {refusal}"


def naming_any(
    demands: Iterable[Parsed[FleetDemand]], autoscalers: Collection[tuple[str, str]]
) -> list[Parsed[FleetDemand]]:
    """Returns those that name one of these autoscalers, given by namespace and name, valid or not."""
    named = [(parsed, part(parsed.document.body, "spec", "autoscaler")) for parsed in demands]
    return [parsed for parsed, name in named if isinstance(name, str) and (parsed.namespace, name) in autoscalers]


def demand_row(inventory: Inventory, parsed: Parsed[FleetDemand], now: float) -> DemandRow:
    row = DemandRow(*parsed.identity, warnings=demand_warnings(inventory, parsed, now))
    if parsed.model is None:
        row.error = parsed.error_text
        return row
    spec = parsed.model.spec
    row.autoscaler = spec.autoscaler
    row.accepted = _refusal(inventory, parsed, spec) is None
    row.waiting = spec.waiting
    row.fresh = _is_fresh(spec, now)
    row.expected = sum(entry.requests for entry in spec.expected if entry.starts_at + entry.over_seconds >= now)
    return row


def demand_warnings(inventory: Inventory, parsed: Parsed[FleetDemand], now: float) -> list[str]:
    """Returns the warnings about a FleetDemand that both `what-if` and `validate` show."""
    warnings = list(parsed.warnings)
    if parsed.model:
        spec = parsed.model.spec
        if refusal := _refusal(inventory, parsed, spec):
            warnings.append(parsed.document.problem(("spec", "autoscaler"), refusal))
        warnings += [parsed.document.problem(path, message) for path, message in _time_cautions(inventory, spec, now)]
    return [str(warning) for warning in warnings]


def _time_cautions(inventory: Inventory, spec: FleetDemandSpec, now: float) -> Iterator[tuple[FieldPath, str]]:
    renewed_at = spec.renewed_at
    if spec.lapses_at is not None and renewed_at is not None and not _is_fresh(spec, now):
        if spec.is_dated_ahead(now):
            what = f"is {lasted(renewed_at - now)} in the future"
            advice = "check its reporter's clock"
        else:
            what = f"has lapsed, being {lasted(now - renewed_at)} old with a ttlSeconds of {spec.ttl_seconds}"
            advice = "check that its reporter runs"
        if not inventory.live:
            advice = f"to count it, give what-if --at {to_timestamp(min(renewed_at, LAST_TIME))} or --waiting N"
        elif _is_fresh(spec, inventory.read_at):
            advice = "it tells only of the present, so suppose a line with --waiting N"
        yield ("spec", "renewTime"), f"{what}, so waiting: {spec.waiting} does not count; {advice}"
    ends = [entry.starts_at + entry.over_seconds for entry in spec.expected]
    if ends and max(ends) < now and not _is_fresh(spec, now):
        yield ("spec", "expected"), f"has all passed, the last of it {lasted(now - max(ends))} ago"


def _refusal(inventory: Inventory, parsed: Parsed[FleetDemand], spec: FleetDemandSpec) -> str | None:
    """Returns why the controller would not accept it. Files with no autoscaler at all can't tell."""
    if (parsed.namespace, spec.autoscaler) in inventory.our_autoscalers:
        first = inventory.demands_naming(parsed.namespace, spec.autoscaler)[:MAX_PER_AUTOSCALER]
        if any(other.name == parsed.name for other in first):
            return None
        return f"only {MAX_PER_AUTOSCALER} FleetDemands count for one autoscaler, and {spec.autoscaler} has more"
    if not (inventory.live or inventory.autoscalers):
        return None
    where = "cluster" if inventory.live else "input"
    missing = f"names no autoscaler of namespace {parsed.namespace} in the {where}, so it counts for nothing"
    hint = _hint(inventory, parsed.namespace, spec.autoscaler)
    return f"{missing}; {hint}" if hint else missing


def _hint(inventory: Inventory, namespace: str, name: str) -> str | None:
    neighbours = [parsed for parsed in inventory.autoscalers if parsed.namespace == namespace]
    if any(parsed.name == name for parsed in neighbours):
        return f"{name} is of Agones's kind, and only one of {API_VERSION} is told who waits"
    for parsed in neighbours:
        if parsed.shape and parsed.shape.target.name == name:
            return f"{name} is a {parsed.shape.target.kind}, whose autoscaler is {parsed.name}"
    elsewhere = sorted(other for other, autoscaler in inventory.our_autoscalers if autoscaler == name)
    if elsewhere:
        return f"there is one in namespace {elsewhere[0]}, so set metadata.namespace to that"
    meant = closest(name, (parsed.name for parsed in neighbours))
    return f"did you mean {meant}?" if meant else None
