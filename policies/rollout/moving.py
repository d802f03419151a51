"""Decides what a set does while its servers come from an Agones Fleet, or go back to one."""

from collections.abc import Collection
from dataclasses import replace

from policies.rollout.plan import SetPlan
from policies.servers import KILL, READY, UNREADABLE, Server
from policies.snapshot import SetSnapshot
from policies.state.index import TargetServers

# A busy Fleet always has some of its spare servers starting, and its autoscaler may want fewer than the set had.
FILL_SECONDS = 90


def fleet_servers(members: Collection[Server]) -> list[Server]:
    """Returns the live servers that a Fleet has made, those in use first. Others merely carry its label."""
    made = (each for each in members if each.revision and not each.dying)
    return sorted(made, key=lambda each: (not each.pinned, not each.serving, each.name))


def with_spare(snapshot: SetSnapshot, spare: int) -> SetSnapshot:
    """Returns the set at the size that keeps so many idle servers. Its `replicas` also counts servers on the move."""
    return replace(snapshot, target=replace(snapshot.target, replicas=len(snapshot.members.pinned) + spare))


def keeping_all(plan: SetPlan) -> SetPlan:
    """Returns the plan without the removal of any server that works."""
    remove = [each for each in plan.remove if each.server.broken or each.server.child.ops_state == KILL]
    return replace(plan, victims=remove, remove=remove, drain=(), overflow=())


def fleet_is_filled(fleet: TargetServers, replicas: int, spare: int, waited: float) -> bool:
    """Whether a Fleet has the Ready servers to take over from the set's `spare` ones."""
    ready = fleet.states[READY]
    return ready >= spare or (waited >= FILL_SECONDS and (ready > 0 or replicas <= len(fleet.pinned)))


def to_hand_back(ours: TargetServers) -> list[Server]:
    """Returns the servers in use that a Fleet can have. It would reopen one that the controller has cordoned."""
    movable = (each for each in ours.pinned.values() if each.cordon.by_user or not each.cordon.reason)
    return sorted((each for each in movable if each.state != UNREADABLE), key=lambda each: each.name)


def fleet_can_take(fleet: TargetServers, replicas: int) -> int:
    """Returns how many more servers in use a serving Fleet can take now. For each, Agones may remove a Ready one."""
    ready = fleet.states[READY]
    return max(1, ready // 4) if 2 * ready >= replicas - len(fleet.pinned) else 0
