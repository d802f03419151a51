"""Defines when servers are taken out of service, and which ones a matchmaker can reach."""

from collections.abc import Mapping
from functools import cached_property
from math import inf
from typing import Annotated, Literal

from pydantic import Field

from crds.base import Model, Rule
from crds.fields.durations import duration_rule
from crds.labels import AGONES_SET_LABEL, LABEL_KEY_PATTERN, LABEL_VALUE_PATTERN
from crds.parsing.durations import parse_duration

_Key = Annotated[str, Field(max_length=317, pattern=LABEL_KEY_PATTERN)]
_Value = Annotated[str, Field(max_length=63, pattern=LABEL_VALUE_PATTERN)]


class Requirement(Model):
    key: _Key = Field(description="The key of a label.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is tested.")
    values: list[_Value] | None = Field(None, max_length=100, description="For In and NotIn.")

    rules = (
        Rule(
            "values",
            "In and NotIn need values, and Exists and DoesNotExist take none",
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            lambda requirement: (requirement.operator in ("In", "NotIn")) == bool(requirement.values),
        ),
    )

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Model):
    match_labels: dict[str, _Value] | None = Field(
        None, max_length=100, description="Labels that the object must have."
    )
    match_expressions: list[Requirement] | None = Field(
        None, max_length=100, description="Tests that its labels must pass."
    )

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = (self.match_labels or {}).items() <= labels.items()
        return has_labels and all(requirement.holds(labels) for requirement in self.match_expressions or ())


def _seconds(duration: str | None) -> float:
    return parse_duration(duration) if duration else inf


class Retire(Model):
    old_revisions: bool = Field(
        False,
        description="Cordon servers in use that have an older template, once one with the new template has been "
        "Ready. On a set, this goes only as far as the release's batch.",
    )
    leaving_nodes: bool = Field(
        False,
        description="Cordon every server on a leaving node. Without it, only idle servers are, and lobbies unless "
        "the node is merely cordoned.",
    )
    surplus: bool = Field(
        False,
        description="On a tick, cordon the emptiest servers in use, while the rest could seat their players and "
        "keep the buffer. In a pool with repack, those on the emptiest node go first.",
    )
    max_age: str | None = Field(None, max_length=40, description="Cordon a server that is this old, such as 12h.")
    start_timeout: str | None = Field(
        None, max_length=40, description="Replace a server that has been on a node this long without getting Ready."
    )
    empty_timeout: str | None = Field(
        None,
        max_length=40,
        description="Cordon and then remove an Allocated server that has been empty this long, since its last "
        "allocation and its last player.",
    )
    deadline: str | None = Field(
        None,
        max_length=40,
        description="Remove a server this long after its cordon, which drops its players. A new reason starts the "
        "time anew. It does not apply to Manual, Maintaining or Surplus. It applies to LeavingNode only under "
        "leavingNodes or a drain, and to OldRevision only while the new revision has a server that works.",
    )
    remove_labels: list[_Key] | None = Field(
        None,
        max_length=20,
        description="Labels that the matchmaker selects by. They are taken off a cordoned server, and put back. "
        "Default: agones.dev/fleet on GameServers, and none on pods.",
    )

    rules = (
        *map(duration_rule, ("maxAge", "startTimeout", "emptyTimeout", "deadline")),
        Rule(
            "removeLabels",
            f"removeLabels can't name {AGONES_SET_LABEL} or a label of fleetscale.dev, which controllers go by",
            "!has(self.removeLabels) || self.removeLabels.all(key, "
            f"key != '{AGONES_SET_LABEL}' && !key.startsWith('fleetscale.dev/'))",
            lambda retire: all(
                key != AGONES_SET_LABEL and not key.startswith("fleetscale.dev/") for key in retire.remove_labels or ()
            ),
        ),
    )

    # Each is infinite while its rule is off.

    @cached_property
    def max_age_seconds(self) -> float:
        return _seconds(self.max_age)

    @cached_property
    def start_seconds(self) -> float:
        return _seconds(self.start_timeout)

    @cached_property
    def empty_seconds(self) -> float:
        return _seconds(self.empty_timeout)

    @cached_property
    def deadline_seconds(self) -> float:
        return _seconds(self.deadline)
