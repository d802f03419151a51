"""Follows each use of a set's servers to its end, to tell how often each revision breaks.

Only a server that was seen in use counts. A controller that has been down finds all the broken servers and none of
those that ended well, and would take any revision for a bad one.
"""

from collections import Counter, deque
from dataclasses import dataclass, field, replace

from crds.conditions import from_timestamp
from crds.fields.abort_on import Outcomes, Tally
from policies.model.use import occupied_by
from policies.rollout.evidence import Evidence
from policies.rollout.judge import MIN_BROKEN
from policies.servers import ALLOCATED, ERROR, UNHEALTHY, UNREADABLE, Server
from policies.snapshot import SetSnapshot

# The servers of a node that fails break within this of each other. A break is judged once it has passed.
TOGETHER_SECONDS = 0.5
# Agones can take seconds to mark all the servers of a full node. So a node that has lost so many in that first moment,
# and not only the set's own in use, gets this much longer to show whether it has failed.
_MANY_SERVERS = 3
_FAILING_SECONDS = 3.0
# So many uses from before a release count for the old revision, which may have few left by the time that it matters.
_EARLIER_USES = 30


@dataclass
class _Breaks:
    """Holds the servers that have just broken on one node."""

    settles_at: float
    # The node's Ready and Allocated servers just before the first break, whoever owns them.
    fullness_before: int
    revisions: list[str] = field(default_factory=list)  # Of those that were in use.
    node_is_leaving: bool = False
    node_is_empty: bool = False
    is_put_off: bool = False

    def may_be_the_nodes(self, fullness: int) -> bool:
        """Whether the node has lost so many servers, and not only these, that it may be failing."""
        lost = self.fullness_before - fullness
        return lost >= _MANY_SERVERS and lost > len(self.revisions)


