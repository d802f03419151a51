"""Turns Agones's manifests into ours."""

from dataclasses import dataclass, field
from typing import Any

from autoscaler.dryrun.inputs.inventory import Inventory
from crds.base import API_VERSION, Model, without_nulls
from crds.fleetautoscaler import AGONES_API_VERSION, FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from crds.manifests.document import Document
from crds.manifests.resources import Parsed, parse
from crds.parsing.problems import Problem

Json = dict[str, Any]
# These describe the old object, and would mislead kubectl, Helm or a reader about the new one.
_STALE_ANNOTATIONS = ("kubectl.kubernetes.io/last-applied-configuration", "agones.dev/sdk-version", "meta.helm.sh/")


@dataclass
class Migration:
    manifests: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)


def migrate(inventory: Inventory, name: str | None = None, *, fleets: bool = False) -> Migration:
    """Convert each Agones autoscaler to ours. With `fleets`, also convert each Fleet and retarget its autoscaler."""
    migration = Migration(errors=list(inventory.manifests.problems))
    all_fleets = [each for each in inventory.targets.values() if each.kind == "Fleet" and fleets]
    chosen: list[Parsed[Any]] = inventory.select([*all_fleets, *inventory.autoscalers], name, "autoscaler or Fleet")
    # A Fleet and its autoscaler move together, whichever was named.
    targets = {_target(each) for each in chosen}
    converted = set()
    for fleet in (each for each in all_fleets if _target(each) in targets):
        if _add(migration, fleet, GameServerSet, _set_spec(fleet, inventory, migration)):
            converted.add(_target(fleet))
    named = {id(each) for each in chosen}
    for scaler in inventory.autoscalers:
        moves = _target(scaler) in converted
        if moves or (id(scaler) in named and (scaler.api_version == AGONES_API_VERSION or scaler.errors)):
            _add(migration, scaler, FleetAutoscaler, _autoscaler_spec(scaler, moves, migration))
    return migration


def _target(parsed: Parsed[Any]) -> TargetId | None:
    if parsed.kind == "Fleet":
        return TargetId.fleet(parsed.namespace, parsed.name)
    return parsed.model.target if parsed.model else None


def _set_spec(fleet: Parsed[Any], inventory: Inventory, migration: Migration) -> Json | None:
    if fleet.model is None:
        return None
    spec: Json = without_nulls(fleet.document.body["spec"])
    if inventory.acting_on(TargetId.fleet(fleet.namespace, fleet.name)) and spec.pop("replicas", None) is not None:
        migration.notes.append(f"{fleet.namespace}/{fleet.name}: replicas is left out, because an autoscaler sets it.")
    return spec


def _autoscaler_spec(scaler: Parsed[FleetAutoscaler], to_set: bool, migration: Migration) -> Json | None:
    if scaler.model is None:
        return None
    spec: Json = without_nulls(scaler.document.body["spec"])
    if scaler.model.is_agones_kind:
        migration.notes.append(f"{scaler.namespace}/{scaler.name}: ours yields until you delete the Agones autoscaler.")
    if not to_set:
        return spec
    reference = {"apiVersion": API_VERSION, "kind": "GameServerSet", "name": scaler.model.target.name}
    return {"scaleTargetRef": reference} | {k: v for k, v in spec.items() if k not in ("fleetName", "scaleTargetRef")}


def _add(migration: Migration, source: Parsed[Any], kind: type[Model], spec: Json | None) -> bool:
    if spec is None:
        migration.errors += source.errors
        return False
    written = source.document.body["metadata"]
    metadata = {key: written[key] for key in ("name", "namespace", "labels") if written.get(key)}
    if isinstance(annotations := written.get("annotations"), dict) and (
        kept := {key: value for key, value in annotations.items() if not key.startswith(_STALE_ANNOTATIONS)}
    ):
        metadata["annotations"] = kept
    manifest = {"apiVersion": API_VERSION, "kind": kind.__name__, "metadata": metadata, "spec": spec}
    errors = parse(Document(manifest, source.document.file, source.document.line), kind).errors
    migration.errors += errors
    migration.manifests += [] if errors else [manifest]
    return not errors
