"""Lists the kinds of policy that a search tries: in place of one of the user's, or as Agones's own autoscaler."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from math import ceil, log

from autoscaler.simulation.search import Family, Json, Stage
from crds.base import INT32_MAX, without_nulls
from crds.fields.adaptive import allowed_misses
from crds.fields.buffers import CapacityPolicy
from crds.fields.policy import Node
from crds.fleetautoscaler import AGONES_API_VERSION, FleetAutoscaler
from policies.rules.arithmetic import divide_up
from policies.rules.evaluation import keys_named, schedules_in
from policies.servers import ABSENT, Key
from policies.snapshot import Target

AGONES = "Agones"
_ADAPTIVE_TARGETS = [
    "90%",
    "95%",
    "98%",
    *(f"99.{'9' * nines}{last}".rstrip(".") + "%" for nines in range(4) for last in ("", "5", "8")),
    "99.9999%",
]
# A percentage of nothing is nothing, so a percent buffer needs a minimum.
_MIN_FOR_PERCENT = 5


@dataclass(frozen=True)
class Limits:
    """Holds the fewest and the most servers of the policy that is replaced, and its counter or list."""

    least: int
    most: int
    key: Key | None
    # One server's capacity in that.
    each: int
    # Its own fields, as written.
    written: Json

    def buffered(self, size: int | str) -> Json:
        is_percent, unit = isinstance(size, str), self.each
        low, high = ("minCapacity", "maxCapacity") if self.key else ("minReplicas", "maxReplicas")
        least, most = self.written.get(low, self.least * unit), self.written.get(high, self.most * unit)
        most = self.most * unit if most == INT32_MAX else most
        bounds = {
            each: self.written[each] for each in ("minBuffer", "maxBuffer") if is_percent and each in self.written
        }
        if isinstance(size, int):
            least = least and max(least, size)  # The fleet is never below its buffer, and a lower minimum is refused.
        elif not (least or bounds.get("minBuffer")):
            least = min(_MIN_FOR_PERCENT * unit, most)
        kind, named = (self.key.kind, {"key": self.key.name}) if self.key else ("Buffer", {})
        return {"type": kind, kind.lower(): named | {"bufferSize": size, low: least, high: most} | bounds}

    def adaptive(self, aim: str) -> Json:
        block = {"targetSuccess": aim, "minReplicas": self.least or None, "maxReplicas": self.most}
        return {"type": "Adaptive", "adaptive": without_nulls(block | {"key": self.key and self.key.name})}


def tuned_node(autoscaler: FleetAutoscaler) -> Node:
    """Returns the policy that `tune` replaces: the first that no Schedule limits, or else the first."""
    policy = autoscaler.spec.policy
    scheduled = {child.path for node, _ in schedules_in(policy) for child in node.descend()}
    leaves = [node for node in policy.nodes if not node.children()]
    return next((each for each in leaves if each.path not in scheduled), leaves[0])


def peak_of(stage: Stage) -> int:
    """Returns the most servers that one fleet has in use."""
    return max(1, *(ceil(max(each.servers.values) / each.fleets) for each in stage.workloads))


def limits_of(autoscaler: FleetAutoscaler, stage: Stage) -> Limits:
    block, template = tuned_node(autoscaler).policy.block, stage.target.template
    keys = keys_named(autoscaler.spec.policy, template)
    key = next((each for each in keys if each.name == getattr(block, "key", None)), None)
    each = max(1, template.get(key, ABSENT).capacity) if key else 1
    if isinstance(block, CapacityPolicy):
        most = max(1, block.max_capacity // each)
        least = min(most, divide_up(block.min_capacity, each))
    else:
        least, most = block.min_replicas, block.max_replicas
    most = 2 * peak_of(stage) + 20 if most == INT32_MAX else min(most, INT32_MAX)
    return Limits(least, most, key, each, block.model_dump(exclude_none=True))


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


def _buffers(
    limits: Limits, stage: Stage, name: str, lead: float, manifest: Callable[[Json], Json]
) -> Iterator[Family]:
    """`lead` is the share of the requests in play that come before a new server is Ready."""
    in_use, most = (
        stage.workloads[0].slots * peak_of(stage),
        min(limits.most * limits.each, 100 * peak_of(stage) + 10_000),
    )
    load = in_use * lead

    def likely(wanted: str) -> int:
        return min(most, ceil(load + (-log(allowed_misses(wanted)) * load) ** 0.5 * 0.8 + 1))

    def buffered(size: int | str) -> Json:
        return manifest(limits.buffered(size))

    # Sizes rise in steps of about 2%, since finer ones would only fit the noise.
    sizes = sorted({min(most, ceil(1.02**step)) for step in range(1000)})
    yield Family(sizes, buffered, "a buffer of {}", lambda wanted: sum(each < likely(wanted) for each in sizes), name)
    percents = [f"{each}%" for each in range(1, 81)]
    yield Family(percents, buffered, "a buffer of {}", lambda w: ceil(100 * likely(w) / (likely(w) + in_use)), name)


def own_families(autoscaler: FleetAutoscaler, stage: Stage, name: str, match_seconds: float) -> Iterator[Family]:
    limits = limits_of(autoscaler, stage)
    lead = (stage.config.startup_seconds + autoscaler.is_agones_kind * autoscaler.sync_seconds / 2) / match_seconds
    yield from _buffers(limits, stage, name, lead, lambda policy: manifest_of(autoscaler, policy))
    if not autoscaler.is_agones_kind:
        yield Family(
            _ADAPTIVE_TARGETS,
            lambda aim: manifest_of(autoscaler, limits.adaptive(aim)),
            "Adaptive, aiming at {}",
            lambda wanted: sum(allowed_misses(each) > allowed_misses(wanted) for each in _ADAPTIVE_TARGETS),
            name,
        )


def agones_stage(stage: Stage) -> Stage:
    """Returns the same demand on a Fleet that is in no pool."""
    like = stage.target
    fleet = Target(like.id.fleet(like.id.namespace, like.id.name), like.replicas, like.template, like.packed)
    return Stage(fleet, stage.workloads, replace(stage.config, pool=None))


def agones_families(autoscaler: FleetAutoscaler, stage: Stage, match_seconds: float) -> list[Family]:
    """These count in the autoscaler's unit, but have Agones's usual sync, and no limit that could bind."""
    key = next(iter(keys_named(autoscaler.spec.policy, stage.target.template)), None)
    each = max(1, stage.target.template.get(key, ABSENT).capacity) if key else 1
    limits, target = Limits(0, 10 * peak_of(stage) + 100, key, each, {}), stage.target.id
    header = {"apiVersion": AGONES_API_VERSION, "kind": "FleetAutoscaler", "metadata": {"name": "best-buffer"}}

    def manifest(policy: Json) -> Json:
        return header | {"spec": {"fleetName": target.name, "policy": policy}}

    return list(_buffers(limits, stage, AGONES, (stage.config.startup_seconds + 15) / match_seconds, manifest))
