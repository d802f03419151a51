"""Defines the GameServerSet resource, which has an Agones Fleet's fields and control over which servers go."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

from crds.base import (
    INT32_MAX,
    NAME_FITS_A_LABEL,
    NAME_PATTERN,
    ExternalModel,
    Metadata,
    Model,
    Rule,
    digest_of,
    without_nulls,
)
from crds.conditions import Conditions
from crds.external.fleet import Aggregate, ServerSpec
from crds.fields.abort_on import Outcomes
from crds.fields.leave_nodes import LeaveNodesWith
from crds.fields.release import Release, Strategy
from crds.fields.scale_down import DEFAULT_ORDER, NO_CRITERION_TWICE, Criterion, SetPriority
from crds.labels import FLEET_LABEL, Marks
from crds.parsing.nesting import MAX_DEPTH, TOO_DEEP, nests_deeper
from crds.parsing.problems import dotted, faults
from crds.parsing.unknown_fields import unknown_fields
from crds.parsing.usage_annotations import usage_faults

_IMMUTABLE: Any = [{"rule": "self == oldSelf", "message": "serverKind can't be changed; create another set"}]
Opaque = Annotated[dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})]


def is_too_deep(template: object) -> bool:
    """Returns whether a template takes its set over the nesting limit. It lies two levels down, in `spec.template`."""
    return nests_deeper(template, MAX_DEPTH - 2)


class TemplateMetadata(Marks):
    # As in a Fleet, this may hold any other field of object metadata, such as finalizers.
    model_config = ConfigDict(extra="allow")


class Template(Model):
    metadata: TemplateMetadata | None = Field(None, description="Each server's labels and annotations.")
    spec: Opaque = Field(description="An Agones GameServer's spec, or a pod's. It is checked when a server is created.")

    @model_validator(mode="before")
    @classmethod
    def _check_depth(cls, data: object) -> object:
        """Refuses a template that is too deep to hash and to copy into servers. It may already have been cut."""
        if is_too_deep(data):
            raise ValueError(TOO_DEEP)
        return data

    @cached_property
    def content(self) -> dict[str, Any]:
        """Returns the template in one form, however it was written: Go programs add nulls and empty metadata."""
        spec = without_nulls(self.spec)
        metadata = without_nulls(self.metadata.model_dump()) if self.metadata else {}
        if metadata:
            return {"metadata": metadata, "spec": spec}
        return {"spec": spec}

    @cached_property
    def revision(self) -> str:
        return digest_of(self.content)

    def server_spec(self) -> ServerSpec:
        """Returns the server's spec, or an empty one if it is invalid, so that the set can still be reconciled."""
        try:
            return ServerSpec.model_validate(self.spec)
        except ValidationError:
            return ServerSpec()

    def agones_cautions(self) -> Iterator[tuple[str, str]]:
        if "template" not in self.spec:
            yield "spec", "has no pod template, so Agones will refuse the servers"
        try:
            ServerSpec.model_validate(self.spec)
        except ValidationError as error:
            for path, message in faults(error, ServerSpec, self.spec):
                yield "spec", f"Agones will refuse the servers: {dotted(path)} {message}"
        yield from unknown_fields("metadata", self.content.get("metadata"), "Metadata")
        yield from unknown_fields("spec", self.spec, "GameServer")

    def pod_cautions(self) -> Iterator[tuple[str, str]]:
        if not self.spec.get("containers"):
            yield "spec", "has no containers; with serverKind Pod, this is a pod's spec"
        if self.metadata:
            for message in usage_faults(self.metadata.annotations or {}):
                yield "metadata.annotations", message
        yield from unknown_fields("metadata", self.content.get("metadata"), "Metadata")
        yield from unknown_fields("spec", self.spec, "Pod")


