"""Says beforehand what each launch in `expected` takes, and whether a maximum or a pool's budget is too small for it.

Entries that follow each other closely are one launch. Nothing says how long their players stay, so they are taken to
stay until its end, on top of those who play now. A new Scaler is asked at the launch's own time, so that the Schedules
of that day apply.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil, inf
from typing import NamedTuple

from autoscaler.dryrun.demands import counting_for
from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.reports import LaunchRow
from autoscaler.dryrun.scalers import NewScalers
from crds.conditions import LAST_TIME, to_timestamp
from crds.fields.buffers import CapacityPolicy
from crds.fields.policy import CALLOUT_TYPES, Node, Policy
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Decision
from policies.rules.evaluation import next_change
from policies.rules.schedule import applies
from policies.servers import ABSENT, Key
from policies.snapshot import Snapshot
from policies.waiting.report import Ramp, report_of
from policies.wording import counted

# Most matches outlast this, so those of an entry are taken to be running still when the next one begins.
_JOINED_SECONDS = 1800.0
# Only so many launches are looked at, the soonest first, and so many changes of a Schedule during one.
_MAX_LAUNCHES = 100
_MAX_EDGES = 10


class Subject(NamedTuple):
    """Holds an autoscaler, its servers of today, and the requests that it expects."""

    autoscaler: FleetAutoscaler
    snapshot: Snapshot
    ramps: Sequence[Ramp]


def subject_of(inventory: Inventory, autoscaler: FleetAutoscaler, snapshot: Snapshot) -> Subject:
    specs = counting_for(inventory, autoscaler).values()
    return Subject(autoscaler, snapshot, [ramp for spec in specs for ramp in report_of(spec).expected])


class _Launch(NamedTuple):
    start: float
    end: float

    def requests_by(self, moment: float, ramps: Iterable[Ramp]) -> int:
        """Returns how many come from its start until that moment."""
        total = 0.0
        for ramp in ramps:
            if not ramp.over:
                total += ramp.requests if self.start <= ramp.at <= moment else 0
            else:
                seconds = min(moment, ramp.at + ramp.over) - max(self.start, ramp.at)
                total += ramp.requests * max(0, seconds) / ramp.over
        return ceil(round(total, 3))

    def moments(self, policies: Iterable[Policy]) -> list[float]:
        """Returns when it may need the most, or be allowed the least: at its end, and before a Schedule changes."""
        moments = {self.end}
        for policy in policies:
            edge = self.start
            for _ in range(_MAX_EDGES):
                edge = next_change(policy, edge) or inf
                if edge > self.end:
                    break
                moments.add(max(self.start, edge - 1))
        return sorted(moments)

    def row(self, requests: int, servers: int) -> LaunchRow:
        return LaunchRow(to_timestamp(self.start), to_timestamp(self.end), requests, servers)


def _launches(ramps: Iterable[Ramp], now: float) -> list[_Launch]:
    launches: list[_Launch] = []
    for ramp in sorted(ramps):
        end = min(ramp.at + ramp.over, LAST_TIME)
        if end < now or (ramp.over and end == now) or not ramp.requests:
            continue
        if launches and ramp.at <= launches[-1].end + _JOINED_SECONDS:
            launches[-1] = _Launch(launches[-1].start, max(end, launches[-1].end))
        else:
            launches.append(_Launch(max(now, ramp.at), end))
    return launches[:_MAX_LAUNCHES]


def _decision(scalers: NewScalers, subject: Subject, launch: _Launch, moment: float) -> Decision:
    requests = launch.requests_by(moment, subject.ramps)
    return scalers.decide_later(subject.autoscaler, subject.snapshot, moment, requests)


def autoscaler_launches(scalers: NewScalers, subject: Subject) -> Iterator[LaunchRow]:
    spec = subject.autoscaler.spec
    for launch in _launches(subject.ramps, scalers.now):
        row = launch.row(launch.requests_by(launch.end, subject.ramps), 0)
        for moment in launch.moments([spec.policy]):
            decision = _decision(scalers, subject, launch, moment)
            row.servers = max(row.servers, _needed(decision))
            if decision.limit == "Maximum":
                row.fits = False
                row.allowed = decision.desired if decision.recommended is None else decision.recommended
                # Where no maximum is set, one has to be, since reports alone add only so many servers.
                maxima = dict(_maxima_for(_needed(decision), subject, moment)) or {"maxReplicas": _needed(decision)}
                row.remedy = _highest(row.remedy, maxima)
        yield row


def _needed(decision: Decision) -> int:
    """Returns the size that it asks for with no maximum. Its minimums and a hold still count."""
    return max(decision.unclamped, decision.recommended or 0, decision.floor)


def _highest(values: Mapping[str, int], others: Mapping[str, int]) -> dict[str, int]:
    return {path: max(values.get(path, 0), others.get(path, 0)) for path in {**values, **others}}


def _leaves_in_force(node: Node, moment: float) -> list[Node]:
    """A Chain goes on past a callout, which may fail."""
    if node.policy.type == "Schedule" and not applies(node.policy.block, moment):
        return []
    if not node.children():
        return [node]
    leaves = []
    for child in node.children():
        found = _leaves_in_force(child, moment)
        leaves += found
        if node.policy.type == "Chain" and any(leaf.policy.type not in CALLOUT_TYPES for leaf in found):
            break
    return leaves


def _maxima_for(servers: int, subject: Subject, moment: float) -> Iterator[tuple[str, int]]:
    """Yields each maximum of that time that is too small, as a path for --set, with the value that would do."""
    spec = subject.autoscaler.spec
    if spec.max_replicas is not None and spec.max_replicas < servers:
        yield "maxReplicas", servers
    members = subject.snapshot.members
    # While no schedule applies, the maximums of them all still limit what reports add.
    for node in _leaves_in_force(spec.policy.nodes[0], moment) or spec.policy.nodes:
        block = node.policy.block
        path = ".".join(map(str, ("policy", *node.path, node.policy.type.lower())))
        if isinstance(block, CapacityPolicy):
            key = Key(node.policy.type, block.key)
            per_server = subject.snapshot.target.template.get(key, ABSENT).capacity
            capacity = members.capacity.get(key, 0) + (servers - members.size) * per_server
            if block.max_capacity < capacity:
                yield f"{path}.maxCapacity", capacity
        elif (getattr(block, "max_replicas", None) or inf) < servers:
            yield f"{path}.maxReplicas", servers


def pool_launches(
    scalers: NewScalers, subjects: Mapping[str, Subject], sizes: Mapping[str, int], max_servers: int | None
) -> Iterator[LaunchRow]:
    """Adds up all the members during each launch of any. `sizes` is what each wants now, or else has."""
    ramps = [ramp for subject in subjects.values() for ramp in subject.ramps]
    scheduled = {name for name, subject in subjects.items() if next_change(subject.autoscaler.spec.policy, scalers.now)}
    policies = [subjects[name].autoscaler.spec.policy for name in scheduled]
    for launch in _launches(ramps, scalers.now):
        launching = {name for name, subject in subjects.items() if launch.requests_by(launch.end, subject.ramps)}
        totals = []
        for moment in launch.moments(policies)[-_MAX_EDGES:]:
            later = dict(sizes)
            for name in launching | scheduled:
                decision = _decision(scalers, subjects[name], launch, moment)
                # The figure must still do once a maximum that is too small for the launch has been raised.
                own = _needed(decision) if name in launching else decision.recommended
                later[name] = sizes[name] if own is None else max(own, decision.floor)
            totals.append(sum(later.values()))
        row = launch.row(launch.requests_by(launch.end, ramps), max(totals))
        if max_servers is not None and row.servers > max_servers:
            row.fits = False
            row.allowed = max_servers
            row.remedy = {"maxServers": row.servers}
        yield row


def launch_warnings(launches: Iterable[LaunchRow], limit: str) -> list[str]:
    """Returns a sentence on the first launch that does not fit, with the figures that would do for them all."""
    cut = [launch for launch in launches if not launch.fits]
    if not cut:
        return []
    remedy: dict[str, int] = {}
    for launch in cut:
        remedy = _highest(remedy, launch.remedy)
    first = cut[0]
    sentences = [
        f"The {first.requests} expected from {first.start} take {counted(first.servers, 'server')} with those of "
        f"today, but {limit} allows {first.allowed}."
    ]
    if len(cut) > 1:
        sentences.append(f"It is too small for {len(cut) - 1} more of the launches.")
    sentences.append(f"Raise {' and '.join(f'{path} to {value}' for path, value in remedy.items())}.")
    return [" ".join(sentences)]
