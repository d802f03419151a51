"""Defines how a target's start-up time is kept in its autoscaler's status."""

from pydantic import ConfigDict, Field, ValidationError

from crds.base import ExternalModel


class Startup(ExternalModel):
    model_config = ConfigDict(allow_inf_nan=False)

    seconds: float = Field(ge=0, le=1e9, description="How long a server takes to start on its node, on average.")
    deviation_seconds: float = Field(0, ge=0, le=1e9, description="The standard deviation of that.")
    starts: int = Field(1, ge=1, description="How many starts those figures rest on, up to 50.")


def stored_startup(status: object) -> Startup | None:
    """Returns what an autoscaler's status holds, or None if it has nothing that can be read."""
    stored = status.get("startup") if isinstance(status, dict) else None
    try:
        return Startup.model_validate(stored) if stored else None
    except ValidationError:
        return None
