"""Defines what the controller has seen of a release that a snapshot does not show. A dry run has none of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from crds.fields.abort_on import Outcomes


class GateAnswer(NamedTuple):
    """Holds the result of the Prometheus gate's query, or why there is no full one."""

    asked_at: float
    value: float | None = None
    fault: str = ""


@dataclass(frozen=True)
class Evidence:
    outcomes: Outcomes = field(default_factory=Outcomes)
    # Breaks of the new revision that are not in `outcomes` yet, since they may turn out to be a node's.
    unsettled: int = 0
    # Until when the set counts as busy, if no more of its servers go into use.
    busy_until: float = 0.0
    # During a trial: since when each server of the new revision has been Ready, or in use.
    ready_since: Mapping[str, float] = field(default_factory=dict)
    in_use_since: Mapping[str, float] = field(default_factory=dict)
    last_ready_at: float = 0.0
    # None until the gate has been asked about this release.
    gate: GateAnswer | None = None
    # The revisions that servers can be made from.
    stored: Collection[str] = ()

    def about(self, number: int) -> "Evidence":
        """Returns the part that holds for this release, which may have begun since the evidence was gathered."""
        if number == self.outcomes.release:
            return self
        return Evidence(Outcomes(release=number), busy_until=self.busy_until, stored=self.stored)