class SetScaleDown(Model):
    order: list[Criterion] = Field(
        list(DEFAULT_ORDER),
        max_length=3,
        description="What ranks Ready servers, most important first. DeletionCost takes the lowest deletion-cost "
        "annotation. Packing, on a Packed set, takes the nodes that have only this set's idle servers, then the "
        "emptiest. Priorities goes by spec.priorities. What is left out plays no part.",
    )

    rules = (NO_CRITERION_TWICE,)


class Drain(Model):
    # With "sdk-gate-" before it, a name must fit in the 63 characters of an annotation's name.
    gates: list[Annotated[str, Field(max_length=54, pattern=r"^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$")]] = Field(
        min_length=1, max_length=20, description='A server opens NAME with the annotation gate-NAME: "true".'
    )
    timeout_seconds: int = Field(
        300, ge=0, le=INT32_MAX, description="The server goes after this time, whether or not its gates are open."
    )


class FleetReference(Model):
    fleet: str = Field(max_length=63, pattern=NAME_PATTERN, description="An Agones Fleet in the set's namespace.")


class GameServerSetSpec(Model):
    replicas: int = Field(0, ge=0, le=INT32_MAX, description="How many servers. Leave it out under an autoscaler.")
    server_kind: Literal["GameServer", "Pod"] = Field(
        "GameServer",
        description="Agones GameServers, or plain pods. It can't be changed.",
        json_schema_extra={"x-kubernetes-validations": _IMMUTABLE},
    )
    scheduling: Literal["Packed", "Distributed"] = Field(
        "Packed",
        description="Packed fills nodes, and empties them one at a time. For pods it adds a preferred pod affinity, "
        "unless the template has an affinity.",
    )
    priorities: list[SetPriority] | None = Field(None, max_length=100, description="Ranks servers by free capacity.")
    allocation_overflow: Marks | None = Field(
        None,
        description="Marks for Allocated servers beyond replicas, as in a Fleet. In a release, old Allocated "
        "servers get them once the trial is over, as far as the batch goes.",
    )
    strategy: Strategy = Field(default_factory=Strategy, description="How a new template is released.")
    template: Template = Field(description="What each server is made from.")
    scale_down: SetScaleDown = Field(default_factory=SetScaleDown, description="Which servers go first.")
    drain: Drain | None = Field(None, description="Lets a Ready server prepare before it is removed.")
    leave_nodes_with: LeaveNodesWith | None = Field(
        None, description="A node with any of these taints or labels is leaving. Its autoscaler may name more."
    )
    burst: int = Field(
        64,
        ge=1,
        le=1000,
        description="The most servers to create, and the most to remove, in one round of comparing the set with its "
        "servers.",
    )
    adopt_from: FleetReference | None = Field(None, description="Takes a Fleet's live servers, and winds it down.")
    hand_back_to: FleetReference | None = Field(
        None, description="Gives the servers to a Fleet, and winds the set down."
    )

    rules = (
        Rule(
            "adoptFrom",
            "adoptFrom and handBackTo can't both be set",
            "!(has(self.adoptFrom) && has(self.handBackTo))",
            lambda spec: not (spec.adopt_from and spec.hand_back_to),
        ),
        Rule(
            "serverKind",
            "adoptFrom and handBackTo need serverKind GameServer, which is what a Fleet has",
            "!(has(self.adoptFrom) || has(self.handBackTo)) || self.serverKind == 'GameServer'",
            lambda spec: not spec.fleet or spec.server_kind == "GameServer",
        ),
        Rule(
            "strategy.type",
            "InPlace needs serverKind Pod: Agones marks a server Unhealthy when its container restarts",
            "self.strategy.type != 'InPlace' || self.serverKind == 'Pod'",
            lambda spec: spec.strategy.type != "InPlace" or spec.server_kind == "Pod",
        ),
    )

    @property
    def fleet(self) -> str:
        """The name of the Fleet that servers come from or go to, or "" if there is none."""
        reference = self.adopt_from or self.hand_back_to
        return reference.fleet if reference else ""

    def cautions(self) -> Iterator[tuple[str, str]]:
        of_template = self.template.pod_cautions if self.server_kind == "Pod" else self.template.agones_cautions
        for field, message in of_template():
            yield f"template.{field}", message
        if self.strategy.type == "InPlace" and self.template.spec.get("restartPolicy") not in (None, "Always"):
            yield "strategy.type", "these pods end with their containers, so InPlace replaces them; see restartPolicy"


