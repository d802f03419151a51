"""Plans one pass over a GameServerSet. The controller carries the plan out, and `what-if` shows it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crds.fields.release import Release
from crds.fleetautoscaler import FleetAutoscalerSpec
from crds.gameserverset import Drain
from policies.decision import Victim
from policies.model.roles import Role
from policies.rollout.backfills import NO_BACKFILLS, Backfills, starting_among
from policies.rollout.batches import Spare, scaled
from policies.rollout.evidence import Evidence
from policies.rollout.overflow import overflowing
from policies.rollout.planner import RolloutPlanner
from policies.rollout.release import advance, direct, updated_counts
from policies.rollout.slots import allot_slots
from policies.rollout.trial import follow_trial
from policies.scale_down.set_order import Orderer, finished_servers, roles_in_set
from policies.scaler.hold import maximum_of
from policies.servers import DRAINING, ERROR, EVERY_KEY, EXITED, KILL, READY, Key, Server
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget

# Both as in Agones. An Error server stays a while, so that people can look at it and a bad template can't spin.
ERROR_LINGER_SECONDS = 30
MAX_STARTING = 5000
NAME_TAKEN = "An Agones Fleet has the same name, and would count our servers as its own, so none is created."


@dataclass(frozen=True)
class SetPlan:
    release: Release
    # Everything that should go, in order, however many passes or drains that takes.
    victims: Sequence[Victim] = ()
    create: Mapping[str, int] = field(default_factory=dict)  # By revision.
    remove: Sequence[Victim] = ()
    # Pods that get the current template's images, each in place of a removal and a creation.
    update: Sequence[Victim] = ()
    drain: Sequence[Victim] = ()
    undrain: Sequence[Server] = ()
    overflow: Sequence[Server] = ()
    # When time alone will change the plan.
    wake_at: float | None = None
    # Whether an idle server waits to be moved off its node.
    is_evacuating: bool = False

    @property
    def takes_working_servers(self) -> bool:
        """Whether it removes, updates or drains any server but those that are broken or marked Kill."""
        taken = (victim.server for victim in (*self.remove, *self.update, *self.drain))
        return any(not (server.broken or server.child.ops_state == KILL) for server in taken)


def with_release(snapshot: SetSnapshot, release: Release) -> SetSnapshot:
    if release is snapshot.target.release:
        return snapshot
    return replace(snapshot, target=replace(snapshot.target, release=release))


def size_to_create(replicas: int, autoscaled_to: int | None) -> int:
    """Returns the size up to which lost servers are replaced. Those that the autoscaler no longer wants are not."""
    return replicas if autoscaled_to is None else min(replicas, autoscaled_to)


def plan_set(
    snapshot: SetSnapshot,
    now: float,
    *,
    protected: Collection[Key] = EVERY_KEY,
    autoscaled_to: int | None = None,
    evidence: Evidence | None = None,
    autoscaler: FleetAutoscalerSpec | None = None,
) -> SetPlan:
    """Returns what to create, remove, update and drain now, and the release's next state.

    `autoscaled_to` is the autoscaler's answer on this snapshot. No server is created beyond it. Without
    `evidence`, only a request aborts a release, and a trial or a gate's pause stays as it is. The `autoscaler` is
    asked only for its maximum, and whether it starts servers on demand.
    """
    if snapshot.target.deleting:
        return SetPlan(snapshot.target.release)
    wanted = size_to_create(snapshot.target.replicas, autoscaled_to)

    # Settle which revision the set serves. The servers' roles depend on that.
    release, abort_wake = direct(snapshot, evidence, now)
    evidence = evidence and evidence.about(release.number)
    release, trial = follow_trial(snapshot, release, evidence, wanted, now)
    snapshot = with_release(snapshot, release)
    roles = roles_in_set(snapshot, protected)
    error_ends = _linger_errors(roles, now)
    idle = roles[Role.IDLE]
    finished = finished_servers(roles)
    pinned = snapshot.members.size - len(idle) - len(finished)

    # Move the release on, and choose among the idle servers.
    backfills = evidence.backfills if evidence else NO_BACKFILLS
    spare = _spare(snapshot, idle, finished, backfills, slots=max(0, wanted - pinned))
    is_on_demand = _is_on_demand(snapshot.target, autoscaler)
    release, release_wake = advance(snapshot, wanted, spare.old, now, spare=spare, evidence=evidence, trial=trial)
    snapshot = with_release(snapshot, release)
    target = snapshot.target
    trial = trial if release.on_trial else None
    slots = allot_slots(target, spare, wanted=wanted, pinned=pinned, trial=trial, is_on_demand=is_on_demand)
    planner = RolloutPlanner(snapshot, slots, backfills)
    orderer = Orderer(snapshot, idle, finished)
    choice = planner.choose(orderer.order())

    # Killed and broken servers go at once. The others have to pass the drain's gates.
    at_once = [Victim(server, "marked Kill") for server in _by_name(roles[Role.KILLED])]
    at_once += [Victim(server, _why_broken(server)) for server in _by_name(roles[Role.BROKEN])]
    gated = [Victim(server, _why_spent(server, target)) for server in _by_name(roles[Role.SPENT])]
    if roles[Role.STOPGAP] and autoscaler:
        gated += _stopgaps_past_the_maximum(roles[Role.STOPGAP], max(wanted, pinned + len(idle)), target, autoscaler)
    gated += [Victim(server, f"{cause}: {orderer.reason(server)}") for server, cause in choice.victims]
    passed, drain, drain_ends = _through_gates(gated, target.spec.drain, now)
    burst = target.spec.burst
    remove = (at_once + passed)[:burst]

    # Fill the empty slots. A pod that can be updated in place saves a removal and a creation.
    chosen = {server.name for server, _ in choice.victims}
    create = planner.creations(choice, removed=sum(victim.server.name in chosen for victim in remove))
    update = [victim for victim in remove if _can_update(victim.server, snapshot)][: create.get(target.revision, 0)]
    if update:
        create[target.revision] -= len(update)
        remove = [victim for victim in remove if victim not in update]

    going = {victim.server.name for victim in (*at_once, *gated)}
    draining = [server for server in snapshot.members.steered.values() if server.child.draining]
    wake_times = [abort_wake, trial and trial.wake_at, release_wake, *error_ends, *drain_ends]
    return SetPlan(
        release=release,
        victims=at_once + gated,
        create=_capped(create, min(burst, MAX_STARTING - sum(server.starting for server in idle))),
        remove=remove,
        update=update,
        drain=drain[:burst],
        undrain=[server for server in draining if server.name not in going][:burst],
        overflow=overflowing(snapshot, going)[:burst],
        wake_at=min(filter(None, wake_times), default=None),
        is_evacuating=choice.is_evacuating,
    )


def _is_on_demand(target: SetTarget, autoscaler: FleetAutoscalerSpec | None) -> bool:
    """Whether a release must allow for there being no spare server. Recreate tries no revision, nor does a move."""
    is_rolling = target.spec.strategy.type == "RollingUpdate" and not target.is_in_move
    return is_rolling and autoscaler is not None and autoscaler.policy.starts_on_demand


def _spare(
    snapshot: SetSnapshot, idle: Sequence[Server], finished: Sequence[Server], backfills: Backfills, slots: int
) -> Spare:
    target = snapshot.target
    old = sum(map(target.outdated, idle))
    new = len(idle) - old
    finished_new = sum(not target.outdated(server) for server in finished)
    pinned_updated = updated_counts(target, snapshot.members).live - new - finished_new
    return Spare(slots, old, new, pinned_updated, starting_among(idle, backfills.for_new))


def _stopgaps_past_the_maximum(
    stopgaps: list[Server], others: int, target: SetTarget, autoscaler: FleetAutoscalerSpec
) -> list[Victim]:
    """Returns the aborted servers that can't stay open beside the `others`, within the maximum and one surge."""
    maximum = maximum_of(autoscaler, target.template)
    if maximum is None:
        return []
    size = max(maximum.servers, target.replicas)  # A forced hold passes the maximum.
    surge = max(1, scaled(target.spec.strategy.rolling_update.max_surge, size))
    staying_first = sorted(stopgaps, key=lambda server: (server.child.draining, server.name))
    reason = "its revision was aborted, and the maximum leaves no room to keep it until its replacement is Ready"
    return [Victim(server, reason) for server in staying_first[max(0, size + surge - others) :]]


