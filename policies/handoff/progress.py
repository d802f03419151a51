"""Tells when a platform's controllers can no longer act on an earlier, lower replica count.

A controller picks its victims once, and then removes them at its own pace, whatever happens to the spec meanwhile. It
writes `observedGeneration` only after that, and makes one pass at a time. So every earlier pass is over once it has
observed a spec that asks for no removal.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from policies.servers import Server
from policies.snapshot import WorkloadSnapshot
from policies.targets import ChildSet, Workload


@dataclass(frozen=True)
class Barrier:
    """Holds the generations that the controllers must observe before a scale-down counts as over.

    They stay fixed, so that steady growth can't put that off for ever.
    """

    generation: int
    # By child set. None until the target's controller has passed its spec on, and that leaves no surplus.
    child_generations: Mapping[str, int] | None = None


def _managing_sets(target: Workload) -> tuple[ChildSet, ...]:
    """Returns the sets whose controller removes the servers. A workload without a child set stands in for one."""
    return target.child_sets or (
        ChildSet(
            name=target.id.name,
            owner=target.id,
            replicas=target.replicas,
            reserved=target.reserved,
            generation=target.generation,
            observed_generation=target.observed_generation,
            reported=target.reported,
        ),
    )


def has_surplus(snapshot: WorkloadSnapshot) -> bool:
    """Whether a controller that picks by cost has, or may believe that it has, servers to pick."""
    target = snapshot.target
    if target.exact:
        return False
    sets = _managing_sets(target)
    draining = sum(server.child.draining for server in snapshot.members.steered.values())
    asked = sum(child.replicas for child in sets)
    rolling_out = sum(child.replicas > 0 for child in sets) > 1
    seen = max(snapshot.members.size, sum(child.reported for child in sets))
    return seen - draining > asked or (asked > target.replicas and not rolling_out)


def next_barrier(barrier: Barrier | None, snapshot: WorkloadSnapshot) -> Barrier:
    """Returns the barrier updated with one more live read. Start with None after each scale-down."""
    target = snapshot.target
    barrier = barrier or Barrier(target.generation)
    passed_on = target.observed_generation >= barrier.generation or not target.child_sets
    if barrier.child_generations is None and passed_on and not has_surplus(snapshot):
        return Barrier(barrier.generation, {child.name: child.generation for child in _managing_sets(target)})
    return barrier


def has_passed(barrier: Barrier, snapshot: WorkloadSnapshot) -> bool:
    """Whether the controllers have observed the barrier's generations, and have no surplus left to remove."""
    wanted = barrier.child_generations
    if wanted is None or has_surplus(snapshot):
        return False
    return all(child.observed_generation >= wanted.get(child.name, 0) for child in _managing_sets(snapshot.target))


def is_going(server: Server, target: Workload) -> bool:
    """Whether a spec says that this very server must go."""
    if target.is_removing(server):
        return True
    ordinal = server.standing.ordinal
    return target.numbered and any(
        child.reserved.has(ordinal) or ordinal >= child.reserved.end_of_free(child.replicas)
        for child in target.child_sets
    )


def lagging(target: Workload) -> str | None:
    """Says why the workload's controllers have not finished with its latest spec, or None if they have."""
    if not target.observed:
        return "its controller has not yet seen its latest spec"
    sets = target.child_sets
    for child in sets:
        if child.observed_generation < child.generation:
            return f"its controller is still carrying out an earlier change, in {child.name}"
    if sets and sum(child.replicas for child in sets) != target.replicas:
        return "its controller has not yet passed its replicas on, or a rollout is under way"
    return None
