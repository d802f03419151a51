"""Defines the FleetAutoscaler resource, in our API group or in Agones's."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from crds.base import INT32_MAX, NAME_PATTERN, ExternalModel, FieldPath, Metadata, Model, Rule, ordered
from crds.conditions import Conditions, Timestamp
from crds.fields.abort_on import Outcomes
from crds.fields.adaptive import Learned
from crds.fields.behavior import Behavior, ScaleToZero
from crds.fields.fault import RecentFault
from crds.fields.fleet_release import FAILED_PHASES, FleetRelease, FleetReleaseRules
from crds.fields.hold import Hold, HoldSources, stored_hold
from crds.fields.leave_nodes import LeaveNodesWith
from crds.fields.policy import Policy
from crds.fields.retire import LabelSelector, Retire
from crds.fields.scale_down import InUse, ScaleDown
from crds.fields.shortage import Shortage
from crds.fields.startup import Startup
from crds.fields.waits import RecentWaits
from crds.fields.wind_down import WindDown
from crds.fleetpool import PoolMembership
from crds.labels import PAUSED, WAKE
from crds.parsing.problems import dotted

AGONES_API_VERSION = "autoscaling.agones.dev/v1"
DEFAULT_SYNC_SECONDS = 30
_NO_BUFFER_IN_AGONES = "bufferSize must be at least 1 in Agones's kind; 0 is for fleetscale.dev/v1"
_NOTHING_TO_GO_BY = "emptyTimeout needs a counter or list to go by; name one in the policy or in scaleDown.occupiedKeys"


class TargetId(NamedTuple):
    """Names something that has servers and a replica count."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def fleet(cls, namespace: str, name: str) -> "TargetId":
        return cls("agones.dev", "Fleet", namespace, name)

    @classmethod
    def our_set(cls, namespace: str, name: str) -> "TargetId":
        return cls("fleetscale.dev", "GameServerSet", namespace, name)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class ScaleTargetRef(Model):
    api_version: str = Field(min_length=1, max_length=317, description="Such as fleetscale.dev/v1 or apps/v1.")
    kind: str = Field(
        min_length=1, max_length=63, description="Such as Fleet, GameServerSet, Squad, Deployment or CloneSet."
    )
    name: str = Field(max_length=253, pattern=NAME_PATTERN, description="Its name in this namespace.")


class FixedInterval(Model):
    seconds: int = Field(
        DEFAULT_SYNC_SECONDS, ge=0, le=INT32_MAX, description="Seconds between ticks. 0 means the default."
    )


class Sync(Model):
    type: Literal["FixedInterval"] = Field("FixedInterval", description="How ticks are timed.")
    fixed_interval: FixedInterval = Field(default_factory=FixedInterval, description="The tick's period.")