def _linger_errors(roles: dict[Role, list[Server]], now: float) -> list[float]:
    """Moves recent Error servers among the idle, so that they count towards the size. Returns when each expires."""
    ends = []
    broken = []
    for server in roles[Role.BROKEN]:
        end = (server.child.errored_at or 0) + ERROR_LINGER_SECONDS
        if server.state == ERROR and end > now:
            roles[Role.IDLE].append(server)
            ends.append(end)
        else:
            broken.append(server)
    roles[Role.BROKEN] = broken
    return ends


def _by_name(servers: list[Server]) -> list[Server]:
    return sorted(servers, key=lambda server: server.name)


def _why_broken(server: Server) -> str:
    return "it has ended" if server.state == EXITED else "broken"


def _why_spent(server: Server, target: SetTarget) -> str:
    if target.quarantines(server):
        return f"its revision {server.revision} was aborted, and it is not in use"
    cause = "marked WaitToBeDeleted" if server.child.ops_state else f"cordoned for {server.cordon.reason}"
    return f"{cause}, and not in use"


def _can_update(server: Server, snapshot: SetSnapshot) -> bool:
    """Whether a pod can be updated in place.

    It has to be Ready. Otherwise its old image may still be starting, and we could not tell that from the new one.
    """
    target = snapshot.target
    if not (target.shape and server.child.shape == target.shape and target.outdated(server)):
        return False
    if target.is_aborted or target.quarantines(server):  # The shape is the aborted template's.
        return False
    is_marked = server.child.ops_state or server.cordon.reason not in ("", DRAINING)
    return server.state == READY and not (is_marked or snapshot.leaving_taints(server))


def _through_gates(
    victims: list[Victim], drain: Drain | None, now: float
) -> tuple[list[Victim], list[Victim], list[float]]:
    """Returns the victims that may go now, those that must start to drain, and when the drains under way time out."""
    go = []
    start = []
    ends = []
    for server, reason in victims:
        child = server.child
        if drain is None or server.state != READY:
            go.append(Victim(server, reason))
        elif child.open_gates.issuperset(drain.gates):
            go.append(Victim(server, f"{reason}; its gates are open"))
        elif not child.draining or child.draining_since is None:
            start.append(Victim(server, reason))
        elif now >= child.draining_since + drain.timeout_seconds:
            go.append(Victim(server, f"{reason}; its drain timed out after {drain.timeout_seconds} s"))
        else:
            ends.append(child.draining_since + drain.timeout_seconds)
    return go, start, ends


def _capped(create: Mapping[str, int], most: int) -> dict[str, int]:
    """Cuts the creations down to `most` in all."""
    capped = {}
    for revision, number in create.items():
        if most > 0 and number:
            capped[revision] = min(number, most)
            most -= number
    return capped
