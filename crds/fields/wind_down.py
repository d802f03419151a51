"""Defines what an autoscaler's status keeps of the size that a schedule or a hold has raised."""

from pydantic import Field, ValidationError

from crds.base import INT32_MAX, ExternalModel


class EarlierSize(ExternalModel):
    replicas: int = Field(ge=0, le=INT32_MAX, description="The size to return to.")
    spare: int = Field(ge=0, le=INT32_MAX, description="How many of those servers were not in use.")
    peak: int = Field(ge=0, le=INT32_MAX, description="The highest size that it has been raised to since.")


class WindDown(ExternalModel):
    before_schedule: EarlierSize | None = Field(None, description="The size before a schedule's window opened.")
    before_hold: EarlierSize | None = Field(None, description="The size without the hold.")


def stored_wind_down(status: object) -> WindDown | None:
    """Returns the earlier sizes in a status, or None if it has none that can be read."""
    if not (isinstance(status, dict) and status.get("windDown")):
        return None
    try:
        return WindDown.model_validate(status["windDown"])
    except ValidationError:
        return None
