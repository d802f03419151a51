"""Decides how large a set is, and which servers it gives away, while they come from an Agones Fleet or go to one."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from crds.labels import FLEET_LABEL
from policies.census import Members
from policies.decision import Decision
from policies.rollout.plan import with_release
from policies.rollout.release import direct
from policies.servers import READY, UNREADABLE, Server
from policies.snapshot import SetSnapshot

# A busy Fleet always has some of its spare servers starting, and its autoscaler may want fewer than the set had.
# So after the first time half of them will do, and after the second any.
_HALF_FULL_SECONDS = 5
FILL_SECONDS = 90


class Sizes(NamedTuple):
    """Holds the two sizes that a set plans with, in place of `replicas`."""

    create_up_to: int
    remove_down_to: int


def usual_sizes(snapshot: SetSnapshot, decision: Decision | None) -> Sizes:
    """Returns the sizes outside a move. A set removes no server that its autoscaler wants.

    `replicas` may be too low until the autoscaler next writes it: a sync can put an old figure back, and a set can
    come by servers that it did not start.
    """
    replicas = snapshot.target.replicas
    if decision is None:
        return Sizes(replicas, replicas)
    wanted_of_these = min(decision.desired, snapshot.members.size)
    return Sizes(min(replicas, decision.desired), max(replicas, wanted_of_these))


def with_replicas(snapshot: SetSnapshot, replicas: int) -> SetSnapshot:
    if replicas == snapshot.target.replicas:
        return snapshot
    return replace(snapshot, target=snapshot.target.resized(replicas))


def fleet_servers(members: Collection[Server]) -> list[Server]:
    """Returns the live servers that a Fleet has made, those in use first. Others merely carry its label."""
    made = (server for server in members if server.revision and not server.dying)
    return sorted(made, key=lambda server: (not server.pinned, not server.serving, server.name))


def label_in_move(snapshot: SetSnapshot, stored: str, *, fleet_exists: bool) -> str:
    """Returns the Fleet name by which matchmakers find the set's servers. `stored` is the one in status, if any.

    Naming a Fleet that does not exist must not hide a set that serves from its matchmakers.
    """
    target = snapshot.target
    present = stored
    if not present and snapshot.members.size:
        oldest = min(snapshot.members.live(), key=lambda server: server.created)
        present = oldest.labels.get(FLEET_LABEL, "")
    if target.spec.hand_back_to:
        return present or target.id.name
    if present == target.id.name and not fleet_exists:
        return present
    return target.spec.fleet


def sizes_while_adopting(
    snapshot: SetSnapshot, decision: Decision | None, left: Collection[Server], *, is_stuck: bool
) -> Sizes:
    """Returns the sizes of a set whose `replicas` also covers the servers `left` with the Fleet. None is surplus."""
    replicas = snapshot.target.replicas
    if decision:
        replicas = min(replicas, decision.desired)
    wanted = replicas - len(left)
    if is_stuck and decision and decision.limit != "Maximum":
        # The autoscaler does not see the matches that stay behind, so they must not come out of its buffer.
        idle_left = sum(not server.pinned for server in left)
        wanted = max(wanted, min(replicas, decision.unclamped) - idle_left)
    return Sizes(max(0, wanted), max(wanted, snapshot.members.size))


def sizes_to_make_room(members: Members, size: int, coming: Collection[Server]) -> Sizes:
    """Returns the sizes at which a serving set gives up an idle server for each serving one that is `coming`.

    They still cover its matches, which would otherwise get the marks of `allocationOverflow`.
    """
    room = max(0, size - sum(server.serving for server in coming))
    return Sizes(room, max(room, len(members.pinned)))


def sizes_while_filling(snapshot: SetSnapshot, decision: Decision | None, spare: int, fleet: Members) -> Sizes:
    """Returns the sizes that keep `spare` idle servers until the Fleet has its own, or more if the set needs more."""
    members = snapshot.members
    with_spare = len(members.pinned) + spare
    if decision:
        wanted = min(decision.desired, max(with_spare, decision.unclamped))
    else:
        replicas = snapshot.target.replicas
        wanted = max(min(replicas, with_spare), replicas - len(fleet.pinned))
    return Sizes(wanted, max(wanted, min(members.size, with_spare)))


def sizes_while_leaving(snapshot: SetSnapshot, *, keeps_idle: bool) -> Sizes:
    """Returns the sizes of a set that starts no more servers. Its idle ones go once the Fleet can do without them."""
    members = snapshot.members
    size = members.size if keeps_idle else len(members.pinned)
    return Sizes(0, size)


def fleet_is_filled(fleet: Members, replicas: int, spare: int, waited: float) -> bool:
    """Whether a Fleet has the Ready servers to take over from the set's `spare` ones."""
    ready = fleet.states[READY]
    wanted = replicas - len(fleet.pinned)
    if not ready:
        return wanted <= 0 and (not spare or waited >= FILL_SECONDS)
    has_half = waited >= _HALF_FULL_SECONDS and 2 * ready >= min(spare, wanted)
    return ready >= spare or has_half or waited >= FILL_SECONDS


def open_servers(snapshot: SetSnapshot) -> list[Server]:
    """Returns the servers that a Fleet could have once they are in use.

    It would reopen any that the controller has closed, or is about to: an abort counts from the moment it is asked for.
    """
    release, _ = direct(snapshot, None, now=0)
    target = with_release(snapshot, release).target
    sound = (server for server in snapshot.members.live() if not target.quarantines(server))
    return [server for server in sound if _stays_as_it_is(server)]


def _stays_as_it_is(server: Server) -> bool:
    """Whether a Fleet would leave a server as open or closed as it is. Only an operator's cordon outlasts the move."""
    if server.state == UNREADABLE:
        return False
    return server.cordon.by_user or not (server.cordon.reason or server.ops_state or server.child.draining)


def to_hand_back(snapshot: SetSnapshot) -> list[Server]:
    in_use = (server for server in open_servers(snapshot) if server.pinned)
    return sorted(in_use, key=lambda server: server.name)


def fleet_can_take(fleet: Members, replicas: int) -> int:
    """Returns how many more servers in use a serving Fleet can take now. For each, Agones may remove a Ready one."""
    ready = fleet.states[READY]
    return max(1, ready // 4) if 2 * ready >= replicas - len(fleet.pinned) else 0