class FleetAutoscalerSpec(Model):
    fleet_name: str | None = Field(
        None, max_length=63, pattern=NAME_PATTERN, description="The Agones Fleet to scale, in this namespace."
    )
    scale_target_ref: ScaleTargetRef | None = Field(None, description="What to scale, in place of fleetName.")
    mode: Literal["Apply", "Advise"] = Field(
        "Apply", description="Advise decides and reports, but never writes to the target."
    )
    policy: Policy = Field(description="How the size is decided.")
    sync: Sync = Field(default_factory=Sync, description="When to shrink. Growth never waits for a tick.")
    min_replicas: int | None = Field(None, ge=0, le=INT32_MAX, description="A floor on any policy's answer.")
    max_replicas: int | None = Field(None, ge=0, le=INT32_MAX, description="A cap on any policy's answer.")
    scale_down: ScaleDown = Field(default_factory=ScaleDown, description="Which servers go, and which are spared.")
    in_use: InUse | None = Field(None, description="What shows that a Carrier or OpenKruiseGame server is in use.")
    behavior: Behavior | None = Field(None, description="Windows and rate limits. What is absent has no limit.")
    failure_threshold: int = Field(
        3, ge=0, le=INT32_MAX, description="Ticks for which a failing callout keeps a Chain from a smaller answer."
    )
    scale_to_zero: ScaleToZero | None = Field(None, description="Lets an idle target go to no servers.")
    allocatable: LabelSelector | None = Field(
        None, description="The matchmaker's own selector. A server outside it is not spare."
    )
    retire: Retire | None = Field(None, description="When servers are cordoned. Each rule is off unless given.")
    leave_nodes_with: LeaveNodesWith | None = Field(
        None, description="A node with any of these taints or labels is leaving, so the servers on it are replaced."
    )
    release: FleetReleaseRules | None = Field(
        None, description="What to do about a bad release of an Agones Fleet. Releases are judged even without it."
    )

    rules = (
        Rule(
            "retire.emptyTimeout",
            _NOTHING_TO_GO_BY,
            "!has(self.retire) || !has(self.retire.emptyTimeout)"
            " || (has(self.scaleDown) && has(self.scaleDown.occupiedKeys) && size(self.scaleDown.occupiedKeys) > 0)"
            " || self.policy.type in ['Counter', 'List', 'Adaptive', 'Schedule', 'Chain', 'Max']",
            lambda spec: (
                not spec.needs_policy_key
                or spec.policy.type in ("Counter", "List", "Adaptive", "Schedule", "Chain", "Max")
            ),
        ),
        Rule(
            "scaleToZero",
            "scaleToZero can't go with a minReplicas above 0; the policy's own minimum applies while it is awake",
            "!has(self.scaleToZero) || !has(self.minReplicas) || self.minReplicas == 0",
            lambda spec: not (spec.scale_to_zero and spec.min_replicas),
        ),
        Rule(
            "fleetName",
            "set exactly one of fleetName and scaleTargetRef",
            "has(self.fleetName) != has(self.scaleTargetRef)",
            lambda spec: (spec.fleet_name is None) != (spec.scale_target_ref is None),
        ),
        ordered("minReplicas", "maxReplicas"),
        Rule(
            "inUse",
            "inUse is for Carrier and OpenKruiseGame targets only, and its opsState for OpenKruiseGame only",
            "!has(self.inUse) || (has(self.scaleTargetRef)"
            " && (self.scaleTargetRef.apiVersion.startsWith('game.kruise.')"
            " || (self.scaleTargetRef.apiVersion.startsWith('carrier.') && !has(self.inUse.opsState))))",
            lambda spec: spec.in_use is None or spec.takes_sign(spec.in_use),
        ),
    )

    @property
    def needs_policy_key(self) -> bool:
        """Whether `emptyTimeout` is set, and only the policy could name its counter or list."""
        return bool(self.retire and self.retire.empty_timeout and not self.scale_down.occupied_keys)

    @property
    def has_policy_key(self) -> bool:
        """Whether any part of the policy names a counter or list."""
        keyed = (policy for _, _, policy in self.policy.nodes if policy.type in ("Counter", "List", "Adaptive"))
        return any(policy.block.key for policy in keyed)

    def takes_sign(self, sign: InUse) -> bool:
        """Whether the target's platform can show in this way that a server is in use."""
        api_version = self.scale_target_ref.api_version if self.scale_target_ref else ""
        return api_version.startswith("game.kruise." if sign.ops_state else ("game.kruise.", "carrier."))


