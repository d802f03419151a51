"""Names what keeps a target without room at one moment. Where nothing does, demand has simply outrun the buffer."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from crds.fields.shortage import Cause
from policies.decision import Decision
from policies.shortages.occupancy import Occupancy
from policies.shortages.supply import Supply
from policies.wording import counted, lasted

# A start is slow once it has taken twice the usual time, and at least this much longer.
_SLOW_SECONDS = 3.0


class Finding(NamedTuple):
    """Holds the cause of a shortage, and a sentence that explains it."""

    cause: Cause
    why: str
    # The maximum, if that is the cause.
    replicas: int = 0
    # The kubelet's or the API server's own words. They may quote the template, so they are not for the record.
    quote: str = ""


@dataclass
class Sizing:
    """Holds what the autoscaler has lately made of its target."""

    replicas: int = 0
    decision: Decision | None = None
    # False while something else sets the size: it advises, or yields.
    acts: bool = True
    # Whether our controller creates the target's servers.
    is_managed_by_us: bool = False
    # What keeps it from growing the target, and since when that has been so.
    limit: Finding | None = None
    limited_since: float = inf
    # What keeps the platform from bringing the servers that were asked for.
    blocker: Finding | None = None
    # Its servers are changing owner or winding down, so `replicas` does not say how many there should be.
    is_moving: bool = False
    # Meanwhile it is not the one that has to have room for new players.
    is_relieved: bool = False

    @property
    def wanted(self) -> int:
        """The servers that there should be by now. A set holds back from replacing those that are no longer needed."""
        return min(self.replicas, self.decision.desired) if self.decision else self.replicas

    @property
    def sets_plan_aside(self) -> bool:
        """Whether the target runs on a buffer, whatever wait the policy allows: another's, or for want of reports."""
        decision = self.decision
        return not self.acts or bool(decision and decision.demand_warning and not decision.is_blind)

    @property
    def is_behind(self) -> bool:
        """Whether another autoscaler has yet to grow the target as far as this one would have."""
        return not self.acts and self.decision is not None and self.decision.desired > self.replicas

    def decided(self, decision: Decision | None, now: float, *, acts: bool, is_paused: bool, problem: str) -> None:
        """Takes note of a decision. `problem` is the reason for which AbleToScale is false, if it is."""
        self.decision = decision
        self.acts = acts
        limit = self._limit(decision, is_paused=is_paused, problem=problem)
        if limit is None or self.limit is None or limit.cause != self.limit.cause:
            self.limited_since = now if limit else inf
        self.limit = limit

    def _limit(self, decision: Decision | None, *, is_paused: bool, problem: str) -> Finding | None:
        if self.acts:
            finding = _why_not_growing(decision, is_paused=is_paused, problem=problem)
            if finding:
                return finding
        if decision and decision.limit == "Maximum" and (self.acts or self.replicas == decision.desired):
            return Finding("AtMaximum", "", decision.desired)
        return None


def _why_not_growing(decision: Decision | None, *, is_paused: bool, problem: str) -> Finding | None:
    """Says what, other than its own maximum, keeps an acting autoscaler from growing its target."""
    if problem == "ScaleFailed":
        return Finding("CreationRefused", "The API server refused to resize it; the condition AbleToScale says why.")
    if problem or decision is None:
        return Finding("Paused", f"The autoscaler could not act, because of {problem}; see its conditions.")
    if decision.pool_limit:
        return Finding("AtMaximum", decision.pool_limit, decision.desired)
    wanted = decision.recommended or 0
    if wanted > decision.desired:
        what = "Scale-up was paused" if is_paused else "behavior.scaleUp held it"
        return Finding("Paused", f"{what} at {decision.desired}, where the policy wanted {wanted}.")
    if not decision.active:
        return Finding("Paused", "No schedule applied, so it kept its size. Give it a policy for those hours.")
    return None


class Lately(NamedTuple):
    """Describes the time that can explain a stretch with nothing free."""

    # From when on things count: one start-up before the room ran out, or less for a long stretch.
    since: float
    requests: int
    seconds_without_room: float


def find_cause(status: Sizing, occupancy: Occupancy, supply: Supply, lately: Lately, now: float) -> Finding | None:
    """Returns the weightiest cause that applies now."""
    nothing_comes = not occupancy.starting and occupancy.size >= status.wanted
    # Nothing stops the autoscaler, and still it orders no server. So it counts room that no request can get.
    is_content = (
        nothing_comes and lately.seconds_without_room >= _SLOW_SECONDS and not (status.limit or status.is_behind)
    )
    # A limit that came on within the last start-up has kept no server from being Ready by now.
    limit_matters = nothing_comes or now - status.limited_since >= supply.startup_seconds
    return (
        status.blocker
        or _failing(supply, lately)
        or _cordoned(occupancy, supply, lately, is_content=is_content)
        or _slow_start(supply, now)
        or (status.limit if limit_matters else None)
    )


def _failing(supply: Supply, lately: Lately) -> Finding | None:
    """A loss of room is the cause if it is as large as what the requests and the cordons took."""
    taken = max(lately.requests, sum(supply.closed.since(lately.since)))
    broken = supply.broken.since(lately.since)
    lost = supply.lost_with_node.since(lately.since)
    if lost and sum(lost) >= max(taken, sum(broken)):
        were = "was" if len(lost) == 1 else "were"
        why = f"{counted(len(lost), 'server')} with room {were} on a node that was lost."
        return Finding("ServersFailing", f"{why} With `scheduling: Distributed`, one node takes fewer with it.")
    if broken and sum(broken) >= taken:
        why = f"{counted(len(broken), 'server')} broke or never got Ready; look at the logs of their pods."
        return Finding("ServersFailing", why)
    return None


def _cordoned(occupancy: Occupancy, supply: Supply, lately: Lately, *, is_content: bool) -> Finding | None:
    if not occupancy.withheld:
        return None
    if not is_content and sum(supply.closed.since(lately.since)) < max(1, lately.requests):
        return None
    room = counted(occupancy.withheld, "free slot" if occupancy.key else "Ready server")
    why = f"It had {room} that took no players, being cordoned or outside `allocatable`."
    return Finding("Cordoned", f"{why} Cordon fewer at a time, or keep that much more spare.")


def slow_after(usual: float) -> float:
    """Returns the seconds after which a start is slow."""
    return max(2 * usual, usual + _SLOW_SECONDS)


def _slow_start(supply: Supply, now: float) -> Finding | None:
    waited = supply.longest_wait(now)
    usual = supply.startup_seconds
    if waited <= slow_after(usual):
        return None
    against = f", where {lasted(max(1, usual))} is usual"
    if not supply.has_seen_a_start:
        against = f", against a guess of {lasted(usual)}, as none had been seen to start"
    where = "for a node or a pod" if len(supply.unplaced) == len(supply.starting) else "on its node"
    why = f"Servers were slow to start: one had waited {lasted(waited)} {where}{against}."
    return Finding("SlowStart", f"{why} Look at the Events of their pods.")