class UseLog:
    """Starts from the servers that are in use in the snapshot, and the counts that were stored in status."""

    def __init__(self, snapshot: SetSnapshot, stored: Outcomes, now: float) -> None:
        self._target = snapshot.target
        self._nodes = snapshot.nodes
        # The revision of each server that is in use, by its name.
        self._uses = {server.name: server.revision for server in snapshot.members.live() if self._is_used(server)}
        self._in_use = Counter(self._uses.values())
        allocated_at = (from_timestamp(server.last_allocated) for server in snapshot.members.pinned.values())
        self._last_starts = deque(sorted(filter(None, allocated_at)), maxlen=MIN_BROKEN)
        if self._target.release.on_trial:  # It was busy, and only time can show that it no longer is.
            self._last_starts += [now] * MIN_BROKEN
        self._breaks: dict[str, _Breaks] = {}
        # The latest uses, each as its revision and whether it broke.
        self._latest: deque[tuple[str, bool]] = deque(maxlen=_EARLIER_USES)
        self._begin(snapshot, now)
        if stored.release == self._number:
            for revision, tally in ((self._new, stored.new), (self._old, stored.old)):
                self._counts.update({(revision, False): tally.ended, (revision, True): tally.broken})

    def follow(self, snapshot: SetSnapshot, now: float) -> None:
        """Takes note of the set as it is now. A new release starts its counts afresh."""
        self._target = snapshot.target
        if snapshot.target.release.number != self._number:
            self._begin(snapshot, now)
        elif not snapshot.target.release.on_trial:
            self._ready_since.clear()
            self._tried.clear()

    def _begin(self, snapshot: SetSnapshot, now: float) -> None:
        release = snapshot.target.release
        self._number = release.number
        self._new = release.revision
        self._old = release.fallback_revision
        # The uses that have ended, by their revision and whether they broke.
        self._counts = Counter((revision, broke) for revision, broke in self._latest if revision == self._old)
        self._ready_since: dict[str, float] = {}
        self._tried: dict[str, float] = {}
        self._last_ready_at = now
        if release.on_trial:
            for server in snapshot.members.live():
                self._note_on_trial(server, now)

    def is_in_use(self, name: str) -> bool:
        return name in self._uses

    def observe(self, name: str, server: Server | None, now: float) -> None:
        """Takes note of a server as it is now, or that it has gone. The same news may be given twice."""
        if server and server.state == UNREADABLE:
            return
        used_on = self._uses.get(name)
        is_used = server is not None and self._is_used(server)
        if server and is_used and used_on is None:
            self._uses[name] = server.revision
            self._in_use[server.revision] += 1
            self._last_starts.append(now)
        elif used_on is not None and not is_used:
            del self._uses[name]
            self._in_use -= Counter([used_on])
        if server and server.state in (UNHEALTHY, ERROR):
            self._note_break(server.node, used_on, now)
        elif used_on is not None and not is_used:
            self._count(used_on, broke=False)
        if server and server.serving and not server.dying:
            self._note_on_trial(server, now)
        else:
            self._ready_since.pop(name, None)
            self._tried.pop(name, None)

    def _is_used(self, server: Server) -> bool:
        """Whether a match is being played. Unlike `is_in_use`, this leaves out a server that only may have one."""
        if server.dying or not server.serving:
            return False
        return server.state == ALLOCATED or occupied_by(server, self._target) is not None

    def _note_on_trial(self, server: Server, now: float) -> None:
        if not (self._target.release.on_trial and server.revision == self._new and server.serving):
            return
        if server.name in self._uses:
            self._ready_since.pop(server.name, None)
            self._tried.setdefault(server.name, now)
        elif server.name not in self._ready_since:
            self._tried.pop(server.name, None)
            self._ready_since[server.name] = self._last_ready_at = now

    def _note_break(self, node: str, used_on: str | None, now: float) -> None:
        self._settle(now)
        if used_on is not None:
            first = _Breaks(now + TOGETHER_SECONDS, fullness_before=self._nodes.fullness[node] + 1)
            self._breaks.setdefault(node, first).revisions.append(used_on)
        if node in self._breaks:
            self._check_node(node, self._breaks[node])

    def _check_node(self, node: str, breaks: _Breaks) -> None:
        breaks.node_is_leaving |= node in self._nodes.leaving or node in self._nodes.deleted
        breaks.node_is_empty |= bool(node) and not self._nodes.fullness[node]

    def _settle(self, now: float) -> None:
        """Counts the breaks that are old enough. A node that loses all its servers at once has had one break."""
        for node, breaks in list(self._breaks.items()):
            if now < breaks.settles_at:
                continue
            self._check_node(node, breaks)  # This log is not told when another owner's servers break.
            is_decided = breaks.is_put_off or breaks.node_is_empty
            if not is_decided and breaks.may_be_the_nodes(self._nodes.fullness[node]):
                breaks.settles_at = now + _FAILING_SECONDS
                breaks.is_put_off = True
                continue
            del self._breaks[node]
            if not breaks.node_is_leaving:
                revisions = set(breaks.revisions) if breaks.node_is_empty else breaks.revisions
                for revision in revisions:
                    self._count(revision, broke=True)

    def _count(self, revision: str, *, broke: bool) -> None:
        self._latest.append((revision, broke))
        if revision in (self._new, self._old):
            self._counts[revision, broke] += 1

    @property
    def settles_at(self) -> float | None:
        return min((breaks.settles_at for breaks in self._breaks.values()), default=None)

    def outcomes(self) -> Outcomes:
        def tally(revision: str) -> Tally:
            ended = self._counts[revision, False]
            broken = self._counts[revision, True]
            return Tally.model_construct(in_use=self._in_use[revision], ended=ended, broken=broken)

        return Outcomes.model_construct(release=self._number, new=tally(self._new), old=tally(self._old))

    def added_to(self, evidence: Evidence, now: float) -> Evidence:
        self._settle(now)
        starts = self._last_starts
        trial = self._target.spec.strategy.abort_on.trial_seconds
        return replace(
            evidence,
            outcomes=self.outcomes(),
            unsettled=sum(breaks.revisions.count(self._new) for breaks in self._breaks.values()),
            busy_until=starts[0] + trial if len(starts) == starts.maxlen else 0.0,
            ready_since=self._ready_since,
            in_use_since=self._tried,
            last_ready_at=self._last_ready_at,
        )
