"""Describes what the gateway reads of an allocation request, whichever protocol brought it.

The values are hashable, and hold nothing that differs between two tickets for the same kind of server. So equal
requests share one line, and one answer to the question of which autoscaler they are for.
"""

from dataclasses import dataclass, field
from typing import Literal

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist"]


@dataclass(frozen=True, slots=True)
class Expression:
    key: str
    operator: Operator
    values: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CounterFilter:
    """Bounds on one counter of a server. A maximum of 0 means no maximum."""

    name: str
    min_count: int = 0
    max_count: int = 0
    min_available: int = 0
    max_available: int = 0


@dataclass(frozen=True, slots=True)
class ListFilter:
    """Bounds on one list of a server. A maximum of 0 means no maximum, and an empty `contains` asks for no value."""

    name: str
    contains: str = ""
    min_available: int = 0
    max_available: int = 0


@dataclass(frozen=True, slots=True)
class Selector:
    """One kind of server that a request accepts. It matches Ready servers, or with `allocated` only Allocated ones."""

    labels: tuple[tuple[str, str], ...] = ()
    expressions: tuple[Expression, ...] = ()
    allocated: bool = False
    counters: tuple[CounterFilter, ...] = ()
    lists: tuple[ListFilter, ...] = ()


@dataclass(frozen=True, slots=True)
class Action:
    """What an allocation does to one counter or list of its server."""

    name: str
    added: int = 0  # The increment, which is negative for a decrement, or the number of distinct values added.
    capacity: int | None = None  # The new capacity, if the request sets one.


@dataclass(frozen=True, slots=True)
class Request:
    namespace: str
    # In order of preference, and never empty. The deprecated `preferred` and `required` selectors arrive here too.
    selectors: tuple[Selector, ...] = (Selector(),)
    counters: tuple[Action, ...] = ()
    lists: tuple[Action, ...] = ()
    multi_cluster: bool = False
    # Who asked, by its certificate, and from where. Equal requests of two clients still share a line.
    client: bytes = field(default=b"", compare=False, repr=False)
    address: str = field(default="", compare=False, repr=False)

    @property
    def is_repeatable(self) -> bool:
        """Whether a second allocation of its server changes nothing. A list takes a value once, but a counter adds."""
        return not any(action.added for action in self.counters)
