"""Plans one pass over a GameServerSet. The controller carries the plan out, and `what-if` shows it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crds.fields.release import Release
from crds.fleetautoscaler import FleetAutoscalerSpec
from crds.gameserverset import Drain
from policies.decision import Victim
from policies.rollout.batches import Spare, scaled, updated_share
from policies.rollout.evidence import Evidence
from policies.rollout.planner import RolloutPlanner
from policies.rollout.release import advance, direct, updated_counts
from policies.rollout.roles import Roles, classify
from policies.rollout.trial import trial_of
from policies.scale_down.set_order import Orderer, on_leaving_node
from policies.scaler.hold import maximum_of
from policies.servers import ALLOCATED, DRAINING, EVERY_KEY, EXITED, KILL, READY, Key, Server
from policies.snapshot import SetSnapshot, SetTarget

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

    @property
    def takes_working_servers(self) -> bool:
        """Whether it removes, updates or drains any server but those that are broken or marked Kill."""
        taken = (each.server for each in (*self.remove, *self.update, *self.drain))
        return any(not (each.broken or each.child.ops_state == KILL) for each in taken)


def with_release(snapshot: SetSnapshot, release: Release) -> SetSnapshot:
    if release is snapshot.target.release:
        return snapshot
    return replace(snapshot, target=replace(snapshot.target, release=release))


def size_to_create(replicas: int, autoscaled_to: int | None) -> int:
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
    asked only for its maximum.
    """
    target, members = snapshot.target, snapshot.members
    if target.deleting:
        return SetPlan(target.release)
    wanted = size_to_create(target.replicas, autoscaled_to)
    release, abort_wake = direct(snapshot, evidence, now)
    evidence = evidence and evidence.about(release.number)
    trial = trial_of(snapshot, release, evidence, now)
    if release.on_trial and trial is None:
        release = release.model_copy(update={"on_trial": None})
    snapshot = with_release(snapshot, release)
    target = snapshot.target

    roles = classify(snapshot, protected)
    error_ends = _linger_errors(roles, now)
    not_pinned, old_idle = [*roles.idle, *roles.finished], sum(map(target.outdated, roles.idle))
    pinned = members.size - len(not_pinned)
    pinned_updated = updated_counts(target, members)[0] - sum(not target.outdated(each) for each in not_pinned)
    spare = Spare(max(0, wanted - pinned), old_idle, len(roles.idle) - old_idle, pinned_updated)
    release, release_wake = advance(snapshot, wanted, old_idle, now, spare=spare, evidence=evidence)
    snapshot = with_release(snapshot, release)

    orderer = Orderer(snapshot, roles.idle, roles.finished)
    planner = RolloutPlanner(
        snapshot,
        orderer.order(),
        wanted=wanted,
        pinned=pinned,
        pinned_updated=pinned_updated,
        trial_room=trial.room if trial and release.on_trial else None,
    )
    chosen = [Victim(server, f"{cause}: {orderer.reason(server)}") for server, cause in planner.victims]
    at_once = _as_victims(roles.killed, "marked Kill") + _as_victims(roles.unhealthy + roles.errored, "")
    pending = sorted(roles.pending_delete, key=lambda each: each.name)
    victims = [Victim(each, _why_pending(each, snapshot)) for each in pending]
    if roles.stopgaps and autoscaler:
        victims += _stopgaps_past_the_maximum(roles.stopgaps, max(wanted, pinned + len(roles.idle)), target, autoscaler)
    victims += chosen
    go, drain, drain_ends = _through_gates(victims, target.spec.drain, now)

    burst = target.spec.burst
    remove = (at_once + go)[:burst]
    counted_names = {each.server.name for each in chosen}
    create = planner.creations(removed=sum(each.server.name in counted_names for each in remove))
    update = [each for each in remove if _can_update(each.server, snapshot)][: create.get(target.revision, 0)]
    if update:
        create[target.revision] -= len(update)
        remove = [each for each in remove if each not in update]
    going = {each.server.name for each in (*at_once, *victims)}
    return SetPlan(
        release=release,
        victims=at_once + victims,
        create=_capped(create, min(burst, MAX_STARTING - sum(each.starting for each in roles.idle))),
        remove=remove,
        update=update,
        drain=drain[:burst],
        undrain=[each for each in members.steered.values() if each.child.draining and each.name not in going][:burst],
        overflow=_overflow(snapshot, going)[:burst],
        wake_at=min(
            filter(None, [abort_wake, trial and trial.wake_at, release_wake, *error_ends, *drain_ends]), default=None
        ),
    )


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


