"""Defines the taints and labels by which a user says that a node is leaving.

A sign is anything on a node that shows that it is leaving: a built-in taint's key, or an entry that a user has named.
"""

from functools import cached_property
from typing import Annotated

from pydantic import Field

from crds.base import Model
from crds.labels import LABEL_KEY_PATTERN, LABEL_VALUE_PATTERN

_PATTERN = f"{LABEL_KEY_PATTERN.removesuffix('$')}(={LABEL_VALUE_PATTERN.strip('^$')})?$"
_Entry = Annotated[str, Field(max_length=381, pattern=_PATTERN)]


class LeaveNodesWith(Model):
    taints: list[_Entry] | None = Field(None, max_length=20, description="Each is KEY, for any value, or KEY=VALUE.")
    labels: list[_Entry] | None = Field(
        None,
        max_length=20,
        description="Each is KEY or KEY=VALUE. The template's node affinity has to keep new servers off such nodes.",
    )

    @cached_property
    def signs(self) -> frozenset[str]:
        """Each entry in the form that `NodeState.shows` takes, such as "label pool=old"."""
        taints = [f"taint {entry}" for entry in self.taints or ()]
        labels = [f"label {entry}" for entry in self.labels or ()]
        return frozenset(taints + labels)


def is_named_sign(sign: str) -> bool:
    """Whether a user has named this sign. A built-in one is a taint's key, and so has no space."""
    return " " in sign


def is_label_sign(sign: str) -> bool:
    """Whether a sign is a label that a user has named, and not a taint."""
    return sign.partition(" ")[0] == "label"
