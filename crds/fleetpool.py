"""Defines the FleetPool: autoscalers whose servers share nodes, and with them headroom and a budget."""

import re
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from crds.base import INT32_MAX, NAME_FITS_A_LABEL, NAME_PATTERN, ExternalModel, Metadata, Model, Rule, int_or_percent
from crds.conditions import Conditions
from crds.fields.retire import LabelSelector

AUTO = "Auto"
MAX_HEADROOM = 5000
# The PriorityClass that the chart makes under its usual name.
DEFAULT_CLASS = "fleetscale-placeholder"
_SERVERS = "^(Auto|([1-9][0-9]?|100)%)$"


def _is_headroom(servers: int | str) -> bool:
    if isinstance(servers, int):
        return 0 <= servers <= MAX_HEADROOM
    return re.fullmatch(_SERVERS, servers) is not None


class Headroom(Model):
    servers: Annotated[int | str, *int_or_percent(_SERVERS)] = Field(
        AUTO,
        description="For how many more servers the nodes keep room: `Auto`, a percentage of the servers that the "
        "fleets want, or a number up to 5,000. Room for a FleetDemand's `expected` is added one node's boot ahead, and "
        "under `Auto` for Schedules too. 0 is none at all. It is never more than maxServers leaves.",
    )
    method: Literal["Placeholders", "CapacityBuffer"] = Field(
        "Placeholders",
        description="Placeholders are pods that any server preempts. A CapacityBuffer needs Karpenter's feature "
        "gate of that name, or the Cluster Autoscaler's --capacity-buffer-controller-enabled and "
        "--capacity-buffer-pod-injection-enabled. Switch the method on in the chart's headroom values.",
    )
    priority_class_name: str | None = Field(
        None,
        max_length=253,
        pattern=NAME_PATTERN,
        description="The placeholders' PriorityClass, by default the chart's. Its priority must be below the "
        "servers', and not below -10, under which the Cluster Autoscaler adds no node.",
    )
    image: str | None = Field(
        None,
        min_length=1,
        max_length=500,
        description="The placeholders' image, by default pause. It must only wait, and its USER must be a number "
        "other than 0.",
    )

    rules = (
        Rule(
            "servers",
            f"servers must be Auto, a number from 0 to {MAX_HEADROOM}, or a percentage from 1% to 100%",
            f"type(self.servers) != int || self.servers >= 0 && self.servers <= {MAX_HEADROOM}",
            lambda headroom: _is_headroom(headroom.servers),
        ),
    )


class FleetPoolSpec(Model):
    selector: LabelSelector = Field(
        description="The autoscalers of this namespace whose servers share nodes. {} selects them all."
    )
    headroom: Headroom = Field(
        default_factory=lambda: Headroom.model_validate({}),
        description="Room that is kept on the nodes for any of them. Default: `Auto`, held by placeholders.",
    )
    max_servers: int | None = Field(
        None,
        ge=1,
        le=INT32_MAX,
        description="The most servers of all the pool's fleets together. Servers in use are kept even above it. "
        "Those for players who wait come next, and spare ones last.",
    )
    repack: bool = Field(False, description="Replace the idle servers that alone keep a node alive.")


class PoolLearned(ExternalModel):
    model_config = ConfigDict(allow_inf_nan=False)

    node_startup_seconds: float = Field(ge=1, le=1e9, description="How long a new node takes to come.")
    node_startups: int = Field(0, ge=0, description="How many waits that figure rests on, up to 10.")
    variability: float = Field(ge=0, le=1e9, description="How much the servers in use vary, against pure chance.")
    observed_seconds: float = Field(
        ge=1, le=1e9, description="How much time that figure rests on. The first guess counts as an hour."
    )
    no_room_seconds: float | None = Field(
        None, ge=0, le=1e9, description="How much longer players have waited for nodes than their target allows."
    )


class ShortMember(ExternalModel):
    name: str = Field(description="The autoscaler.")
    lacks: int = Field(description="How many servers it has fewer than it wants.")
    reason: str = Field(description="MaxServers, or NoRoom if its servers get no node.")


class FleetPoolStatus(ExternalModel):
    observed_generation: int | None = Field(None, description="The generation that this status describes.")
    autoscalers: int | None = Field(None, description="How many are in the pool.")
    servers: int | None = Field(None, description="Their servers, as they count towards maxServers.")
    in_use: int | None = Field(None, description="Of those, the ones that no scale-down may take.")
    headroom: int | None = Field(None, description="For how many more servers the nodes should have room.")
    headroom_planned: int | None = Field(None, description="Of that, the part for Schedules and expected requests.")
    headroom_ready: int | None = Field(None, description="How many placeholders are on a node.")
    reason: str | None = Field(None, description="The arithmetic of the headroom.")
    short: list[ShortMember] | None = Field(None, description="Who has fewer servers than it wants; the worst 20.")
    learned: PoolLearned | None = Field(None, description="What Auto has learned.")
    conditions: Conditions | None = Field(None, description="Active, Short, Conflict, HeadroomReady, Repacking.")


class PoolMembership(ExternalModel):
    name: str = Field(description="The FleetPool.")
    protected: int = Field(0, ge=0, description="Idle servers that the pool leaves alone, such as a hold's.")
    spare_wanted: int | None = Field(None, ge=0, description="How many spare servers it asks the pool for.")
    waiting: int = Field(0, ge=0, description="How many idle servers its waiting players need.")
    held: int = Field(0, ge=0, description="How many of those are among the protected ones.")
    expected: int = Field(0, ge=0, description="How many of the spare servers are for expected requests.")
    planned: int = Field(0, ge=0, description="The size that a Schedule or expected requests bring within a boot.")
    allowed_misses: float = Field(
        0,
        ge=0,
        le=0.5,
        description="If it keeps no spare server: the share of requests that may find no room on a node.",
    )


class FleetPool(Model):
    """Lets fleets share spare room on their nodes, and one budget."""

    api_version: Literal["fleetscale.dev/v1"]
    kind: Literal["FleetPool"]
    metadata: Metadata
    spec: FleetPoolSpec = Field(description="Who is in the pool, and what they share.")
    status: Any = None

    rules = (NAME_FITS_A_LABEL,)

    def stored(self) -> FleetPoolStatus:
        """Returns the stored status, or an empty one if that can't be read."""
        try:
            return FleetPoolStatus.model_validate(self.status)
        except ValidationError:
            return FleetPoolStatus.model_validate({})