def _linger_errors(roles: Roles, now: float) -> list[float]:
    """Moves recent Error servers among the idle, so that they count towards the size. Returns when each expires."""
    ends = {each.name: (each.child.errored_at or 0) + ERROR_LINGER_SECONDS for each in roles.errored}
    roles.idle += [each for each in roles.errored if ends[each.name] > now]
    roles.errored = [each for each in roles.errored if ends[each.name] <= now]
    return [end for end in ends.values() if end > now]


def _as_victims(servers: list[Server], reason: str) -> list[Victim]:
    """Returns the servers as victims, sorted by name. An empty `reason` is filled in from each server's state."""
    return [
        Victim(server, reason or ("it has ended" if server.state == EXITED else "broken"))
        for server in sorted(servers, key=lambda server: server.name)
    ]


def _why_pending(server: Server, snapshot: SetSnapshot) -> str:
    if snapshot.target.quarantines(server):
        return f"its revision {server.revision} was aborted, and it is not in use"
    cause = "marked WaitToBeDeleted" if server.child.ops_state else f"cordoned for {server.cordon.reason}"
    return f"{cause}, and not in use"


def _can_update(server: Server, snapshot: SetSnapshot) -> bool:
    """Whether a pod can be updated in place.

    It has to be Ready. Otherwise its old image may still be starting, and we could not tell that from the new one.
    """
    target = snapshot.target
    fits = bool(target.shape) and server.child.shape == target.shape and target.outdated(server)
    fits = fits and not (target.is_aborted or target.quarantines(server))  # The shape is the aborted template's.
    marked = server.child.ops_state or server.cordon.reason not in ("", DRAINING)
    return fits and server.state == READY and not (marked or on_leaving_node(server, snapshot))


def _through_gates(
    victims: list[Victim], drain: Drain | None, now: float
) -> tuple[list[Victim], list[Victim], list[float]]:
    """Returns the victims that may go now, those that must start to drain, and when the drains under way time out."""
    go, start, ends = [], [], []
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
    capped = {}
    for revision, number in create.items():
        if most > 0 and number:
            capped[revision] = min(number, most)
            most -= number
    return capped


def _overflow(snapshot: SetSnapshot, going: Collection[str]) -> list[Server]:
    """Returns the Allocated servers that lack the overflow marks, and are beyond `replicas` or their old share."""
    target, members = snapshot.target, snapshot.members
    marks = target.spec.allocation_overflow
    has_outdated = target.release.is_moving and updated_counts(target, members)[0] < members.size
    if marks is None or not (has_outdated or members.states[ALLOCATED] > target.replicas):
        return []
    allocated = [each for each in members.pinned.values() if each.state == ALLOCATED and each.name not in going]
    unmarked = [
        each
        for each in allocated
        if not (marks.labels or {}).items() <= each.labels.items()
        or not (marks.annotations or {}).items() <= each.child.annotations.items()
    ]
    rank = Orderer(snapshot, allocated).rank
    unmarked.sort(key=lambda each: (not target.outdated(each), rank(each)))
    old_share = target.replicas - updated_share(target.spec.strategy, target.release, target.replicas)
    old_excess = sum(map(target.outdated, unmarked)) - old_share if has_outdated else 0
    return unmarked[: max(0, len(unmarked) - target.replicas, old_excess)]
