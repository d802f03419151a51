"""Lists the kinds of policy that a search tries: in place of one of the user's, or as Agones's own autoscaler."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from math import ceil, floor, log, sqrt

from autoscaler.simulation.fleet_buffers import buffer_ladder, buffers_with_margin
from autoscaler.simulation.search import Family, Json, RunSetup
from crds.base import INT32_MAX, without_nulls
from crds.fields.adaptive import allowed_misses
from crds.fields.buffers import CapacityPolicy
from crds.fields.policy import Node
from crds.fleetautoscaler import AGONES_API_VERSION, DEFAULT_SYNC_SECONDS, FleetAutoscaler
from policies.rules.arithmetic import divide_up
from policies.rules.evaluation import keys_named, schedules_in
from policies.servers import ABSENT, Key
from policies.targets import Target

AGONES = "Agones"
_ADAPTIVE_TARGETS = (
    *("90%", "95%", "98%"),
    *("99%", "99.5%", "99.8%"),
    *("99.9%", "99.95%", "99.98%"),
    *("99.99%", "99.995%", "99.998%"),
    *("99.999%", "99.9995%", "99.9998%"),
    "99.9999%",
)
# A percentage of nothing is nothing, so a percent buffer needs a minimum.
_MIN_FOR_PERCENT = 5
# Where requests wait, every second until the next sync counts, so Agones is given a short one.
SYNC_WITH_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Limits:
    """Holds the fewest and the most servers of the policy that is replaced, and its counter or list."""

    least: int
    most: int
    key: Key | None
    # One server's capacity in that.
    per_server: int
    # Its own fields, as written.
    written: Json

    def buffered(self, size: int | str) -> Json:
        """Returns a Buffer, Counter or List policy with this buffer, within these limits."""
        low, high = ("minCapacity", "maxCapacity") if self.key else ("minReplicas", "maxReplicas")
        least = self.written.get(low, self.least * self.per_server)
        most = self.written.get(high, INT32_MAX)
        if most == INT32_MAX:
            most = self.most * self.per_server
        bounds = {}
        if isinstance(size, str):
            bounds = {name: self.written[name] for name in ("minBuffer", "maxBuffer") if name in self.written}
            if not (least or bounds.get("minBuffer")):
                least = min(_MIN_FOR_PERCENT * self.per_server, most)
        elif least:
            least = max(least, size)  # The fleet is never below its buffer, and a lower minimum is refused.
        block = {"bufferSize": size, low: least, high: most} | bounds
        if self.key is None:
            return {"type": "Buffer", "buffer": block}
        return {"type": self.key.kind, self.key.kind.lower(): {"key": self.key.name} | block}

    def adaptive(self, aim: str, max_wait: float | None = None) -> Json:
        """Returns an Adaptive policy with this target, within these limits."""
        block = {"targetSuccess": aim, "minReplicas": self.least or None, "maxReplicas": self.most}
        if max_wait:
            block["maxWait"] = f"{max_wait:.3f}".rstrip("0").removesuffix(".") + "s"
        return {"type": "Adaptive", "adaptive": without_nulls(block | {"key": self.key and self.key.name})}


def tuned_node(autoscaler: FleetAutoscaler) -> Node:
    """Returns the policy that `tune` replaces: the first that no Schedule limits, or else the first."""
    policy = autoscaler.spec.policy
    scheduled = {child.path for node, _ in schedules_in(policy) for child in node.descend()}
    leaves = [node for node in policy.nodes if not node.children()]
    return next((leaf for leaf in leaves if leaf.path not in scheduled), leaves[0])


def peak_of(setup: RunSetup) -> int:
    """Returns the most servers that one fleet has in use."""
    return max(1, *(ceil(workload.part_of(max(workload.servers.values), 0)) for workload in setup.workloads))


def limits_of(autoscaler: FleetAutoscaler, setup: RunSetup) -> Limits:
    block = tuned_node(autoscaler).policy.block
    keys = keys_named(autoscaler.spec.policy, setup.target.template)
    key = next((key for key in keys if key.name == getattr(block, "key", None)), None)
    per_server = _per_server(key, setup)
    if isinstance(block, CapacityPolicy):
        most = max(1, block.max_capacity // per_server)
        least = min(most, divide_up(block.min_capacity, per_server))
    else:  # A policy need not have limits of its own.
        most = getattr(block, "max_replicas", INT32_MAX)
        least = getattr(block, "min_replicas", 0)
    most = 2 * peak_of(setup) + 20 if most == INT32_MAX else min(most, INT32_MAX)
    return Limits(least, most, key, per_server, block.model_dump(exclude_none=True))


def _per_server(key: Key | None, setup: RunSetup) -> int:
    return max(1, setup.target.template.get(key, ABSENT).capacity) if key else 1


def manifest_of(autoscaler: FleetAutoscaler, policy: Json | None = None) -> Json:
    """Returns the autoscaler as written, with `policy` in place of the one that is tuned."""
    metadata = autoscaler.metadata.model_dump(include={"name", "namespace", "labels"}, exclude_defaults=True)
    spec = deepcopy(autoscaler.spec.model_dump(exclude_unset=True, exclude_none=True))
    if policy:
        entry = spec["policy"]
        for step in tuned_node(autoscaler).path:
            entry = entry[step]
        named = {"id": entry["id"]} if "id" in entry else {}
        entry.clear()
        entry.update(named | policy)
    return {"apiVersion": autoscaler.api_version, "kind": autoscaler.kind, "metadata": metadata, "spec": spec}


def _likely_margin(wanted: str) -> float:
    """Guesses by how many deviations a buffer has to exceed its load, for a target of success."""
    return sqrt(-log(allowed_misses(wanted))) * 0.8


def _largest_buffer(limits: Limits, setup: RunSetup) -> int:
    return min(limits.most * limits.per_server, 100 * peak_of(setup) + 10_000)


def _buffers(
    limits: Limits, setup: RunSetup, name: str, lead: float, manifest: Callable[[Json], Json], smallest: int = 1
) -> Iterator[Family]:
    """Yields the fixed and the percent buffers.

    `lead` is the share of the requests in play that come before a new server is Ready.
    """
    in_use = setup.workloads[0].slots * peak_of(setup)
    most = _largest_buffer(limits, setup)
    load = in_use * lead

    def likely(wanted: str) -> int:
        """Guesses the buffer for a target of success: the load, and a margin that grows as its root."""
        return min(most, ceil(load + _likely_margin(wanted) * sqrt(load) + smallest))

    def buffered(size: int | str) -> Json:
        return manifest(limits.buffered(size))

    # Sizes rise in steps of about 2%, since finer ones would only fit the noise.
    sizes = sorted({smallest, *(min(most, ceil(1.02**step)) for step in range(1000))})
    yield Family(sizes, buffered, "a buffer of {}", lambda wanted: bisect_left(sizes, likely(wanted)), name)

    def likely_percent(wanted: str) -> int:
        return ceil(100 * likely(wanted) / (likely(wanted) + in_use))

    yield Family([f"{percent}%" for percent in range(1, 81)], buffered, "a buffer of {}", likely_percent, name)


def max_wait_for(setup: RunSetup) -> float:
    """Returns the longest maxWait within the goal, or 0 for none. That field takes no less than a millisecond."""
    return floor(round(1000 * (setup.config.wait_seconds or 0), 6)) / 1000


def own_families(autoscaler: FleetAutoscaler, setup: RunSetup, name: str, match_seconds: float) -> Iterator[Family]:
    """Yields the kinds of policy that can take the place of the autoscaler's own."""
    limits = limits_of(autoscaler, setup)
    wait_for_tick = autoscaler.sync_seconds / 2 if autoscaler.is_agones_kind else 0
    is_told = setup.config.tells_who_waits(autoscaler)
    max_wait = max_wait_for(setup) if is_told else 0.0
    lead = max(0.0, setup.config.startup_seconds + wait_for_tick - max_wait) / match_seconds
    smallest = 0 if is_told else 1
    yield from _buffers(limits, setup, name, lead, lambda policy: manifest_of(autoscaler, policy), smallest)
    if autoscaler.is_agones_kind:
        return

    def manifests(goal: float | None) -> Callable[[str], Json]:
        return lambda aim: manifest_of(autoscaler, limits.adaptive(aim, goal))

    yield Family(_ADAPTIVE_TARGETS, manifests(None), "Adaptive, aiming at {}", _place_of_aim, name)
    if max_wait:
        summary = f"Adaptive, aiming at {{}} within {max_wait:g} s"
        # With no spare server to give up, every aim would pass. The loosest would then apply when the reports stop.
        yield Family(_ADAPTIVE_TARGETS, manifests(max_wait), summary, _place_of_aim, name, _place_of_aim)


