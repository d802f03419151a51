"""Defines what a leaf policy is given, and what it declares about itself."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crds.fields.policy import Node
from policies.decision import Answer
from policies.demand import Demand
from policies.model.capacity_view import CapacityView
from policies.rules.replies import Replies
from policies.servers import Key, Usage


class PolicyInputs(NamedTuple):
    view: CapacityView
    # The target's replica count.
    current: int
    now: float
    replies: Replies
    # What Adaptive policies have learned, by the name of their key.
    demands: Mapping[str, Demand]
    # The servers that it takes to seat those who wait as well, for a policy that does not go by the view.
    seated: int = 0


# Takes a policy's block of settings, the learned demands and the replica count.
Dependency = Callable[[Any, Mapping[str, Demand], int], Hashable | None]


def _no_keys(node: Node, template: Mapping[Key, Usage] | None) -> Sequence[Key]:
    return ()


@dataclass(frozen=True)
class PolicyRule:
    """Describes one type of leaf policy. Only `answer` is required: the defaults of the rest are safe, but slow."""

    # Raises PolicyError where there is no answer.
    answer: Callable[[Node, PolicyInputs], Answer]
    # Returns the counters and lists that the policy reads. The template is None where it is not known.
    keys: Callable[[Node, Mapping[Key, Usage] | None], Sequence[Key]] = _no_keys
    # Any growth that it asks for shows on a view with an empty `order`, and a player who leaves never causes any.
    # Without this, every change to a server costs a whole step.
    grows_by_totals: bool = False
    # Its answer follows from the totals of the servers in use, the replies, and what `depends_on` returns. So idle
    # servers and the time play no part, and a simulation can reuse the answer.
    reusable: bool = False
    # It returns None while the answer can't be reused.
    depends_on: Dependency | None = None