class FleetAutoscalerStatus(ExternalModel):
    observed_generation: int | None = Field(None, description="The generation that this status describes.")
    target: str | None = Field(None, description="What is scaled, as kind/name.")
    current_replicas: int | None = Field(None, description="Servers that exist and are not shutting down.")
    desired_replicas: int | None = Field(None, description="The last decision.")
    unclamped_replicas: int | None = Field(None, description="What it would be with no minimum or maximum.")
    last_scale_time: Timestamp | None = Field(None, description="When the target was last resized.")
    able_to_scale: bool | None = Field(None, description="False while something blocks the autoscaler.")
    scaling_limited: bool | None = Field(None, description="True while a minimum or maximum binds.")
    last_applied_policy: str | None = Field(None, description="The policy that made the last decision.")
    reason: str | None = Field(None, description="The arithmetic of the last decision.")
    asleep: bool | None = Field(None, description="True while scaleToZero applies.")
    adaptive: list[Learned] | None = Field(None, description="What Adaptive policies have learned.")
    startup: Startup | None = Field(None, description="How long a server takes to start, where demand needs that.")
    observed_wake: str | None = Field(None, description="The last value seen in the wake annotation.")
    hold: Hold | None = Field(None, description="The floor that `fleetscale hold` has set, while it lasts.")
    wind_down: WindDown | None = Field(None, description="The size to return to after a schedule or a hold.")
    pool: PoolMembership | None = Field(None, description="The FleetPool that it is in.")
    cordoned: dict[str, int] | None = Field(None, description="How many servers are cordoned, by reason.")
    waiting: int | None = Field(None, description="How many wait for a server. Absent while no report is fresh.")
    expected: int | None = Field(None, description="How many more are due, for whom servers are started now.")
    waits: RecentWaits | None = Field(None, description="How long recent requests waited, where demand is reported.")
    shortages: list[Shortage] | None = Field(
        None, description="The latest times with nothing free, and worse ones of the hour before, oldest first."
    )
    recent_faults: list[RecentFault] | None = Field(None, description="Its and its set's faults of the last hour.")
    release: FleetRelease | None = Field(None, description="Where the release of an Agones Fleet's template stands.")
    outcomes: Outcomes | None = Field(None, description="How that Fleet's matches have ended.")
    conditions: Conditions | None = Field(
        None,
        description="AbleToScale, AtMinimum, AtMaximum, Conflict, Degraded, Starved, Retiring, CordonIgnored, "
        "MissingPermission, DemandReported, WaitingBlocked, ReleaseHealthy.",
    )


# Agones's API server would drop these, so they mean nothing there.
_OUR_SPEC_FIELDS = {
    "scale_target_ref",
    "mode",
    "min_replicas",
    "max_replicas",
    "scale_down",
    "in_use",
    "behavior",
    "failure_threshold",
    "scale_to_zero",
    "allocatable",
    "retire",
    "leave_nodes_with",
    "release",
}
_OUR_POLICY_FIELDS = {"min_buffer", "max_buffer", "lead_time", "timeout_seconds", "prometheus", "max_", "adaptive"}
_PAUSES = {"true": ("scale-up", "scale-down"), "scale-up": ("scale-up",), "scale-down": ("scale-down",), "false": ()}


