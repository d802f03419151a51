"""Chooses the Fleets and autoscalers that move, and builds their new manifests."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from autoscaler.dryrun.inputs.inventory import InputError, Inventory, target_as_written
from autoscaler.manifests.resources import Parsed, parse
from autoscaler.operations.migrate.managers import TRACKING, managers
from autoscaler.operations.migrate.set_spec import Json, set_spec
from autoscaler.operations.migrate.steps import FleetToAdopt, adoption_steps
from autoscaler.platforms.templates import part
from crds.base import API_VERSION, Model, without_nulls
from crds.fleetautoscaler import AGONES_API_VERSION, FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from crds.labels import HOLD
from crds.parsing.problems import Problem

_Autoscaler = Parsed[FleetAutoscaler]
# These describe the old object, and would mislead kubectl or a reader about the new one.
_STALE = frozenset({"kubectl.kubernetes.io/last-applied-configuration", "agones.dev/sdk-version", HOLD})


@dataclass
class Migration:
    manifests: list[Json] = field(default_factory=list)
    # What was changed, and then the steps to take.
    notes: list[str] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def migrate(inventory: Inventory, name: str | None = None, *, fleets: bool = False, advise: bool = False) -> Migration:
    """Converts each Agones autoscaler. With `fleets`, each Fleet too, and its autoscalers are retargeted.

    With `advise`, ours are in Advise mode, to run beside Agones's. Raises InputError.
    """
    check_route(fleets=fleets, advise=advise)
    all_fleets = [parsed for parsed in inventory.targets.values() if _is_fleet(parsed)] if fleets else []
    chosen: list[Parsed[Any]] = inventory.select([*all_fleets, *inventory.autoscalers], name, "autoscaler or Fleet")
    # A Fleet and its autoscalers move together, whichever was named.
    targets = {_target(parsed) for parsed in chosen}
    converter = _Converter(inventory)
    moved = set()
    for fleet in all_fleets:
        if _target(fleet) in targets and converter.move_fleet(fleet):
            moved.add(_target(fleet))
    for scaler in chosen:
        if _is_fleet(scaler) or _target(scaler) in moved:
            continue
        if advise and _is_agones(scaler):
            converter.add_adviser(scaler)
        elif _is_agones(scaler) or scaler.errors:
            converter.add_autoscaler(scaler)
    migration = converter.migration
    migration.manifests.sort(key=lambda manifest: manifest["kind"] != "GameServerSet")
    migration.notes += adoption_steps(converter.adoptions, to_apply=bool(migration.manifests))
    return migration


def check_route(*, fleets: bool, advise: bool) -> None:
    """Raises InputError if the two options contradict each other."""
    if fleets and advise:
        raise InputError(
            "--advise can't go with --fleets: a set takes the Fleet's servers over, and Advise would leave nothing to "
            "size it. Use --advise to compare, and --fleets later to move"
        )


class _Converter:
    """Builds a `Migration`, one Fleet or autoscaler at a time."""

    def __init__(self, inventory: Inventory) -> None:
        self.migration = Migration(errors=list(inventory.manifests.problems))
        self.adoptions: list[FleetToAdopt] = []
        self._inventory = inventory
        self._ours = {
            (scaler.namespace, scaler.name): scaler for scaler in inventory.autoscalers if not _is_agones(scaler)
        }
        self._scalers: dict[TargetId | None, list[_Autoscaler]] = defaultdict(list)
        for scaler in inventory.autoscalers:
            self._scalers[_target(scaler)].append(scaler)
        self._adopters = {
            (game_set.namespace, game_set.model.spec.adopt_from.fleet): game_set.name
            for game_set in inventory.sets
            if game_set.model and game_set.model.spec.adopt_from
        }

    def move_fleet(self, fleet: Parsed[Any]) -> bool:
        """Adds a set and its autoscalers in place of a Fleet's. Returns False if the Fleet has to stay."""
        scalers = self._scalers[_target(fleet)]
        adopter = self._adopters.get((fleet.namespace, fleet.name))
        if adopter:
            # The Fleet is being wound down, so a set made from it now would get its size of 0.
            self._note(fleet, f"the set {adopter} already adopts this Fleet, so no other is printed.")
        elif not self._add_set(fleet, scalers):
            return False
        if fleet.model and (found := managers(fleet.document.body["metadata"])):
            self._warn(
                fleet,
                f"is managed by {' and '.join(found)}, which may restore its replicas, or recreate it once you delete "
                "it. Stop that from setting replicas first, and remove the Fleet there only once the set is Adopted",
            )
        agones = [scaler for scaler in scalers if _is_agones(scaler)]
        self.adoptions.append(
            FleetToAdopt(fleet.name, adopter or fleet.name, self._namespace(fleet), [scaler.name for scaler in agones])
        )
        return True

    def _add_set(self, fleet: Parsed[Any], scalers: list[_Autoscaler]) -> bool:
        refusals = fleet.errors or self._name_problems(fleet)
        if refusals:
            self.migration.errors += refusals
            return False
        spec, notes = set_spec(fleet.name, fleet.document.body["spec"])
        for scaler in scalers:
            deadline = part(scaler.document.body, "spec", "release", "progressDeadlineSeconds")
            if deadline and scaler.model and isinstance(spec.setdefault("strategy", {}), dict):
                spec["strategy"]["progressDeadlineSeconds"] = deadline
        if not self._add(fleet, GameServerSet, spec):
            return False
        for note in notes:
            self._note(fleet, note)
        if self._retarget(scalers):
            if spec.pop("replicas", None) is not None:
                self._note(fleet, "replicas is left out, because an autoscaler sets it.")
        elif scalers or "replicas" not in spec:
            size = spec.get("replicas", 0)
            self._warn(fleet, f"has no autoscaler here to size the set, so the set would stay at {size} replicas")
        return True

    def _name_problems(self, fleet: Parsed[Any]) -> list[Problem]:
        if len(fleet.name) > 63:
            message = "must be at most 63 characters long, for a Fleet as for a set, because it becomes a label's value"
        elif TargetId.our_set(fleet.namespace, fleet.name) in self._inventory.targets:
            message = f"a set has this name already; to move the servers, give it adoptFrom: {{fleet: {fleet.name}}}"
        else:
            return []
        return [fleet.document.problem(("metadata", "name"), message)]

    def _retarget(self, scalers: list[_Autoscaler]) -> bool:
        """Adds a Fleet's autoscalers for its set, without doubles. Returns whether any of them will size the set."""
        agones = [scaler for scaler in scalers if _is_agones(scaler)]
        ours = [scaler for scaler in scalers if not _is_agones(scaler)]
        heir = next((scaler for scaler in ours if not _advises(scaler)), None)
        if not heir and any(map(_asks_fleetscale, agones)):
            heir = next(iter(ours), None)
        if heir:
            for scaler in agones:
                self._note(scaler, f"Agones's autoscaler is not converted, because our {heir.name} takes its place.")
                self._warn_if_managed(scaler)
            sizing = [heir]
            advising = [scaler for scaler in ours if scaler is not heir]
        else:
            replaced = {scaler.name for scaler in agones}
            sizing = agones
            advising = [scaler for scaler in ours if scaler.name not in replaced]
        added = [self.add_autoscaler(scaler, to_set=True, must_apply=True) for scaler in sizing]
        for scaler in advising:
            self.add_autoscaler(scaler, to_set=True)
        return any(added)

    def add_adviser(self, scaler: _Autoscaler) -> None:
        """Adds a copy of an Agones autoscaler that only reports, unless the copy would change what Agones is told."""
        if _asks_fleetscale(scaler):
            self._note(scaler, "is left out, because it asks fleetscale already, and a copy would ask itself.")
        elif self.add_autoscaler(scaler, advise=True):
            self._note(scaler, "ours only reports what it would do. Keep the Agones autoscaler, which sizes the Fleet.")

    def add_autoscaler(
        self, scaler: _Autoscaler, *, to_set: bool = False, must_apply: bool = False, advise: bool = False
    ) -> bool:
        """Adds an autoscaler of ours in place of this one. Returns False, and adds errors, if that can't be done.

        `to_set` points it at the set that takes its Fleet's place, and `must_apply` takes it out of Advise mode.
        """
        namesake = self._ours.get((scaler.namespace, scaler.name))
        if scaler.model is None:
            self.migration.errors += scaler.errors
            return False
        if namesake and _target(namesake) != _target(scaler):
            message = "one of our autoscalers has this name and another target, and would be overwritten"
            self.migration.errors.append(scaler.document.problem(("metadata", "name"), message))
            return False
        spec: Json = without_nulls(scaler.document.body["spec"])
        if advise:
            spec["mode"] = "Advise"
        if to_set:
            reference = {"apiVersion": API_VERSION, "kind": "GameServerSet", "name": scaler.model.target.name}
            rest = {key: value for key, value in spec.items() if key not in ("fleetName", "scaleTargetRef")}
            spec = {"scaleTargetRef": reference} | rest
            if spec.pop("release", None) is not None:
                self._note(scaler, "release is left out, because a set aborts a bad release by its strategy.abortOn.")
            if namesake and part(namesake.document.body, "spec", "fleetName"):
                # `kubectl apply` removes an absent field only if it once applied it, and both at once are refused.
                spec["fleetName"] = None
        if must_apply and namesake and _advises(namesake):
            spec["mode"] = "Apply"
            self._note(scaler, "mode is now Apply, because no Agones autoscaler will be left to take its advice.")
        if not self._add(scaler, FleetAutoscaler, spec):
            return False
        if namesake and namesake is not scaler:
            self._warn(scaler, "has the name of one of our autoscalers, so applying this overwrites that one")
        if advise:
            return True
        if _is_agones(scaler) and not to_set:
            self._note(scaler, "ours yields until you delete the Agones autoscaler.")
        self._warn_if_managed(scaler)
        return True

    def _add(self, source: Parsed[Any], kind: type[Model], spec: Json) -> bool:
        """Adds a manifest with this spec and the source's name and marks. Returns False if it would not be valid."""
        written = source.document.body["metadata"]
        metadata: Json = {"name": source.name}
        if namespace := self._namespace(source):
            metadata["namespace"] = namespace
        # One of ours stays the same object, so whatever tracks it still should.
        claims = frozenset() if source.api_version == API_VERSION else TRACKING
        left_out = []
        for section in ("labels", "annotations"):
            marks = written.get(section) or {}
            left_out += [key for key in marks if key in claims]
            kept = {key: value for key, value in marks.items() if key not in claims | _STALE}
            if kept:
                metadata[section] = kept
        manifest = {"apiVersion": API_VERSION, "kind": kind.__name__, "metadata": metadata, "spec": spec}
        # The fields keep their paths, so a problem can point to its line in the source.
        with_lines = source.document.with_lines or (lambda: source.document.body)
        parsed = parse(replace(source.document, body=manifest, with_lines=with_lines), kind)
        if parsed.errors:
            self.migration.errors += parsed.errors
            return False
        self.migration.manifests.append(manifest)
        if kind is GameServerSet:
            self.migration.warnings += map(str, parsed.warnings)
        if left_out:
            why = "so that no deploy tool takes it for its own and prunes it"
            self._note(source, f"the new {kind.__name__} leaves out {', '.join(left_out)}, {why}.")
        return True

    def _namespace(self, source: Parsed[Any]) -> str | None:
        return part(source.document.body, "metadata", "namespace") or self._inventory.namespace

    def _warn_if_managed(self, scaler: _Autoscaler) -> None:
        if scaler.model and (found := managers(scaler.document.body["metadata"])):
            risk = (
                "may recreate it once you delete it, and fleetscale yields while it exists. Remove it there"
                if _is_agones(scaler)
                else "may point it back at the Fleet. Make this change there"
            )
            self._warn(scaler, f"is managed by {' and '.join(found)}, which {risk}")

    def _note(self, source: Parsed[Any], text: str) -> None:
        self.migration.notes.append(f"{source.namespace}/{source.name}: {text}")

    def _warn(self, source: Parsed[Any], text: str) -> None:
        whose = "Agones's " if _is_agones(source) else ""
        self.migration.warnings.append(f"{whose}{source.kind} {source.namespace}/{source.name} {text}.")


def _target(parsed: Parsed[Any]) -> TargetId | None:
    """Returns a Fleet's own id or an autoscaler's target. An invalid autoscaler may still name its Fleet."""
    if _is_fleet(parsed):
        return TargetId.fleet(parsed.namespace, parsed.name)
    if parsed.typed:
        target: TargetId = parsed.typed.target
        return target
    return target_as_written(parsed)


def _is_fleet(parsed: Parsed[Any]) -> bool:
    return parsed.kind == "Fleet"


def _is_agones(parsed: Parsed[Any]) -> bool:
    return parsed.api_version == AGONES_API_VERSION


def _advises(scaler: _Autoscaler) -> bool:
    return bool(part(scaler.document.body, "spec", "mode") == "Advise")


def _asks_fleetscale(scaler: _Autoscaler) -> bool:
    """Whether an autoscaler calls our webhook server. The chart's Services all have "fleetscale" in their names."""
    policies = [policy for _, _, policy in scaler.model.spec.policy.nodes] if scaler.model else []
    return any(policy.type == "Webhook" and "fleetscale" in policy.block.address for policy in policies)
