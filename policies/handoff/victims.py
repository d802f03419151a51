"""Works out how far a workload can shrink so that its controller removes our victims, and no server in use."""

from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate
from math import inf

from policies.decision import Decision
from policies.handoff.progress import has_passed, has_surplus, is_going, lagging, next_barrier
from policies.handoff.reservations import has_every_pod, holes
from policies.model.capacity_view import CapacityView
from policies.servers import Server
from policies.snapshot import WorkloadSnapshot
from policies.targets import Workload
from policies.wording import counted


def _removal_order(view: CapacityView) -> list[Server]:
    return [*view.draining, *view.pending_delete, *view.order]


def _places(view: CapacityView) -> int:
    """Returns how many servers the platform counts towards replicas."""
    return view.size + len(view.draining) + len(view.pending_delete)


def still_to_come(target: Workload, view: CapacityView) -> int:
    """Returns how many servers the controller may be creating at this moment.

    If replicas no longer covered them, each would be one too many, and the controller would pick a victim itself.
    """
    return 0 if target.creation_refused else max(0, target.replicas - _places(view))


def victims_at(view: CapacityView, replicas: int) -> tuple[Server, ...]:
    """Returns the servers to hand over at this size. Draining ones count towards the surplus, but need no hand-off."""
    return tuple(_removal_order(view)[len(view.draining) : max(0, _places(view) - replicas)])


def exposed_idle(snapshot: WorkloadSnapshot) -> list[Server]:
    """Returns the unfenced idle servers that the controller would take before our victims, as they are not Ready.

    One of these could get Ready, and be claimed, between being picked and being removed.
    """
    if snapshot.target.exact:
        return []
    idle = snapshot.members.deletable.values()
    return [
        server
        for server in idle
        if server.standing.goes_first and not (server.standing.fence_holds or server.child.draining)
    ]


def latecomers(snapshot: WorkloadSnapshot, known: Collection[str] | None, *, just_committed: bool) -> list[Server]:
    """Returns the idle servers that the controller may have picked after the commit, and that have no fence yet.

    One that was created after our last read, to replace another, is not Ready when the controller picks, and so goes
    first. `known` names the servers of that read. A controller with a surplus creates nothing, so this never holds up
    servers that were ordered later.
    """
    members = snapshot.members
    target = snapshot.target
    serving = sum(not server.child.draining for server in members.live())
    if target.exact or not (just_committed or serving > target.replicas) or len(members.revisions) > 1:
        return []
    new = (server for server in members.deletable.values() if known is not None and server.name not in known)
    unfenced = (server for server in new if not (server.standing.fenced or server.child.draining))
    return list({server.name: server for server in (*exposed_idle(snapshot), *unfenced)}.values())


def fenced_part(decision: Decision) -> Decision:
    """Returns the decision cut down to the victims that are fenced. On a busy target, waiting for all may never end.

    That is as safe as the whole, as long as the servers that `exposed_idle` names are fenced too.
    """
    fenced = tuple(server for server in decision.victims if server.standing.fence_holds)
    later = len(decision.victims) - len(fenced)
    if not later:
        return decision
    reason = f"The other {counted(later, 'removal')} can wait for the next tick."
    return replace(decision, desired=decision.desired + later, victims=fenced, reasons=(*decision.reasons, reason))


def hand_off_floor(snapshot: WorkloadSnapshot, view: CapacityView, desired: int) -> tuple[int, str]:
    """Returns the lowest safe replica count that is at least `desired`, and why it is no lower."""
    current = snapshot.target.replicas
    why = unsettled(snapshot, view)
    if why:
        return current, why
    queue = _removal_order(view)
    places = _places(view)
    number = min(len(queue), max(0, places - desired))
    why = "the rest are in use"
    if not snapshot.target.exact:
        number, why = _as_predicted(snapshot, queue, number) or (number, why)
    floor = desired if desired >= places else places - number
    coming = still_to_come(snapshot.target, view)
    if coming:
        if floor <= desired:
            why = f"its controller has yet to create {counted(coming, 'server')}"
        floor = places + coming - number
    return min(current, floor), why


def unsettled(snapshot: WorkloadSnapshot, view: CapacityView) -> str | None:
    """Says why the platform might not remove the servers that we choose just now, or None if it would."""
    target = snapshot.target
    members = snapshot.members
    why = lagging(target)
    if why:
        return why
    reported = max(target.reported, sum(child.reported for child in target.child_sets))
    if reported > members.size + members.dying:
        return f"its status counts {counted(reported, 'server')}, and only {members.size} can be seen"
    if _places(view) - len(view.draining) > target.replicas or has_surplus(snapshot):
        return "it has more servers than replicas, so a scale-down or a rollout is under way"
    if not target.exact and len(members.revisions) > 1:
        return "it is mid-rollout, and costs are not compared between revisions"
    if target.numbered and not (has_every_pod(snapshot) and holes(snapshot) is not None):
        return "its servers do not yet match its replicas"
    for server in members.live():
        if server.standing.obstacle:
            return f"{server.name} {server.standing.obstacle}"
    return None


def _as_predicted(snapshot: WorkloadSnapshot, queue: list[Server], wanted: int) -> tuple[int, str] | None:
    """Returns how many of the queue's first servers the platform would take and why no more, or None if `wanted`."""
    queued = {server.name for server in queue}
    in_use = [server for server in snapshot.members.live() if server.name not in queued and not server.child.draining]
    # A tie with an idle server is harmless. One with a server in use has to be broken by cost.
    exposed = min(in_use, key=lambda server: (server.standing.tier, server.standing.heeds_cost), default=None)
    # The highest tier from which a server is sure to go before any that is in use.
    limit = inf
    if exposed:
        limit = exposed.standing.tier if exposed.standing.heeds_cost else exposed.standing.tier - 1
    # The first n go as planned if none of them is in a higher tier than any of the rest.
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


def stray_fences(snapshot: WorkloadSnapshot, *, settled: bool | None = None) -> list[Server]:
    """Returns the fenced servers that the platform is not about to remove. Call it only between hand-offs.

    `settled` says whether the controller is done with every earlier scale-down. By default, this snapshot must show it.
    """
    target = snapshot.target
    if settled is None:
        settled = has_passed(next_barrier(None, snapshot), snapshot)
    if not (settled or target.deleting):
        return []
    # One that drains is going whatever its cost, and its label still tells matchmakers the truth.
    return [server for server in snapshot.members.live() if server.standing.fenced and not is_going(server, target)]
