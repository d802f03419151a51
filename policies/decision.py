"""What policies answer."""

from dataclasses import dataclass
from typing import Literal

from policies.servers import Server

Limit = Literal["Minimum", "Maximum"]


class PolicyError(Exception):
    """The policy has no answer for this target as it stands."""


@dataclass(frozen=True)
class Answer:
    """One policy's replica count, before anything about the autoscaler as a whole is applied."""

    replicas: int
    unclamped: int
    applied_policy: str
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Decision:
    current: int
    desired: int
    # The answer with no minimum or maximum, and which of the two changed it.
    unclamped: int
    limit: Limit | None = None
    applied_policy: str = ""
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    victims: tuple[Server, ...] = ()
    # With an error, `desired` is `current`.
    error: str | None = None
