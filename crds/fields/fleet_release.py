"""Defines what an autoscaler does about a release of its Agones Fleet, and the status that says how that stands."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, ValidationError

from crds.base import INT32_MAX, ExternalModel, Model
from crds.conditions import Timestamp

# The autoscaler's condition. It is Unknown while a release has yet to be proven, with the phase as its reason.
RELEASE_HEALTHY = "ReleaseHealthy"
# The reasons for which it is False, besides those of a verdict on the matches.
NEVER_READY = "NeverReady"
ROLLED_BACK = "RolledBack"
PUT_BACK = "PutBack"

FleetPhase = Literal["Complete", "Verifying", "Stalled", "Progressing", "Unhealthy", "RolledBack"]
FAILED_PHASES = ("Stalled", "Unhealthy")


class FleetReleaseRules(Model):
    roll_back: bool = Field(
        False,
        description="Puts the Fleet's last good template back when a release is Unhealthy or Stalled, and only once "
        "if the bad one returns. It leaves a Fleet alone whose Ready servers take players, since Agones would "
        "remove those. One that is first joined during the roll-back is Reserved until it is empty. It needs Apply "
        "mode, and the chart's rollBackFleets.",
    )
    progress_deadline_seconds: int = Field(
        600, ge=1, le=INT32_MAX, description="A new template with no Ready server after this is Stalled."
    )


class FleetRelease(ExternalModel):
    number: int = Field(0, description="Counts changes of the template, other than a roll-back and its undoing.")
    revision: str = Field("", description="The hash of the Fleet's template.")
    last_good_revision: str = Field("", description="What it is compared with, and a roll-back puts back.")
    phase: FleetPhase = Field(
        "Complete",
        description="Verifying: no new server has been Ready yet. Stalled: the same, past the deadline. Progressing: "
        "its matches have yet to prove it. Complete: they have. Unhealthy: they end badly. RolledBack: the last "
        "good template was put back within the past hour.",
    )
    message: str = Field("", description="Where the release stands, for people.")
    fleet_uid: str = Field("", description="The Fleet that this is about.")
    sets: dict[str, str] = Field(default_factory=dict, description="The revision of each of Agones's GameServerSets.")
    # The rest is absent unless it applies.
    started_at: Timestamp | None = Field(None, description="When the template was seen to change.")
    starting_since: Timestamp | None = Field(None, description="Since when a first Ready server has been awaited.")
    idle_are_new: bool | None = Field(None, description="While Progressing: only servers in use are old.")
    watched_until: Timestamp | None = Field(None, description="When Complete becomes final, or RolledBack ends.")
    failed_revision: str | None = Field(None, description="The revision that was found bad.")
    failure_reason: str | None = Field(None, description="Why, in one word.")
    failure: str | None = Field(None, description="Why, for people.")
    rolled_back: list[str] | None = Field(None, description="Revisions that will not be rolled back again.")
    last_apply: str | None = Field(None, description="While RolledBack: a hash that changes with the next apply.")
    players_on_ready_at: Timestamp | None = Field(
        None, description="The last day on which a player joined a Ready server. rollBack is off for a week after."
    )

    @property
    def has_failed(self) -> bool:
        """Whether the Fleet has a template that was found bad."""
        return self.phase in FAILED_PHASES

    @property
    def is_proven(self) -> bool:
        """Whether its matches have proven it, and are still watched."""
        return self.phase == "Complete" and self.watched_until is not None

    @property
    def is_under_way(self) -> bool:
        """Whether there is a release to report on."""
        return self.phase != "Complete" or self.is_proven

    @property
    def is_judged(self) -> bool:
        """Whether its matches can still make it Unhealthy."""
        return self.phase == "Progressing" or self.is_proven

    def is_reverted(self, last_apply: str) -> bool:
        """Whether a manifest has been applied since the roll-back. The bad one would have changed the template."""
        return self.last_apply not in (None, last_apply)

    @classmethod
    def from_status(cls, status: Mapping[str, Any], fleet_uid: str) -> "FleetRelease | None":
        """Returns the stored release, if there is one that can be read and is about this Fleet."""
        try:
            release = cls.model_validate(status.get("release"))
        except ValidationError:
            return None
        return release if release.fleet_uid == fleet_uid else None

    def request(self) -> str:
        """Returns the value of an annotation that asks something of this release, and of no other."""
        return f"{self.number}/{self.revision}"
