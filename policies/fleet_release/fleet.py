"""Defines what is known of a Fleet at one moment, as far as its release depends on it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.census import Members
from policies.servers import Server

# On a Fleet: the bad and the good revision of its last roll-back. It is written with the template, so no crash and no
# second autoscaler can repeat that roll-back.
ROLLED_BACK_MARK = "fleetscale.dev/rolled-back"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class AgonesSet(NamedTuple):
    """Describes one of the GameServerSets through which Agones runs a Fleet."""

    name: str
    revision: str
    created: float
    # From its spec, and from its status.
    replicas: int
    counted: int


@dataclass(frozen=True, kw_only=True)
class FleetFacts:
    uid: str
    revision: str
    members: Members
    # The revision of each of its sets that is known, by name. A server's own `revision` is the name of its set.
    revisions: Mapping[str, str]
    # Its sets, if they have just been listed.
    listed: Sequence[AgonesSet] = field(default_factory=tuple)
    # The annotation that a roll-back leaves on it, or "".
    roll_back_mark: str = ""
    # Its spec has not changed since this process rolled it back.
    is_as_we_wrote_it: bool = False
    last_apply: str = ""

    def servers_of(self, revision: str) -> Iterator[Server]:
        return (server for server in self.members.live() if self.revisions.get(server.revision) == revision)

    def has_serving(self, revision: str) -> bool:
        return any(server.serving for server in self.servers_of(revision))

    @property
    def is_starting_servers(self) -> bool:
        """Whether Agones has made servers from the present template, or tries to."""
        is_asked_for = any(listed.revision == self.revision and listed.replicas for listed in self.listed)
        return is_asked_for or any(self.servers_of(self.revision))

    @property
    def idle_are_new(self) -> bool:
        return all(self.revisions.get(server.revision) == self.revision for server in self.members.deletable.values())


def last_apply(annotations: Mapping[str, object]) -> str:
    """Returns a hash of what a deploy changes on a Fleet even if the template stays as a roll-back has left it.

    `kubectl apply` records its manifest. With a tool that does not, the pipeline can take the roll-back's mark off.
    """
    traces = [annotations.get(_LAST_APPLIED), annotations.get(ROLLED_BACK_MARK)]
    return hashlib.sha256(ascii(traces).encode()).hexdigest()[:10]


def roll_back_mark(bad: str, good: str) -> str:
    """Returns the annotation's value for a roll-back between these revisions."""
    return f"{bad}/{good}"
