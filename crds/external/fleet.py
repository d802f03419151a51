"""Models the parts of an Agones Fleet that sizing depends on."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, Literal

from pydantic import AliasPath, ConfigDict, Field

from crds.base import INT32_MAX, ExternalModel, Metadata

API_VERSION = "agones.dev/v1"
# What Agones's CRDs give a counter or list that sets no capacity.
DEFAULT_CAPACITY = 1000
_SIZING_FIELDS = ("replicas", "scheduling", "priorities", "template")


class Priority(ExternalModel):
    type: Literal["Counter", "List"] | None = None
    key: str = ""
    order: Literal["Ascending", "Descending"] = "Ascending"


class TemplateCounter(ExternalModel):
    count: int = Field(0, ge=0)
    capacity: int = Field(DEFAULT_CAPACITY, ge=0)


class TemplateList(ExternalModel):
    values: list[Any] = Field(default_factory=list)
    capacity: int = Field(DEFAULT_CAPACITY, ge=0)


class ServerSpec(ExternalModel):
    counters: dict[str, TemplateCounter | None] = Field(default_factory=dict)
    lists: dict[str, TemplateList | None] = Field(default_factory=dict)


class ServerTemplate(ExternalModel):
    spec: ServerSpec = Field(default_factory=ServerSpec)


class FleetSpec(ExternalModel):
    # A newer Agones may add fields, so unknown ones are kept only to look for typing mistakes.
    model_config = ConfigDict(extra="allow")

    replicas: int | None = Field(None, ge=0, le=INT32_MAX)
    scheduling: Literal["Packed", "Distributed"] = "Packed"
    priorities: list[Priority] = Field(default_factory=list)
    template: ServerTemplate = Field(default_factory=ServerTemplate)
    whole_template: Any = Field(None, validation_alias=AliasPath("template"), exclude=True)
    allocation_overflow: Any = None

    def cautions(self) -> Iterator[tuple[str, str]]:
        for field in self.model_extra or ():
            for meant in get_close_matches(field.lower(), _SIZING_FIELDS, n=1, cutoff=0.8):
                yield field, f"is ignored; did you mean {meant}?"


class Aggregate(ExternalModel):
    count: int = Field(0, ge=0, description="In use, on all servers.")
    capacity: int = Field(0, ge=0, description="Capacity of all servers.")
    allocated_count: int = Field(0, ge=0, description="In use, on Allocated servers.")
    allocated_capacity: int = Field(0, ge=0, description="Capacity of Allocated servers.")


class FleetStatus(ExternalModel):
    replicas: int = Field(0, ge=0)
    ready_replicas: int = Field(0, ge=0)
    reserved_replicas: int = Field(0, ge=0)
    allocated_replicas: int = Field(0, ge=0)
    counters: dict[str, Aggregate] = Field(default_factory=dict)
    lists: dict[str, Aggregate] = Field(default_factory=dict)


class Fleet(ExternalModel):
    metadata: Metadata
    spec: FleetSpec
    status: FleetStatus | None = None
