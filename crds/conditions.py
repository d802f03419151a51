"""Defines the standard Kubernetes status condition, and converts its times."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from crds.base import ExternalModel

Timestamp = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
# The field of every kind's status that says how old it is.
OBSERVED_TIME = "observedTime"
# A status that stays the same gets a new time this often, unless it has the field that says otherwise.
USUAL_REFRESH_SECONDS = 60
REFRESH_SECONDS = "refreshSeconds"
# The last time that can be written: the end of the year 9999.
LAST_TIME = 253402300799


def to_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def stale_seconds(status: Mapping[str, Any]) -> int:
    """Returns the age at which a status shows that no controller works on it. A refresh may come a whole turn late."""
    return 3 * int(status.get(REFRESH_SECONDS, USUAL_REFRESH_SECONDS))


def from_timestamp(text: object) -> float | None:
    """Returns the seconds since 1970, or None if `text` is not a time with an offset."""
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


class Condition(ExternalModel):
    type: str = Field(description="What the condition is about.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="Why, in one word that programs can rely on.")
    message: str = Field("", description="Why, for people.")
    last_transition_time: Timestamp | None = Field(None, description="When status last changed.")


Conditions = Annotated[
    list[Condition],
    Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
]
