"""Works out which ordinals an OpenKruiseGame set must reserve, so that a resize keeps every server that should stay.

Its StatefulSet runs the first `replicas` ordinals that are not reserved there. OpenKruiseGame reserves more there than
the set's spec does: the holes, which are ordinals that it has removed. On any resize it opens one hole, lowest first,
for each pod that it lacks, even for one that is about to come back. That pushes out the highest ordinal, in use or not.
With servers 0, 2 and 3 and pod 2 restarting, 3 goes as soon as the set is touched.

So each of our writes reserves every hole in the set's own spec, and growth releases as many as it needs. The set then
has no hole to open by mistake, whichever pods are missing when it acts.
"""

from collections.abc import Collection, Iterable
from itertools import chain

from policies.model.ordinals import Ordinals
from policies.servers import Server
from policies.snapshot import WorkloadSnapshot

# More than the 1.5 MB of one object could hold.
_MAX_HOLES = 100_000


def _staying(snapshot: WorkloadSnapshot) -> list[Server]:
    return [server for server in snapshot.members.live() if not snapshot.target.has_given_up(server)]


def has_every_pod(snapshot: WorkloadSnapshot) -> bool:
    """Whether each replica has a pod. A GameServer can outlive its pod, so the set's own count has to agree too."""
    target = snapshot.target
    counted = target.reported == target.replicas or not target.has_status
    return counted and not snapshot.members.dying and len(_staying(snapshot)) == target.replicas


def _taken(snapshot: WorkloadSnapshot) -> Ordinals:
    """Returns the ordinals that have a server or will get one. Without the StatefulSet, only the former are known."""
    target = snapshot.target
    if not target.child_sets:
        ordinals = (server.standing.ordinal for server in _staying(snapshot))
        return Ordinals.of(range(ordinal, ordinal + 1) for ordinal in ordinals)
    child = target.child_sets[0]
    reserved = Ordinals.of([*child.reserved, *target.reserved])
    return Ordinals(reserved.gaps(child.reserved.end_of_free(child.replicas)))


def _end(taken: Ordinals) -> int:
    return taken[-1].stop if taken else 0


def size_without_holes(snapshot: WorkloadSnapshot) -> int:
    """Returns the lowest replica count that reaches the highest server even if every hole below it is opened."""
    return snapshot.target.reserved.count_free(_end(_taken(snapshot)))


def holes(snapshot: WorkloadSnapshot) -> list[int] | None:
    """Returns the holes that the spec does not reserve yet, or None while they can't be told from missing pods."""
    target = snapshot.target
    taken = _taken(snapshot)
    if size_without_holes(snapshot) <= target.replicas:
        return []
    known = sum(map(len, taken)) == target.replicas if target.child_sets else has_every_pod(snapshot)
    if not known or size_without_holes(snapshot) - target.replicas > _MAX_HOLES:
        return None
    return list(chain.from_iterable(Ordinals.of([*taken, *target.reserved]).gaps(_end(taken))))


def safe_growth(snapshot: WorkloadSnapshot, desired: int, most: int | None) -> tuple[int, list[str]]:
    """Returns a size to grow to that removes no server, and why if it is not `desired`. `most` is `maxReplicas`."""
    target = snapshot.target
    if not target.numbered or target.child_sets or holes(snapshot) is not None:
        return desired, []
    needed = size_without_holes(snapshot)
    if needed <= desired:
        return desired, []
    why = f"a pod is missing, so below {needed}, OpenKruiseGame could remove the server with the highest ordinal"
    if most is not None and needed > most:
        return target.replicas, [f"Held at {target.replicas}: {why}."]
    return needed, [f"Raised to {needed}: {why}."]


def released(ours: Iterable[int], number: int, occupied: Collection[int]) -> list[int]:
    """Returns the ordinals to open for `number` more servers. An `occupied` one would start none, so it is skipped."""
    return sorted(ordinal for ordinal in ours if ordinal not in occupied)[: max(0, number)]


def needless(snapshot: WorkloadSnapshot, ours: Iterable[int]) -> list[int]:
    """Returns those of our reserved ordinals that lie above every server, where a hole does no harm."""
    target = snapshot.target
    if holes(snapshot) != []:
        return []
    highest = max((server.standing.ordinal for server in snapshot.members.live()), default=-1)
    end = max(highest + 1, target.reserved.end_of_free(target.replicas))
    return [ordinal for ordinal in ours if ordinal >= end]