class Players(ExternalModel):
    count: int = Field(description="Players connected.")
    capacity: int = Field(description="Room for players.")


class GameServerSetStatus(ExternalModel):
    observed_generation: int | None = Field(None, description="The generation that this status describes.")
    replicas: int | None = Field(None, description="Servers that exist and are not shutting down.")
    ready_replicas: int | None = Field(None, description="Ready servers.")
    reserved_replicas: int | None = Field(None, description="Reserved servers.")
    allocated_replicas: int | None = Field(None, description="Allocated servers.")
    shutdown_replicas: int | None = Field(None, description="Servers that are shutting down.")
    updated_replicas: int | None = Field(None, description="Servers made from today's template.")
    updated_ready_replicas: int | None = Field(None, description="Of those, the Ready, Reserved and Allocated.")
    counters: dict[str, Aggregate] | None = Field(None, description="Totals of each counter.")
    lists: dict[str, Aggregate] | None = Field(None, description="Totals of each list.")
    players: Players | None = Field(None, description="Totals of Agones's player tracking.")
    cordoned: dict[str, int] | None = Field(None, description="How many servers are cordoned, by reason.")
    selector: str | None = Field(None, description="A label selector for the set's servers.")
    fleet_label: str | None = Field(None, description="The value of agones.dev/fleet on the servers that it starts.")
    adopted_from: str | None = Field(None, description="The Fleet whose adoption has finished.")
    release: Release | None = Field(None, description="The release of today's template.")
    outcomes: Outcomes | None = Field(None, description="How a release's matches have ended, and their usual length.")
    spare_while_moving: int | None = Field(
        None, description="In a hand-back, the idle servers to keep until the Fleet has its own."
    )
    conditions: Conditions | None = Field(
        None,
        description="AbleToCreate, Released, and any of Adopted, HandedBack, SafeToDelete, TemplateValid, "
        "Degraded and MissingPermission.",
    )


class GameServerSet(Model):
    """A fleet of Agones GameServers or pods that are removed in an order of your choosing, and released in batches."""

    api_version: Literal["fleetscale.dev/v1"]
    kind: Literal["GameServerSet"]
    metadata: Metadata
    spec: GameServerSetSpec = Field(description="The servers wanted.")
    status: Any = None

    rules = (NAME_FITS_A_LABEL,)

    def has_condition(self, kind: str) -> bool:
        """Whether status says that this condition is true."""
        try:
            conditions = self.status["conditions"]
            return any((condition["type"], condition["status"]) == (kind, "True") for condition in conditions)
        except (LookupError, TypeError):
            return False

    def cautions(self) -> Iterator[tuple[str, str]]:
        fleet = self.spec.fleet
        if fleet in ("", self.metadata.name):
            return
        if self.spec.adopt_from:
            yield (
                "spec.adoptFrom.fleet",
                f"is not the set's name: its servers carry {FLEET_LABEL}: {fleet} for as long as the field is there, "
                "so keep it while matchmakers ask for that name",
            )
        else:
            yield (
                "spec.handBackTo.fleet",
                f"is not the set's name: once that Fleet serves, matchmakers have to ask for {FLEET_LABEL}: {fleet}",
            )

    def stored_release(self) -> Release:
        """Returns the release in status, or an empty one if that can't be read."""
        try:
            return Release.model_validate(self.status["release"])
        except (ValidationError, LookupError, TypeError):
            return Release()