class FleetAutoscaler(Model):
    """Keeps enough game servers warm that players never wait, and no more."""

    api_version: Literal["fleetscale.dev/v1", "autoscaling.agones.dev/v1"]
    kind: Literal["FleetAutoscaler"]
    metadata: Metadata
    spec: FleetAutoscalerSpec = Field(description="What to scale, and how.")
    status: Any = None

    @property
    def pool_in_status(self) -> str | None:
        pool = self.status.get("pool") if isinstance(self.status, dict) else None
        return pool.get("name") if isinstance(pool, dict) else None

    @property
    def has_failed_release(self) -> bool:
        """Whether the stored status says that its Fleet has a bad template."""
        release = self.status.get("release") if isinstance(self.status, dict) else None
        return isinstance(release, dict) and release.get("phase") in FAILED_PHASES

    @property
    def is_agones_kind(self) -> bool:
        return self.api_version == AGONES_API_VERSION

    @property
    def target(self) -> TargetId:
        namespace = self.metadata.namespace
        ref = self.spec.scale_target_ref
        if ref is None:
            return TargetId.fleet(namespace, self.spec.fleet_name or "")
        return TargetId(ref.api_version.rpartition("/")[0], ref.kind, namespace, ref.name)

    @property
    def targets_fleet(self) -> bool:
        target = self.target
        return target == TargetId.fleet(target.namespace, target.name)

    @property
    def protects_occupied(self) -> bool:
        """Whether it goes by each server's own counts, where Agones goes only by its state and the template.

        Occupied servers are then spared, and their players counted. An autoscaler of Agones's kind must ask for that.
        """
        asked = "protect_occupied" in self.spec.scale_down.model_fields_set
        return self.spec.scale_down.protect_occupied and (asked or not self.is_agones_kind)

    @property
    def winds_down(self) -> bool:
        """Whether it undoes what a schedule or a hold has added. Agones does not, and advice sets no size."""
        return self.spec.mode == "Apply" and not self.is_agones_kind

    @property
    def sync_seconds(self) -> int:
        return self.spec.sync.fixed_interval.seconds or DEFAULT_SYNC_SECONDS

    @property
    def paused_directions(self) -> tuple[str, ...]:
        """Returns the directions that are paused. A value that can't be read pauses shrinking, which is safe."""
        return _PAUSES.get(self._pause, ("scale-down",))

    @property
    def _pause(self) -> str:
        return str(self.metadata.annotations.get(PAUSED, "false")).lower()

    @property
    def hold_sources(self) -> HoldSources:
        """Returns what the annotation and the status say about a hold. Agones knows of neither."""
        return HoldSources() if self.is_agones_kind else HoldSources.read(self.metadata.annotations, self.status)

    def hold_at(self, now: float) -> Hold | None:
        """Returns the hold that is in force at this time, in seconds since 1970, if there is one."""
        return self.hold_sources.in_force_at(now)

    @property
    def wake_request(self) -> str:
        return str(self.metadata.annotations.get(WAKE, ""))

    @property
    def was_asleep(self) -> bool:
        """Whether the stored status says asleep, and nobody has asked to wake it since."""
        status = self.status if isinstance(self.status, dict) else {}
        return status.get("asleep") is True and status.get("observedWake", "") == self.wake_request

    def learned(self) -> list[Learned]:
        """Returns what Adaptive policies have learned, from the stored status, or nothing if that can't be read."""
        try:
            return [Learned.model_validate(entry) for entry in self.status["adaptive"]]
        except (ValidationError, LookupError, TypeError):
            return []

    def faults(self) -> Iterator[tuple[str, str]]:
        for path, _, policy in self.spec.policy.nodes:
            if not isinstance(policy.block, Model):
                continue
            for field, message in policy.block.faults():
                yield dotted(("spec", "policy", *path, policy.type.lower(), field)), message
            if self.is_agones_kind and getattr(policy.block, "buffer_size", None) == 0:
                yield dotted(("spec", "policy", *path, policy.type.lower(), "bufferSize")), _NO_BUFFER_IN_AGONES
        if self.spec.needs_policy_key and not self.spec.has_policy_key:
            yield "spec.retire.emptyTimeout", _NOTHING_TO_GO_BY

    def cautions(self) -> Iterator[tuple[str, str]]:
        if self._pause not in _PAUSES:
            yield "metadata.annotations", f"{PAUSED} must be one of {', '.join(_PAUSES)}; read as scale-down"
        if error := self.hold_sources.error:
            yield "metadata.annotations", error
        if isinstance(self.status, dict) and self.status.get("hold") and not stored_hold(self.status):
            yield "status.hold", "can't be read, so it is ignored; it needs a number in min and a time in until"
        scale_down = self.spec.scale_down
        retire = self.spec.retire
        if retire and self.spec.mode == "Advise":
            yield "spec.retire", "does nothing in Advise mode, which writes to no server"
        if self.spec.leave_nodes_with and self.spec.mode == "Advise":
            yield "spec.leaveNodesWith", "does nothing in Advise mode, which replaces no server"
        if self.spec.release and not self.targets_fleet:
            yield "spec.release", f"does nothing for a {self.target.kind}; it is for an Agones Fleet"
        elif self.spec.release and self.spec.release.roll_back and self.spec.mode == "Advise":
            yield "spec.release.rollBack", "does nothing in Advise mode, which reports a bad release and leaves it"
        if retire and retire.surplus and not self.spec.has_policy_key:
            yield "spec.retire.surplus", "does nothing, because the policy keeps no buffer in a counter or list"
        if self.target.group in ("agones.dev", "fleetscale.dev") and (scale_down.order or scale_down.priorities):
            yield "spec.scaleDown", f"order and priorities are ignored here: a {self.target.kind} has its own"
        elif scale_down.priorities and scale_down.order is not None and "Priorities" not in scale_down.order:
            yield "spec.scaleDown.priorities", "are ignored, because order leaves out Priorities"

    def fields_unknown_to_its_group(self) -> Iterator[FieldPath]:
        """Yields the fields that only our kind has, if this is one of Agones's."""
        if not self.is_agones_kind:
            return
        for path, model in self.spec.walk(("spec",)):
            ours = _OUR_SPEC_FIELDS if model is self.spec else _OUR_POLICY_FIELDS
            for name in sorted(model.model_fields_set & ours):
                yield *path, type(model).model_fields[name].alias or name
