"""Tells whether the template of one of Agones's GameServerSets says the same as a template of ours."""

from typing import Any

from pydantic import ValidationError

from autoscaler.kube.quantities import quantity
from crds.external.fleet import DEFAULT_CAPACITY
from crds.gameserverset import Template

# Agones's CRD adds this to every template.
_ADDED = "immutableReplicas"


def as_template(stored: Any) -> Template | None:
    """Returns the template of an Agones set as one of ours, or None if we could not make servers from it."""
    try:
        return Template.model_validate(stored | {"spec": {k: v for k, v in stored["spec"].items() if k != _ADDED}})
    except (ValidationError, LookupError, TypeError, AttributeError):
        return None


def is_same_template(ours: Template, theirs: Template) -> bool:
    """Agones's copy has been through Go, which adds and drops empty values, and writes `cpu: 0.5` as `500m`."""
    return _is_same(ours.content, theirs.content, ())


def _is_same(one: Any, other: Any, path: tuple[str, ...]) -> bool:
    if isinstance(one, dict) or isinstance(other, dict):
        one, other = one or {}, other or {}
        both = isinstance(one, dict) and isinstance(other, dict)
        return both and all(_is_same(one.get(key), other.get(key), (*path, key)) for key in {*one, *other} - {_ADDED})
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_is_same(a, b, path) for a, b in zip(one, other, strict=True))
    if path[:2] in (("spec", "counters"), ("spec", "lists")) and path[-1] == "capacity":
        one, other = (DEFAULT_CAPACITY if each is None else each for each in (one, other))
    if one == other or not (one or other):
        return True
    return "resources" in path and quantity(one) is not None and quantity(one) == quantity(other)
