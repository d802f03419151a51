"""Defines the base of every resource model, and rules that hold both here and in the API server."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import InitErrorDetails, PydanticCustomError

API_VERSION = "fleetscale.dev/v1"
INT32_MAX = 2**31 - 1
INT64_MAX = 2**63 - 1
LABEL_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
NAME_PATTERN = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Rule:
    """Defines a check across fields, once for the API server (`cel`) and once for us (`holds`).

    The two stand side by side so that they change together; a test on a real API server compares them.
    """

    field: str
    message: str
    cel: str
    holds: Callable[[Any], bool]

    def for_schema(self) -> dict[str, str]:
        """Returns this rule as an entry of `x-kubernetes-validations`."""
        entry = {"rule": self.cel, "message": self.message}
        # A CRD's schema does not describe metadata, so a rule can't point into it.
        if not self.field.startswith("metadata"):
            entry["fieldPath"] = f".{self.field}"
        return entry

    def within(self, path: str, reach: Callable[[Any], Any]) -> "Rule":
        """Returns this rule for an enclosing model. `path` leads from that to the rule's model, and `reach` gets it."""
        cel = re.sub(r"\bself\b", f"self.{path}", self.cel)
        return Rule(f"{path}.{self.field}", self.message, cel, lambda parent: self.holds(reach(parent)))

    def for_block(self, block: str, type_name: str) -> "Rule":
        """Returns this rule as checked by the parent of `block`, only while the parent's `type` selects that block."""
        inner = self.within(block, lambda parent: parent.block)
        return Rule(
            inner.field,
            self.message,
            f"self.type != '{type_name}' || !has(self.{block}) || ({inner.cel})",
            lambda parent: parent.type != type_name or parent.block is None or inner.holds(parent),
        )


NAME_FITS_A_LABEL = Rule(
    "metadata.name",
    "the name must be at most 63 characters long, because it becomes a label's value",
    "size(self.metadata.name) <= 63",
    lambda resource: len(resource.metadata.name) <= 63,
)


def ordered(low: str, high: str) -> Rule:
    """Returns a rule that `low` is at most `high` where both optional fields are set."""

    def holds(model: "Model") -> bool:
        smaller = model.written(low)
        larger = model.written(high)
        return smaller is None or larger is None or bool(smaller <= larger)

    return Rule(
        low,
        f"{low} must not be above {high}",
        f"!has(self.{low}) || !has(self.{high}) || self.{low} <= self.{high}",
        holds,
    )


def _add_rules(schema: dict[str, Any], model: type["Model"]) -> None:
    if model.rules:
        schema["x-kubernetes-validations"] = [rule.for_schema() for rule in model.rules]


class Model(BaseModel):
    """Models part of one of our resources, as strictly as `kubectl apply`: no unknown fields, and no "5" for 5."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        serialize_by_alias=True,
        json_schema_extra=_add_rules,
        defer_build=True,
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: object) -> object:
        """Drops null fields, which the API server reads as absent."""
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        refuse((tuple(rule.field.split(".")), rule.message) for rule in self.rules if not rule.holds(self))
        return self

    def written(self, field: str) -> Any:
        """Returns the value of a field, by the name that it has in a manifest."""
        fields = type(self).model_fields
        return getattr(self, next(name for name, info in fields.items() if info.alias == field))

    def faults(self) -> Iterable[tuple[str, str]]:
        """Lists each field that is wrong in a way that the API server can't see, such as a bad cron line, and why."""
        return ()

    def cautions(self) -> Iterable[tuple[str, str]]:
        """Lists each field of this model that is valid but probably not what the author meant, and why."""
        return ()

    def walk(self, path: FieldPath = ()) -> Iterator[tuple[FieldPath, "Model"]]:
        """Yields this model and every model within it, each with its path."""
        yield path, self
        for name, info in type(self).model_fields.items():
            value = getattr(self, name)
            here = (*path, info.alias or name)
            if isinstance(value, Model):
                yield from value.walk(here)
            elif isinstance(value, list):
                for index, item in enumerate(value):
                    if isinstance(item, Model):
                        yield from item.walk((*here, index))


class ExternalModel(Model):
    """Models part of another project's resource, of which we read only some fields."""

    model_config = ConfigDict(extra="ignore")


def refuse(faults: Iterable[tuple[FieldPath, str]]) -> None:
    """Fails a validator with every fault at its own field. Does nothing if there are no faults."""
    errors = [
        InitErrorDetails(type=PydanticCustomError("rule", "{text}", {"text": text}), loc=path, input=None)
        for path, text in faults
    ]
    if errors:
        raise ValidationError.from_exception_data("rules", errors)


def without_nulls(value: Any) -> Any:
    """Returns a copy of JSON data without its null fields, at any depth."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def digest_of(content: dict[str, Any]) -> str:
    """Returns a short hash. Such hashes are stored on every server, so hashing another way would replace them all."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:10]


class Metadata(ExternalModel):
    name: str = Field(max_length=253, pattern=NAME_PATTERN)
    namespace: str = Field("default", max_length=63, pattern=LABEL_PATTERN)
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, Any] = Field(default_factory=dict)
    annotations: dict[str, Any] = Field(default_factory=dict)
    creation_timestamp: datetime | None = Field(None, strict=False)
    deletion_timestamp: datetime | None = Field(None, strict=False)


def _int_or_string(value: object) -> int | str:
    if type(value) is int and abs(value) > INT32_MAX:
        raise PydanticCustomError("less_than_equal", "too large", {"le": INT32_MAX})
    if isinstance(value, int | str) and not isinstance(value, bool):
        return value
    raise PydanticCustomError("int_or_percent_type", "must be a whole number or a percentage")


def int_or_percent(pattern: str) -> tuple[PlainValidator, WithJsonSchema]:
    """Returns the validator and the schema for a field that is a whole number or a percentage.

    The schema checks the pattern, not CEL: before Kubernetes 1.34, CEL prices such a field as megabytes long.
    """
    schema = {"x-kubernetes-int-or-string": True, "pattern": pattern, "maximum": INT32_MAX}
    return PlainValidator(_int_or_string), WithJsonSchema(schema)
