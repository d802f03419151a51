"""Defines how users say which servers go first, and which are in use."""

from typing import Annotated, Literal

from pydantic import Field

from crds.base import Model, Rule

Criterion = Literal["DeletionCost", "Packing", "Priorities"]
DEFAULT_ORDER: tuple[Criterion, ...] = ("DeletionCost", "Packing", "Priorities")
NO_CRITERION_TWICE = Rule(
    "order",
    "order must not name a criterion twice",
    "!has(self.order) || self.order.all(a, self.order.exists_one(b, a == b))",
    lambda scale_down: len(set(scale_down.order or ())) == len(scale_down.order or ()),
)


class SetPriority(Model):
    type: Literal["Counter", "List"] = Field(description="Whether key names a counter or a list.")
    key: str = Field(min_length=1, max_length=317, description="Its name.")
    order: Literal["Ascending", "Descending"] = Field(
        "Ascending", description="Ascending removes the server with the least free capacity first."
    )


class ScaleDown(Model):
    protect_occupied: bool = Field(
        True,
        description="Spare servers that are not Allocated, but have a tracked player, or a counter or list above "
        "the value that they started with.",
    )
    occupied_keys: list[Annotated[str, Field(min_length=1, max_length=317)]] | None = Field(
        None,
        max_length=100,
        description="Only these counters and lists, and the policy's own, show that a server is occupied. "
        "Default: all. They spare a server whatever protectOccupied says.",
    )
    order: list[Criterion] | None = Field(
        None, max_length=3, description="What ranks idle servers, where the target is not a Fleet or our own set."
    )
    priorities: list[SetPriority] | None = Field(None, max_length=100, description="What Priorities in order means.")

    rules = (NO_CRITERION_TWICE,)


class InUse(Model):
    label: str | None = Field(None, min_length=1, max_length=317, description="The key of a GameServer's label.")
    annotation: str | None = Field(None, min_length=1, max_length=317, description="The key of its annotation.")
    condition: str | None = Field(None, min_length=1, max_length=317, description="The type of its condition.")
    ops_state: str | None = Field(
        None,
        min_length=1,
        max_length=317,
        description="On OpenKruiseGame, the opsState. With None, servers marked WaitToBeDeleted are the spare ones.",
    )
    value: str | None = Field(
        None, max_length=317, description="The value that means in use. Default: any but empty, false and 0."
    )

    rules = (
        Rule(
            "label",
            "set exactly one of label, annotation, condition and opsState",
            "[has(self.label), has(self.annotation), has(self.condition), has(self.opsState)].exists_one(given, given)",
            lambda sign: [sign.label, sign.annotation, sign.condition, sign.ops_state].count(None) == 3,
        ),
    )
