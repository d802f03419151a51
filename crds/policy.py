"""A policy: a `type`, and the block of settings that it selects."""

from collections.abc import Iterator
from typing import Literal, get_args

from pydantic import Field

from crds.base import Model, Rule
from crds.buffers import Block, BufferPolicy, CapacityPolicy

PolicyType = Literal["Buffer", "Counter", "List"]
_BLOCKS: dict[str, type[Block]] = {"Buffer": BufferPolicy, "Counter": CapacityPolicy, "List": CapacityPolicy}


def _selection_rules(type_name: str) -> Iterator[Rule]:
    block = type_name.lower()
    yield Rule(
        block,
        f"type {type_name} needs a {block} block",
        f"self.type != '{type_name}' || has(self.{block})",
        lambda policy: policy.type != type_name or policy.block is not None,
    )
    for rule in _BLOCKS[type_name].rules_in_use:
        yield rule.for_block(block, type_name)


class Policy(Model):
    type: PolicyType = Field(description="Which of the blocks beside it decides.")
    buffer: BufferPolicy | None = Field(None, description="Keeps whole servers spare.")
    counter: CapacityPolicy | None = Field(None, description="Keeps room spare in a counter.")
    list_: CapacityPolicy | None = Field(None, alias="list", description="Keeps room spare in a list.")

    rules = tuple(rule for type_name in get_args(PolicyType) for rule in _selection_rules(type_name))

    @property
    def block(self) -> Block | None:
        """The settings that `type` selects. Never None once the policy is valid."""
        block: Block | None = self.written(self.type.lower())
        return block

    def cautions(self) -> Iterator[tuple[str, str]]:
        for type_name in _BLOCKS:
            if type_name != self.type and self.written(type_name.lower()) is not None:
                yield type_name.lower(), f"this block is unused, because type is {self.type}; remove it"
