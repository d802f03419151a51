"""Decides which of several autoscalers on one target may act."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from crds.fleetautoscaler import FleetAutoscaler
from policies.wording import listed


class WriterClaim(NamedTuple):
    """Stands for an autoscaler that writes to a target. The lowest claim acts: Agones's first, then the oldest."""

    ours: bool
    created: float
    name: str

    def __str__(self) -> str:
        return self.name if self.ours else f"{self.name} (Agones's)"


def claim_of(autoscaler: FleetAutoscaler) -> WriterClaim | None:
    """Returns an autoscaler's claim, or None if it never writes. One that is not created yet counts as the newest."""
    metadata = autoscaler.metadata
    if autoscaler.spec.mode == "Advise" or metadata.deletion_timestamp:
        return None
    created = metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else inf
    return WriterClaim(not autoscaler.is_agones_kind, created, metadata.name)


@dataclass(frozen=True)
class Conflict:
    """Says whether an autoscaler with rivals leaves the target to one of them."""

    yields: bool
    message: str


def conflict_for(claim: WriterClaim, all_claims: Iterable[WriterClaim]) -> Conflict | None:
    rivals = sorted(other for other in all_claims if other != claim)
    if not rivals:
        return None
    start = f"Conflict: the same target is also scaled by {listed([str(rival) for rival in rivals])}"
    if not claim.ours and not rivals[0].ours:
        return Conflict(False, f"{start}. Agones runs them all, so they will fight; keep one.")
    if claim < rivals[0]:
        return Conflict(False, f"{start}. This one acts, and the rest yield; keep one.")
    return Conflict(True, f"{start}. This one yields to {rivals[0]}; keep one, or set mode: Advise.")
