"""Defines how long requests waited for a server, as status and the record give it."""

from pydantic import Field

from crds.base import ExternalModel
from crds.conditions import Timestamp


class WaitFigures(ExternalModel):
    requests: int = Field(description="The requests that were served or gave up. One that was retried counts once.")
    waited: int = Field(description="How many of them were not served at once.")
    gave_up: int = Field(description="How many of them left without a server.")
    median_seconds: int = Field(description="Half of the requests waited at most this long.")
    p95_seconds: int = Field(alias="p95Seconds", description="95% of the requests waited at most this long.")
    longest_seconds: int = Field(description="The longest wait. Waits are rounded up.")
    derived: bool = Field(
        False, description="True if a reporter gave no totals, so this comes from the line's length and allocations."
    )


class RecentWaits(WaitFigures):
    since: Timestamp = Field(description="From when on the requests are counted: at most a quarter of an hour ago.")
    checkpoint: str | None = Field(None, description="Lets another controller go on counting. Its form may change.")
