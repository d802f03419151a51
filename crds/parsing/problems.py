"""Describes faults in a manifest, in words that name the cause and the fix."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, get_args

import msgspec
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from crds.base import FieldPath, Model

UNRENDERED_TEMPLATE = (
    "this is an unrendered Helm template; render it first: helm template CHART | fleetscale validate -f -"
)
_EXPECTED = {
    "int_type": "a whole number",
    "int_or_percent_type": "a whole number or a percentage such as 20%",
    "string_type": "text",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a block of fields",
    "model_type": "a block of fields",
}
_BOUNDS = {
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "string_too_short": "must not be empty",
    "string_too_long": "must be at most {max_length} characters long",
    "too_short": "must have at least {min_length} entry",
    "too_long": "must have at most {max_length} entries",
}


class Problem(msgspec.Struct, frozen=True):
    """Describes one fault, and where it is. `file` and `line` are None if the object did not come from a file."""

    message: str
    field: str = ""
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return ": ".join(part for part in (place, self.field, self.message) if part)


def dotted(path: FieldPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def undotted(text: str) -> FieldPath:
    return tuple(int(index) if index else name for index, name in re.findall(r"\[(\d{1,9})\]|([^.\[]+)", text))


def closest(word: str, choices: Iterable[str]) -> str | None:
    """Returns the choice that `word` is most likely a misspelling of."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=0.75)
    return by_lower[matches[0]] if matches else None


def shown(value: object) -> str:
    """Formats a user's value for a message. The result is short, however large the value."""
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "a block of fields"
    text = msgspec.json.encode(value, enc_hook=str).decode() if not isinstance(value, str) else f'"{value}"'
    return text if len(text) <= 60 else f"{text[:57]}..."


def faults(error: ValidationError, model: type[Model], body: object) -> Iterator[tuple[FieldPath, str]]:
    """Rewords pydantic's findings for someone who is looking at YAML."""
    details = error.errors()
    # A misspelt field is also reported as missing; saying so twice would only confuse.
    misspelt = {
        (*detail["loc"][:-1], _meant(model, detail["loc"])) for detail in details if detail["type"] == "extra_forbidden"
    }
    for detail in details:
        if not (detail["type"] == "missing" and detail["loc"] in misspelt):
            yield detail["loc"], _reword(detail, model, _value_at(body, detail["loc"]))


def _value_at(node: Any, path: FieldPath) -> object:
    for part in path:
        try:
            node = node[part]
        except (LookupError, TypeError):
            return None
    return node


def _reword(detail: ErrorDetails, model: type[Model], value: object) -> str:
    kind = detail["type"]
    context = detail.get("ctx", {})
    if kind == "extra_forbidden":
        return _unknown_field(model, detail["loc"])
    if kind == "missing":
        return "is required"
    if isinstance(value, str) and "{{" in value:
        return UNRENDERED_TEMPLATE
    if kind in _EXPECTED:
        return _wrong_type(kind, value)
    if kind in _BOUNDS:
        return _BOUNDS[kind].format(**context)
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        meant = closest(value, choices) if isinstance(value, str) else None
        guess = f"; did you mean {meant}?" if meant else ""
        return f"must be {' or '.join(choices)}, not {shown(value)}{guess}"
    if kind == "string_pattern_mismatch":
        return _wrong_form(context["pattern"], value)
    return detail["msg"].removeprefix("Value error, ")


def _wrong_form(pattern: str, value: object) -> str:
    """Says in words what a field's regular expression asks for."""
    if pattern.endswith("%$"):
        return f"must be a percentage from 50% to 99.9999%, not {shown(value)}"
    if "{64}" in pattern:
        return "must be a SHA-256: 64 hexadecimal digits"
    if "A-Z" in pattern:
        return f"{shown(value)} must be letters and digits, with - _ . only in between"
    return f"{shown(value)} is not a valid name: use lower-case letters, digits and inner hyphens"


def _wrong_type(kind: str, value: object) -> str:
    message = f"must be {_EXPECTED[kind]}, not {shown(value)}"
    quoted = {"int_type": r"-?\d+", "bool_type": "(?i)true|false"}.get(kind)
    if quoted and isinstance(value, str) and re.fullmatch(quoted, value):
        return f"{message}: it is quoted, which makes it a string; remove the quotes"
    if kind == "string_type" and isinstance(value, int | float):
        return f"{message}; put it in quotes"
    return message


def _unknown_field(root: type[Model], path: FieldPath) -> str:
    fields = _fields_at(root, path[:-1])
    meant = _meant(root, path)
    for name, child in fields.items():
        if child and path[-1] in _fields_at(child, ()):
            return f"unknown field here; it belongs inside {name}, so check its indentation"
    if len(path) > 1 and path[-1] in _fields_at(root, path[:-2]):
        return f"unknown field here; it belongs beside {path[-2]}, so check its indentation"
    if meant:
        return f"unknown field; did you mean {meant}?"
    return f"unknown field; the fields here are {', '.join(fields)}"


def _meant(root: type[Model], path: FieldPath) -> str | None:
    return closest(str(path[-1]), _fields_at(root, path[:-1]))


def _fields_at(model: type[Model], path: FieldPath) -> dict[str, type[Model] | None]:
    """Returns the fields of the model at `path`, each with its own model if it has one."""
    fields = {info.alias or name: _model_in(info.annotation) for name, info in model.model_fields.items()}
    names = [part for part in path if isinstance(part, str)]
    if not names:
        return fields
    child = fields.get(names[0])
    return _fields_at(child, tuple(names[1:])) if child else {}


def _model_in(annotation: Any) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