def _place_of_aim(wanted: str) -> int:
    """Returns the place of the first of Adaptive's aims that is as strict as a target."""
    return sum(allowed_misses(aim) > allowed_misses(wanted) for aim in _ADAPTIVE_TARGETS[:-1])


def agones_setup(setup: RunSetup) -> RunSetup:
    """Returns the same demand on a Fleet that is in no pool, and is told nothing."""
    like = setup.target
    fleet = Target(like.id.fleet(like.id.namespace, like.id.name), like.replicas, like.template, like.packed)
    return RunSetup(fleet, setup.workloads, replace(setup.config, pool=None, expected=()))


def agones_families(autoscaler: FleetAutoscaler, setup: RunSetup, match_seconds: float) -> list[Family]:
    """Returns Agones's buffers, in the autoscaler's unit, with no limit that could bind."""
    key = next(iter(keys_named(autoscaler.spec.policy, setup.target.template)), None)
    limits = Limits(0, 10 * peak_of(setup) + 100, key, _per_server(key, setup), {})
    header = {"apiVersion": AGONES_API_VERSION, "kind": "FleetAutoscaler", "metadata": {"name": "best-buffer"}}

    has_wait = setup.config.wait_seconds is not None
    sync_seconds = SYNC_WITH_WAIT_SECONDS if has_wait else DEFAULT_SYNC_SECONDS
    sync = {"type": "FixedInterval", "fixedInterval": {"seconds": sync_seconds}}

    def manifest(policy: Json) -> Json:
        return header | {"spec": {"fleetName": setup.target.id.name, "policy": policy, "sync": sync}}

    lead = (setup.config.startup_seconds + sync_seconds / 2) / match_seconds
    if setup.workloads[0].shares:
        families = [_buffer_for_each_fleet(limits, setup, lead, manifest)]
    else:
        families = list(_buffers(limits, setup, AGONES, lead, manifest))
    ending = f", with a sync every {sync_seconds} s" if has_wait else ""
    return [replace(family, summary=family.summary + ending) for family in families]


def _buffer_for_each_fleet(limits: Limits, setup: RunSetup, lead: float, manifest: Callable[[Json], Json]) -> Family:
    workload = setup.workloads[0]
    peak = workload.slots * max(1.0, *workload.servers.values)
    loads = [peak * share * lead for share in workload.shares]
    ladder = buffer_ladder(loads, _largest_buffer(limits, setup))
    totals = [buffers.total for buffers in ladder]
    return Family(
        ladder,
        lambda buffers: {"kind": "List", "items": [manifest(limits.buffered(size)) for size in buffers.sizes]},
        "a buffer for each fleet, {}",
        lambda wanted: bisect_left(totals, buffers_with_margin(loads, _likely_margin(wanted)).total),
        AGONES,
    )
