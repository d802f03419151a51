"""Defines FleetWatch, which holds what the leader remembers of the releases of one autoscaler's Fleet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

from msgspec.structs import replace

from autoscaler.kube.client import Json
from crds.fields.fleet_release import FleetRelease
from crds.fleetautoscaler import TargetId
from policies.fleet_release.fleet import AgonesSet
from policies.servers import Server
from policies.verdict.log import MatchLog

_JOIN_PRECISION_SECONDS = 86400


@dataclass(slots=True, kw_only=True)
class FleetWatch:
    """Lasts for one leadership term, and for as long as the autoscaler has this very Fleet."""

    fleet: TargetId
    uid: str
    # The stored release, until the first pass has made the log. From then on, this is what status shows.
    release: FleetRelease | None
    log: MatchLog | None = None
    # The next change to a server was missed by a broken watch, and comes late.
    is_next_late: bool = False
    reported_at: float = -inf
    # How many of the new revision's matches had broken by then.
    reported_breaks: int = 0

    # The revision of each of Agones's sets, by name, or "" if it can't be told.
    revisions: dict[str, str] = field(default_factory=dict)
    listed: Sequence[AgonesSet] = ()
    listed_at: float = -inf
    # Why the sets could not be listed, or "".
    list_fault: str = ""

    # The present template and the last good one, by revision, and the revisions whose templates are stored.
    templates: dict[str, Json] = field(default_factory=dict)
    kept: frozenset[str] = frozenset()
    # When a player last joined a Ready server, to within a day.
    joined_at: float = -inf
    # The Fleet's generation after our roll-back. A cache that has not reached it still shows the bad template.
    written_generation: int = 0
    # What kept the last attempt from rolling back.
    obstacle: str = ""
    # A request that a roll-back needs has been refused: why, whether for want of a permission, and when.
    refusal: str = ""
    lacks_permission: bool = False
    refused_at: float = -inf

    def note_join(self, now: float) -> bool:
        """Takes note of a player on a Ready server. Returns whether that is news for status."""
        is_news = now >= self.joined_at + _JOIN_PRECISION_SECONDS
        if is_news:
            self.joined_at = now
        return is_news

    def by_revision(self, server: Server) -> Server:
        """Returns the server with its template's hash in place of its set's name. One template may have many sets."""
        return replace(server, revision=self.revisions.get(server.revision, ""))
