"""The standard Kubernetes status condition."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from crds.base import Foreign

Timestamp = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]


class Condition(Foreign):
    type: str = Field(description="What the condition is about.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="Why, in one word that programs can rely on.")
    message: str = Field("", description="Why, for people.")
    last_transition_time: Timestamp | None = Field(None, description="When status last changed.")


Conditions = Annotated[
    list[Condition],
    Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
]
