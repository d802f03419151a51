"""How far a workload can shrink so that its controller removes our victims, and no server in use."""

from dataclasses import replace
from itertools import accumulate
from math import inf

from policies.decision import Decision
from policies.lineup import Lineup
from policies.servers import Server
from policies.snapshot import WorkloadSnapshot
from policies.wording import counted


def _queue(lineup: Lineup) -> list[Server]:
    return [*lineup.draining, *lineup.spent, *lineup.order]


def _places(lineup: Lineup) -> int:
    """The servers that the platform counts towards replicas."""
    return lineup.size + len(lineup.draining) + len(lineup.spent)


def victims_at(lineup: Lineup, replicas: int) -> tuple[Server, ...]:
    """Those that drain already make up part of the surplus, and need no hand-off."""
    return tuple(_queue(lineup)[len(lineup.draining) : max(0, _places(lineup) - replicas)])


def fenced_part(decision: Decision) -> Decision:
    """As much of a scale-down as its fences cover. On a busy target, waiting for all would never end.

    That is as safe as the whole: the platform takes from the same tiers, and in the last one, only fenced servers.
    """
    fenced = tuple(server for server in decision.victims if server.standing.fence_holds)
    if not (later := len(decision.victims) - len(fenced)):
        return decision
    reason = f"The other {counted(later, 'removal')} can wait for the next tick."
    return replace(decision, desired=decision.desired + later, victims=fenced, reasons=(*decision.reasons, reason))


def hand_off_floor(snapshot: WorkloadSnapshot, lineup: Lineup, desired: int) -> tuple[int, str]:
    """The lowest safe replica count that is at least `desired`, and why it is no lower."""
    current = snapshot.target.replicas
    if why := unsettled(snapshot, lineup):
        return current, why
    queue, places = _queue(lineup), _places(lineup)
    number, why = min(len(queue), max(0, places - desired)), "the rest are in use"
    if not snapshot.target.exact:
        number, why = _as_predicted(snapshot, queue, number) or (number, why)
    return (desired if desired >= places else min(current, places - number)), why


def unsettled(snapshot: WorkloadSnapshot, lineup: Lineup) -> str | None:
    """Why the platform might not do what we ask just now."""
    target, members = snapshot.target, snapshot.members
    if not target.observed:
        return "its controller has not yet seen its latest spec"
    if target.reported > members.size + members.dying:
        return f"its status counts {counted(target.reported, 'server')}, and only {members.size} can be seen"
    if _places(lineup) - len(lineup.draining) > target.replicas:
        return "it has more servers than replicas, so a scale-down or a rollout is under way"
    if not target.exact and len(members.revisions) > 1:
        return "it is mid-rollout, and costs are not compared between revisions"
    # OpenKruiseGame would fill the gap with the lowest free ordinal, and that pushes out the highest, used or not.
    if target.numbered and (members.dying or members.size != target.replicas):
        return "its servers do not yet match its replicas"
    return next((f"{each.name} {each.standing.obstacle}" for each in members.live() if each.standing.obstacle), None)


def _as_predicted(snapshot: WorkloadSnapshot, queue: list[Server], wanted: int) -> tuple[int, str] | None:
    """If the platform would not take the first `wanted` of the queue: the most that it would, and why no more."""
    queued = {server.name for server in queue}
    in_use = [each for each in snapshot.members.live() if each.name not in queued and not each.child.draining]
    # A tie with an idle server is harmless. One with a server in use has to be broken by cost.
    exposed = min(in_use, key=lambda each: (each.standing.tier, each.standing.heeds_cost), default=None)
    limit = exposed.standing.tier - (not exposed.standing.heeds_cost) if exposed else inf
    tiers = [server.standing.tier for server in queue]
    highest_of_first = [-inf, *accumulate(tiers, max)]
    lowest_of_rest = [*reversed(list(accumulate(reversed(tiers), min))), inf]
    safe = next(n for n in range(wanted, -1, -1) if highest_of_first[n] <= min(limit, lowest_of_rest[n]))
    if safe == wanted:
        return None
    kind = snapshot.target.id.kind
    if exposed and highest_of_first[wanted] > limit:
        return safe, f"the {kind}'s controller could take {exposed.name} next, which is in use"
    return safe, f"the {kind}'s controller would take a server that is still starting in place of one of ours"


def stray_fences(snapshot: WorkloadSnapshot) -> list[Server]:
    """Marked servers that the platform is not about to remove. Ask only while no hand-off is in progress."""
    target, live = snapshot.target, snapshot.members.live()
    serving = sum(not each.child.draining for each in live)
    if not target.exact and not target.deleting and (serving > target.replicas or not target.observed):
        return []
    # One that drains is going whatever its cost, and its label still tells matchmakers the truth.
    return [each for each in live if each.standing.fenced and not (each.child.draining or target.has_given_up(each))]
