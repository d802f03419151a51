"""Defines the trace that a fault leaves in an autoscaler's status."""

from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from crds.base import ExternalModel
from crds.conditions import Timestamp


class RecentFault(ExternalModel):
    model_config = ConfigDict(allow_inf_nan=False)

    reason: str = Field(description="Its name, as `fleetscale status` gives it.")
    message: str = Field("", description="What its condition said, unless that may quote a template or an address.")
    start: Timestamp = Field(description="When it last began.")
    end: Timestamp | None = Field(None, description="When it ended. Absent while it goes on.")
    times: int = Field(1, ge=1, description="How often it has come, with under an hour in between.")
    seconds: float = Field(0, ge=0, description="How long those times lasted, without one that goes on.")


def stored_faults(stored: Any) -> list[RecentFault]:
    """Reads `status.recentFaults`. Returns none if it is absent or can't be read."""
    try:
        return [RecentFault.model_validate(fault) for fault in stored or ()]
    except (ValidationError, TypeError):
        return []
