"""Defines what a policy answers, and what an autoscaler decides."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from crds.fields.policy import Node
from policies.servers import Key, Server
from policies.waiting.outlook import NO_OUTLOOK, Outlook

Limit = Literal["Minimum", "Maximum"]


class Fault(NamedTuple):
    """Says why part of a policy has no answer."""

    summary: str
    # It may quote an address or a reply, so the record leaves it out.
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.summary}: {self.detail}" if self.detail else self.summary


class PolicyError(Exception):
    """The policy has no answer for this target as it stands."""

    def __init__(self, summary: str, detail: str = "") -> None:
        self.fault = Fault(summary, detail)
        super().__init__(str(self.fault))


class Victim(NamedTuple):
    """Names a server that is chosen for removal, and says why."""

    server: Server
    reason: str


class Need(NamedTuple):
    """Holds one buffer behind an answer: so much `spare` in a counter or list, or in whole servers if `key` is None."""

    key: Key | None
    spare: int
    # The fewest and the most servers that the policy allows.
    least: int = 0
    most: int | None = None

    def with_more(self, key: Key | None, number: int) -> "Need":
        """Returns the buffer with room for so many more, if it is in that unit."""
        return self._replace(spare=self.spare + number) if key == self.key else self


@dataclass(frozen=True)
class Answer:
    """Holds one policy's replica count, before the autoscaler's own limits and `behavior` apply."""

    replicas: int
    # What it would be without the policy's own minimum and maximum.
    unclamped: int
    applied_policy: str
    reasons: tuple[str, ...]
    # Whether it comes from a Schedule whose window is open.
    scheduled: bool = False
    # Empty for a callout, which tells of no buffer.
    needs: tuple[Need, ...] = ()
    # The most servers that the policy allows. None if it sets no maximum.
    most: int | None = None


@dataclass(frozen=True)
class Decision:
    """Holds the size that a target should have, the reasons for it, and the servers that it removes."""

    current: int
    desired: int
    # The answer with no minimum or maximum, and which of the two changed it.
    unclamped: int
    limit: Limit | None = None
    applied_policy: str = ""
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    victims: tuple[Server, ...] = ()
    # With an error, `desired` is `current`, unless a hold raises it or the error only stops shrinking.
    error: str | None = None
    # False when no schedule applies, which is no error. The same goes for `desired` then.
    active: bool = True
    # The answer before `behavior`, for the history. None if there was none.
    recommended: int | None = None
    # Whether the target has a reason to stay awake, and whether it has been without one for long enough.
    in_use: bool = True
    asleep: bool = False
    # Callouts that it needed and had no reply from, and every policy that gave no answer.
    unanswered: tuple[Node, ...] = ()
    failures: tuple[Fault, ...] = ()
    # The floor that a hold sets, or 0.
    floor: int = 0
    # Why its FleetPool leaves it fewer servers than it wants, if it does.
    pool_limit: str = ""
    # It is on the way back to the size from before a schedule or a hold.
    winds_down: bool = False
    # Who waits and who is expected, by its FleetDemands.
    outlook: Outlook = NO_OUTLOOK
    # How many of those who wait have no room even at `desired`.
    unserved: int = 0
    # It keeps nothing spare, and no report says who waits. So a request that comes now gets no server.
    is_blind: bool = False
    # Says so, or that a setting which needs reports does not apply.
    demand_warning: str = ""

    @property
    def faults(self) -> tuple[str, ...]:
        """The `failures`, each as a sentence."""
        return tuple(map(str, self.failures))

    def held(self, why: str) -> "Decision":
        """Returns the same decision with its scale-down called off."""
        reasons = (*self.reasons, f"Held at {self.current}: {why}.")
        return replace(self, desired=self.current, victims=(), warnings=(), reasons=reasons)
