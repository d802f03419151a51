"""Tells whether two templates say the same although one has been through Agones, and names a Fleet's revision."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from autoscaler.kube.quantities import quantity
from crds.external.fleet import DEFAULT_CAPACITY
from crds.gameserverset import Template

# Agones's CRD adds this to every template.
_ADDED = "immutableReplicas"
_COUNTED = (("spec", "counters"), ("spec", "lists"))
_MAPS = {"labels", "annotations", "nodeSelector", "matchLabels", "requests", "limits"}
_QUANTITIES = {"resources", "overhead", "sizeLimit", "divisor"}
# The fields of a pod where false, 0 or "" means something else than leaving the field out.
_ZERO_IS_NO_DEFAULT = {
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "defaultMode",
    "enableServiceLinks",
    "fsGroup",
    "hostUsers",
    "runAsGroup",
    "runAsUser",
    "storageClassName",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
}


def as_template(stored: Any) -> Template | None:
    """Returns the template of an Agones set as one of ours, or None if we could not make servers from it."""
    try:
        spec = {field: value for field, value in stored["spec"].items() if field != _ADDED}
        return Template.model_validate(stored | {"spec": spec})
    except (ValidationError, LookupError, TypeError, AttributeError):
        return None


def is_same_template(ours: Template, theirs: Template) -> bool:
    """Whether two templates say the same.

    Agones's copy has been through Go, which adds and drops empty values, and writes `cpu: 0.5` as `500m`.
    """
    return _is_same(ours.content, theirs.content, ())


def same_revision(content: Any, ours: Mapping[str, Any]) -> str:
    """Returns the revision among `ours` that says the same as a template's content, or "". The last one wins."""
    return next((revision for revision in reversed(list(ours)) if _is_same(ours[revision], content, ())), "")


def fleet_revision(template: Any) -> str:
    """Returns the hash of a Fleet's template, which the copy in its GameServerSet shares.

    Agones's autoscaler rewrites the Fleet's own template in the same way when it resizes it, and that is no release.
    """
    text = json.dumps(_canonical(template, ()), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def is_stripped_copy(copy: Any, template: Any) -> bool:
    """Whether a copy differs from a template only by lacking fields, as it does those that Agones does not know."""
    return _is_within(_canonical(copy, ()), _canonical(template, ()))


def _is_within(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_is_within(inner, whole.get(key)) for key, inner in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(_is_within, part, whole))
    return bool(part == whole)


def _canonical(value: Any, path: tuple[str, ...]) -> Any:
    """Returns one form for all the values that `_is_same` takes for the same. None stands for an absent one."""
    if value is None:
        return None
    if isinstance(value, dict):
        if path[:-1] in _COUNTED and value.get("capacity") is None:
            value = value | {"capacity": DEFAULT_CAPACITY}
        fields = {key: _canonical(inner, (*path, key)) for key, inner in value.items() if key != _ADDED}
        value = {key: inner for key, inner in fields.items() if inner is not None}
    elif isinstance(value, list):
        value = [_canonical(inner, path) for inner in value]
    elif _QUANTITIES.intersection(path) and (amount := quantity(value or 0)) is not None:
        value = float(amount)
    return value if value or _differs_from_absent(path) else None


def _is_same(one: Any, other: Any, path: tuple[str, ...]) -> bool:
    if (one is None) != (other is None) and _differs_from_absent(path):
        return False
    if isinstance(one, dict) or isinstance(other, dict):
        return _has_same_fields(one or {}, other or {}, path)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_is_same(a, b, path) for a, b in zip(one, other, strict=True))
    if path[:2] in _COUNTED and path[-1] == "capacity":
        one = DEFAULT_CAPACITY if one is None else one
        other = DEFAULT_CAPACITY if other is None else other
    if one == other or not (one or other):
        return True
    amount = quantity(one or 0) if _QUANTITIES.intersection(path) else None
    return amount is not None and amount == quantity(other or 0)


def _has_same_fields(one: Any, other: Any, path: tuple[str, ...]) -> bool:
    if not (isinstance(one, dict) and isinstance(other, dict)):
        return False
    return all(_is_same(one.get(key), other.get(key), (*path, key)) for key in {*one, *other} - {_ADDED})


def _differs_from_absent(path: tuple[str, ...]) -> bool:
    """Whether even an empty value says something here. Go keeps such a value: it is a map's entry, or a pointer."""
    return len(path) > 1 and (path[:-1] in _COUNTED or path[-2] in _MAPS or path[-1] in _ZERO_IS_NO_DEFAULT)
