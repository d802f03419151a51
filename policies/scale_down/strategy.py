"""Defines the interface through which general code learns how a platform counts, orders and removes its servers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from crds.fields.scale_down import ScaleDown
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.decision import Victim
from policies.model.capacity_view import CapacityView
from policies.model.totals import totals_for_callouts
from policies.model.use import occupied_by
from policies.scale_down.protection import players_outside_allocated
from policies.servers import ANY_KEY, UNREADABLE, Key, Server
from policies.snapshot import SnapshotOf
from policies.targets import Target
from policies.wording import counted

T_co = TypeVar("T_co", bound=Target, covariant=True)


class ScaleDownStrategy(ABC, Generic[T_co]):
    """Answers questions about one snapshot. `protected` are the counters and lists whose use spares a server."""

    # Whether we cordon this platform's servers.
    writes_cordons = False

    def __init__(self, snapshot: SnapshotOf[T_co], protected: Collection[Key], settings: ScaleDown) -> None:
        self.snapshot = snapshot
        self.protected = protected
        self.settings = settings

    @cached_property
    def view(self) -> CapacityView:
        """The servers as the policies count them."""
        view = self._classify()
        players = players_outside_allocated(self.snapshot, self.protected)
        return replace(view, unallocated_used=players) if players else view

    def _spared_on_suspicion(self, spared: Sequence[Server]) -> int:
        """Counts the spared servers that only an unnamed counter or list occupies. They may still be spare.

        A counter that every server raises as it starts would otherwise have Adaptive order servers without end.
        """
        if ANY_KEY not in self.protected:
            return 0
        named = [key for key in self.protected if key != ANY_KEY]
        return sum(occupied_by(server, self.snapshot.target, named) is None for server in spared)

    def refusal(self, spec: FleetAutoscalerSpec) -> tuple[str, str] | None:
        """Says why an autoscaler with this spec can't size the target, as a condition's reason and message."""
        return None

    def safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        """Returns the size nearest to `desired` that harms no server in use, and why it differs. `most` is a cap."""
        current = self.snapshot.target.replicas
        unreadable = self.snapshot.members.states.get(UNREADABLE)
        if desired < current and unreadable:
            size, reasons = self._safe_size(current, most)
            return size, [f"Held at {current}: {counted(unreadable, 'server')} could not be read.", *reasons]
        return self._safe_size(desired, most)

    def victims(self, desired: int) -> tuple[Server, ...]:
        """Returns the servers that are a surplus at this size."""
        return self._surplus_of(self.view.order, desired)

    def _surplus_of(self, order: Sequence[Server], desired: int) -> tuple[Server, ...]:
        """Returns the first servers of an order, down to this size. Broken ones go first, wherever they stand."""
        surplus = self.view.size - desired
        if surplus <= 0:
            return ()
        return tuple(sorted(order, key=lambda server: not server.broken)[:surplus])

    def size_to_create(self, replicas: int, desired: int) -> int:
        """Returns the size up to which lost servers are replaced, while the autoscaler wants only `desired`."""
        return replicas

    def status(self) -> dict[str, Any]:
        """Returns the totals that a callout is told."""
        return totals_for_callouts(self.snapshot)

    def order_caveat(self) -> str | None:
        """Says why the platform may not follow our order, if it may not."""
        return None

    def depends_on_other_targets(self) -> bool:
        """Whether a safe size depends on the servers of other targets, which then have to be read live too."""
        return False

    def outdated_in_use(self, now: float) -> Sequence[Server]:
        """Returns the servers in use that keep a release from finishing. The platform replaces the idle ones."""
        return ()

    def is_proven(self) -> bool:
        """Whether the current template has given a server that works."""
        return True

    def replaces_on_leaving_node(self, server: Server) -> bool:
        """Whether the platform itself replaces this server when its node is leaving."""
        return False

    def empties_nodes(self) -> bool:
        """Whether new servers go to the fullest nodes, and a scale-down takes those on the emptiest."""
        return False

    def hides_use(self) -> bool:
        """Whether only an autoscaler's `inUse` can tell which servers are in use."""
        return False

    @abstractmethod
    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        """Returns every server that goes once the target has this size, each with its reason."""

    @abstractmethod
    def candidates(self, now: float) -> Sequence[Victim]:
        """Returns every server that a scale-down may take, first to go first, each with the reason for its place."""

    @abstractmethod
    def _classify(self) -> CapacityView:
        """Builds the view from the servers' roles, with the idle ones in the platform's order."""

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        """Applies the platform's own limits to a size."""
        return desired, []
