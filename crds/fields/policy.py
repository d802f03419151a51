"""Defines a policy, which has a `type` and the block of settings that the type selects.

A CRD's schema can't recurse, so the levels are spelled out: Chain, then Max, then Schedule, then a leaf.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from pydantic import Field

from crds.base import FieldPath, Model, Rule
from crds.fields.adaptive import AdaptivePolicy
from crds.fields.buffers import Block, BufferPolicy, CapacityPolicy
from crds.fields.callouts import PrometheusPolicy, WasmPolicy, WebhookPolicy
from crds.fields.schedule import Timetable

LeafType = Literal["Buffer", "Counter", "List", "Adaptive", "Webhook", "Wasm", "Prometheus"]
ScheduledType = Literal[LeafType, "Schedule"]
CombinedType = Literal[ScheduledType, "Max"]
PolicyType = Literal[CombinedType, "Chain"]
CALLOUT_TYPES = ("Webhook", "Wasm", "Prometheus")
COMBINING_TYPES = ("Schedule", "Max", "Chain")


def _rules(types: Any) -> tuple[Rule, ...]:
    return tuple(rule for type_name in get_args(types) for rule in _selection_rules(type_name))


def _selection_rules(type_name: str) -> Iterator[Rule]:
    """Yields the rules that apply to a policy of this type. Its block is named as the type is, in lower case."""
    block = type_name.lower()
    cel = f"self.type != '{type_name}' || has(self.{block})"

    def has_block(policy: Any) -> bool:
        return policy.type != type_name or bool(policy.block)

    if type_name in ("Max", "Chain"):
        message = f"type {type_name} needs a {block} with at least one entry"
        yield Rule(block, message, f"{cel} && size(self.{block}) > 0", has_block)
        yield Rule(
            block,
            "no two entries may have the same id",
            f"!has(self.{block}) || self.{block}.all(a, a.id == '' || self.{block}.exists_one(b, a.id == b.id))",
            lambda policy: _has_distinct_ids(policy.written(block) or ()),
        )
    else:
        yield Rule(block, f"type {type_name} needs a {block} block", cel, has_block)
    if type_name not in COMBINING_TYPES:
        for rule in _model_of(block).rules_in_use:
            yield rule.for_block(block, type_name)


def _has_distinct_ids(entries: Sequence[Any]) -> bool:
    ids = [entry.id for entry in entries if entry.id]
    return len(ids) == len(set(ids))


def _model_of(block: str) -> type[Block]:
    """Returns the model of a leaf's settings, from the field of `AnyPolicy` that has this name in a manifest."""
    fields = {field.alias or name: field for name, field in AnyPolicy.model_fields.items()}
    model: type[Block] = get_args(fields[block].annotation)[0]
    return model


class Node(NamedTuple):
    """Locates a policy that is in use within the whole tree."""

    path: FieldPath
    # The ids of the entries that lead to it, joined with "/". Empty at the top.
    name: str
    policy: "AnyPolicy"

    def children(self) -> list["Node"]:
        block = self.policy.block
        here = (*self.path, self.policy.type.lower())
        if isinstance(block, SchedulePolicy):
            return [Node((*here, "policy"), self.name, block.policy)]
        if not isinstance(block, list):
            return []
        return [
            Node((*here, index), f"{self.name}/{entry.id or index}".removeprefix("/"), entry)
            for index, entry in enumerate(block)
        ]

    def descend(self) -> Iterator["Node"]:
        yield self
        for child in self.children():
            yield from child.descend()

    @property
    def label(self) -> str:
        return f'{self.policy.type} "{self.name}"' if self.name else self.policy.type


class AnyPolicy(Model):
    type: Any
    buffer: BufferPolicy | None = Field(None, description="Keeps whole servers spare.")
    counter: CapacityPolicy | None = Field(None, description="Keeps room spare in a counter.")
    list_: CapacityPolicy | None = Field(None, alias="list", description="Keeps room spare in a list.")
    adaptive: AdaptivePolicy | None = Field(None, description="Works out its own buffer from the demand.")
    webhook: WebhookPolicy | None = Field(None, description="Asks a server, with Agones's FleetAutoscaleReview.")
    wasm: WasmPolicy | None = Field(None, description="Asks a WebAssembly plugin the same.")
    prometheus: PrometheusPolicy | None = Field(None, description="Sizes the target from a query.")

    @cached_property
    def block(self) -> Any:
        """Returns what `type` selects: a Block, or a list of entries. It is never None once the policy is valid."""
        return self.written(self.type.lower())

    def always_answers(self) -> bool:
        """Whether no schedule and no failing callout can leave it without an answer."""
        if isinstance(self.block, SchedulePolicy):
            return self.block.always and self.block.policy.always_answers()
        if isinstance(self.block, list):
            asks = any(node.policy.type in CALLOUT_TYPES for node in Node((), "", self).descend())
            return not asks and any(entry.always_answers() for entry in self.block)
        return self.type not in CALLOUT_TYPES

    def cautions(self) -> Iterator[tuple[str, str]]:
        for type_name in get_args(type(self).model_fields["type"].annotation):
            if type_name != self.type and self.written(type_name.lower()):
                yield type_name.lower(), f"this block is unused, because type is {self.type}; remove it"
        entries: Sequence[AnyPolicy] = self.block if self.type == "Chain" else ()
        last = next((index for index, entry in enumerate(entries) if entry.always_answers()), len(entries))
        for index in range(last + 1, len(entries)):
            yield f"chain[{index}]", f"this entry can never be reached, because entry {last} always answers; move it up"


_TYPE = "Which of the blocks beside it decides."
_ID = "Names the entry in status. By default, its index."


class LeafPolicy(AnyPolicy):
    type: LeafType = Field(description=_TYPE)

    rules = _rules(LeafType)


class SchedulePolicy(Timetable):
    policy: LeafPolicy = Field(description="What applies meanwhile.")


class _MayBeScheduled(AnyPolicy):
    schedule: SchedulePolicy | None = Field(None, description="Applies a policy at certain times.")


class MaxEntry(_MayBeScheduled):
    type: ScheduledType = Field(description=_TYPE)
    id: str = Field("", max_length=253, description=_ID)

    rules = _rules(ScheduledType)


class _MayBeCombined(_MayBeScheduled):
    max_: list[MaxEntry] | None = Field(None, alias="max", max_length=16, description="The largest answer wins.")


class ChainEntry(_MayBeCombined):
    type: CombinedType = Field(description=_TYPE)
    id: str = Field("", max_length=253, description=_ID)

    rules = _rules(CombinedType)


class Policy(_MayBeCombined):
    type: PolicyType = Field(description=_TYPE)
    chain: list[ChainEntry] | None = Field(None, max_length=64, description="The first entry with an answer wins.")

    rules = _rules(PolicyType)

    @cached_property
    def nodes(self) -> list[Node]:
        """Lists every policy in use, this one first. Blocks that no `type` selects are left out."""
        return list(Node((), "", self).descend())

    @cached_property
    def starts_on_demand(self) -> bool:
        """Whether any part of it may keep no spare server on purpose, and count on reports of who waits."""
        blocks = [node.policy.block for node in self.nodes]
        buffers = [block.buffer_size for block in blocks if isinstance(block, BufferPolicy | CapacityPolicy)]
        return 0 in buffers or any(block.max_wait for block in blocks if isinstance(block, AdaptivePolicy))
